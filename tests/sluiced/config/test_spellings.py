"""A setting spelt as another tool would take it is understood, or refused with the cause."""

import pytest

from sluice_core.policy.parse import read_policy
from sluice_core.policy.table import Table
from sluice_core.policy.toml import BadSetting
from sluiced.config.forge import read_forge
from sluiced.config.secret_sources import read_secrets

SITE = "https://git.example.com"


@pytest.fixture
def forge(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", "abc")

    def read(remote="git@git.example.com:team/shop.git", **settings):
        return read_forge(Table({"forge": {"kind": "gitea", "token": "abc", **settings}}), remote, tmp_path)

    return read


@pytest.mark.parametrize(
    "spelling",
    ["$FORGE_TOKEN", "${FORGE_TOKEN}", "${FORGE_TOKEN:-}", "%FORGE_TOKEN%", "env:FORGE_TOKEN", "FORGE_TOKEN"],
)
@pytest.mark.parametrize("key", ["token", "webhook_secret"])
def test_a_variables_name_is_not_taken_for_its_value(forge, key, spelling):
    with pytest.raises(BadSetting, match=f'forge.{key}: .* env = "FORGE_TOKEN"'):
        forge(**{key: spelling})


def test_a_checks_secret_is_held_to_the_same_and_never_shown(tmp_path):
    for spelling, advice in (("$HUNTER2", 'env = "NAME"'), ("$(cat hunter2)", 'file = "PATH"')):
        with pytest.raises(BadSetting, match=advice) as refusal:
            read_secrets(Table({"A": spelling}), tmp_path)
        assert "hunter2" not in str(refusal.value).lower()
    assert read_secrets(Table({"A": "$2b$12$abc"}), tmp_path)["A"] == "$2b$12$abc"


@pytest.mark.parametrize("kind", ["gitea", "gitlab", "github"])
@pytest.mark.parametrize(
    "settings",
    [
        {"repository": "team/shop.git"},
        {"repository": "/team/shop.git/"},
        {"repository": f"{SITE}/team/shop"},
        {"repository": "git@git.example.com:team/shop.git"},
        {"url": f"{SITE}/team/shop"},
        {"url": f"{SITE}/Team/Shop.git"},
        {"url": f"{SITE}/team/shop/pulls/"},
        {"url": f"{SITE}/team/shop", "repository": "team/shop", "remote": "/srv/mirror.git"},
        {"token": {"env": "$FORGE_TOKEN"}},
    ],
)
def test_these_all_name_one_repository(forge, kind, settings):
    found = forge(kind=kind, **settings)
    assert (found.url, found.repository, found.token) == (SITE, "team/shop", "abc")


def test_a_site_keeps_its_own_path(forge):
    assert forge(url=f"{SITE}/git/team/shop").url == forge(url=f"{SITE}/git").url == f"{SITE}/git"


@pytest.mark.parametrize("url", [f"{SITE}/team/other.git", "https://github.com/team"])
def test_an_address_with_some_other_repository_is_refused(forge, url):
    with pytest.raises(BadSetting, match="url: must be the web site alone"):
        forge(url=url)


def test_forgejo_is_spoken_to_as_gitea(forge):
    assert forge(kind="Forgejo").kind == "gitea"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('pull_requests.label = "merge\u00a0queue"', "no-break space (U+00A0) as character 6"),
        ('pull_requests.label = "queue\u200b"', "zero width space"),
        ('pull_requests.statuses = ["ci\u00a0/ test"]', "no-break space"),
        ('checks.ci.statuses = ["ci\u202f/ test"]', "no-break space"),
        ('checks.a.paths = ["My\u00a0Docs/**"]', "no-break space"),
        ('branches."release/{1,2}".retries = 2', "not expanded"),
    ],
)
def test_a_name_that_could_never_match_is_refused(line, cause):
    assert cause in read_policy(f"checks.a.run = 'true'\n{line}".encode(), "main").reason
