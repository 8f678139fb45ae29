"""Tokens in the config, and finding a repository on a server."""

import pytest

from sluiced.config.load import load_config
from sluiced.config.tokens import Caller, holder
from sluiced.system.errors import BadInput
from sluiced.system.http_client import choose


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("SLUICE_TOKEN", raising=False)

    def load(text, listen="8080"):
        (tmp_path / "sluiced.toml").write_text(text)
        return load_config(tmp_path / "sluiced.toml", {"repo": [str(tmp_path)], "listen": listen})

    return load


def test_a_token_file_reads_as_people_save_it(load, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf s3cret \r\n")
    config = load('[[token]]\nrole = "submitter"\nname = "agent-1"\nvalue = { file = "token" }')
    assert holder(config.tokens, "s3cret") == Caller("submitter", "agent-1")
    assert holder(config.tokens, "s3cre") is None and "s3cret" not in repr(config)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('token = "s3cret"', "tables"),
        ('[[token]]\nvalue = "s3cret"', "role"),
        ('[[token]]\nrole = "owner"\nvalue = "s3cret"', "role"),
        ('[[token]]\nrole = "submitter"\nvalue = "s3cret"', "name"),
        ('[[token]]\nrole = "reader"', "value"),
        ('[[token]]\nrole = "reader"\nvalue = "s3cret too"', "no space"),
        ('[[token]]\nrole = "reader"\nvalue = "s3cret"\n' * 2, "same value"),
        ('tls_key = "key.pem"', "tls_cert"),
    ],
)
def test_a_bad_setting_is_named_and_no_token_is_shown(load, text, words):
    with pytest.raises(BadInput, match=words) as raised:
        load(text)
    assert "s3cret" not in raised.value.message


@pytest.mark.parametrize("listen", ["0.0.0.0:8080", "[::]:8080", "localhost.example:8080"])
def test_beyond_loopback_needs_a_token(load, monkeypatch, listen):
    monkeypatch.setenv("SLUICE_TOKEN", " ")
    with pytest.raises(BadInput, match="without a token"):
        load("", listen)
    monkeypatch.setenv("SLUICE_TOKEN", "s3cret")
    assert holder(load("", listen).tokens, "s3cret") == Caller("owner")


def test_a_repository_is_found_however_it_is_spelt(monkeypatch):
    monkeypatch.delenv("SLUICE_REPO", raising=False)
    urls = {"app": "git@git.example:team/app.git", "lib": "/srv/git/team/lib.git"}
    repos = [{"name": name, "url": url, "ref_prefix": "refs/sluice"} for name, url in urls.items()]
    for url in ("https://user:word@GIT.example/team/app/", "ssh://git@git.example:2222/team/app", "alias:team/app"):
        assert choose(repos, url)["name"] == "app"
    for url in ("file:///srv/git/team/lib.git", "git.example:/srv/git/team/lib", "https://git.example/team/lib.git"):
        assert choose(repos, url)["name"] == "lib"
    with pytest.raises(BadInput, match="no repository"):
        choose(repos, "git@git.example:fork/app.git")
    monkeypatch.setenv("SLUICE_REPO", "lib")
    assert choose(repos, "elsewhere:x")["name"] == "lib"
