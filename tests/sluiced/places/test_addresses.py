import pytest

from sluiced.places.checkout.addresses import resolve
from sluiced.places.sandbox import CannotJudge


@pytest.mark.parametrize(
    ("remote", "url", "address"),
    [
        ("https://u:p@example.com/team/app.git", "../lib.git", "https://u:p@example.com/team/lib.git"),
        ("https://u:p@example.com/app", "../../../example.org/x", "https://u:p@example.com/example.org/x"),
        ("ssh://git@example.com:2222/team/app/", "./lib", "ssh://git@example.com:2222/team/app/lib"),
        ("git@example.com:team/app.git", "../../other/lib.git", "git@example.com:other/lib.git"),
        ("/srv/git/app.git", "https://example.com/lib", "https://example.com/lib"),
        ("file:///srv/git/app.git", "../lib.git", "/srv/git/lib.git"),
        ("/srv/git/app/.git", "/srv/git/lib", "/srv/git/lib"),
    ],
)
def test_an_address_is_found(remote, url, address):
    assert resolve(url, remote, remote) == address


@pytest.mark.parametrize(
    "url",
    [
        "",
        "lib",
        "/srv/git/lib",
        "file:///srv/git/lib",
        "ext::x",
        "helper://x",
        "ssh://-oX=y/z",
        "-h:x",
        "h:x\ny",
    ],
)
def test_a_network_remote_leads_only_to_network_urls(url):
    with pytest.raises(CannotJudge):
        resolve(url, "https://example.com/app", "https://example.com/app")
