"""Reaching a forge: its table in the config, an App's token, and the limits on its rate."""

from types import SimpleNamespace

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sluiced.config.load import load_config
from sluiced.forges.github.forge import GitHub
from sluiced.forges.protocol import ForgeConfig, ForgeError, Outage
from sluiced.git.cli import Git
from sluiced.host.forge_link import needs_token
from sluiced.system.errors import BadInput
from tests.support.forges import github
from tests.support.forges.model import Model

HUB = ForgeConfig(kind="github", url="https://github.invalid", repository="team/shop", token="t")


def forge_of(tmp_path, url, table):
    (path := tmp_path / "sluiced.toml").write_text(f'[[repo]]\nurl = "{url}"\npace = "lan"\nforge = {{ {table} }}\n')
    return load_config(path, {}).repos[0].forge


@pytest.mark.parametrize(
    ("url", "table", "meant"),
    [
        ("git@github.com-work:team/shop.git", "", "github https://github.com/team/shop"),
        ("https://me:pw@gitlab.com/a/b/shop.git", "", "gitlab https://gitlab.com/a/b/shop"),
        ("ssh://git@codeberg.org:22/team/shop", "", "gitea https://codeberg.org/team/shop"),
        ("http://127.0.0.1:3000/team/shop.git", ', kind = "Gitea"', "gitea http://127.0.0.1:3000/team/shop"),
        (
            "https://x.invalid/gl/a/b.git",
            ', kind = "gitlab", url = "https://x.invalid/gl/"',
            "gitlab https://x.invalid/gl/a/b",
        ),
        (
            "/srv/team/shop.git",
            ', kind = "gitea", url = "https://x.invalid/api/v1"',
            "gitea https://x.invalid/team/shop",
        ),
    ],
)
def test_the_remote_tells_what_it_can(tmp_path, url, table, meant):
    assert repr(forge_of(tmp_path, url, f'token = "s3cret"{table}')) == f"<{meant}>"


@pytest.mark.parametrize(
    ("url", "table", "words"),
    [
        ("https://git.example.invalid/a/b", 'token = "t"', "forge.kind: is missing"),
        ("/srv/a/b.git", 'token = "t", kind = "gitea"', "forge.url: is missing"),
        ("https://github.com/a/b", "", "forge.token: is missing"),
        ("https://github.com/a/b", 'token = { env = "UNSET_VARIABLE" }', "is not set"),
        ("https://github.com/a/b", 'app_id = 7, private_key = "s3cret"', "is not an App's key"),
        ("https://gitlab.com/a/b", 'app_id = 7, private_key = "s3cret"', "only GitHub has Apps"),
        ("https://github.com/a/b", 'token = "t", url = "https://me:s3cret@github.com"', "with no password"),
    ],
)
def test_a_bad_table_is_named_and_shows_no_secret(tmp_path, url, table, words):
    with pytest.raises(BadInput, match=words) as error:
        forge_of(tmp_path, url, table)
    assert "s3cret" not in error.value.message


def test_git_gets_the_token_only_on_the_forge_itself_and_with_no_credentials_of_its_own(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    urls = (
        "https://github.invalid/a",
        "https://me:pw@github.invalid/a",
        "https://other.invalid/a",
        "http://github.invalid/a",
    )
    assert [needs_token(url, HUB) for url in urls] == [True, False, False, False]
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'credential.helper'='!echo username=a; echo password=b; :'")
    assert not needs_token(urls[0], HUB)


@pytest.mark.parametrize(
    "setting", [("credential.helper", "!echo username=a; echo password=b; :"), ("http.extraHeader", "X-Made-Up: 1")]
)
def test_the_clone_that_a_daemon_is_started_in_does_not_keep_the_token_from_git(monkeypatch, tmp_path, setting):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    monkeypatch.chdir(tmp_path)
    assert Git().run("init").ok and Git().run("config", *setting).ok
    assert needs_token("https://github.invalid/a", HUB)
    assert Git().run("config", "--global", *setting).ok
    assert not needs_token("https://github.invalid/a", HUB)


@pytest.mark.slow
def test_an_apps_token_is_renewed_before_it_ends():
    key, now = rsa.generate_private_key(65537, 2048), [1.8e9]
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    model = Model(SimpleNamespace(tips=lambda: {"main": "0" * 40}), lambda: now[0])
    standin = github.GitHub(model, strict=True, app_key=key.public_key())
    config = ForgeConfig(kind="github", url=HUB.url, repository="team/shop", app_id="7", private_key=pem.decode())
    forge, tokens = GitHub(config, httpx2.MockTransport(standin), lambda: now[0]), []
    for _ in range(12):
        assert forge.pulls.open_pull_requests() == [] and standin.app_tokens[forge.git_token()[1]] > now[0] + 600
        tokens.append(forge.git_token())
        now[0] += 900
    assert (forge.account(), len(set(tokens))) == ("sluice[bot]", 4)
    forge.git_token()
    standin.app_tokens.clear()
    with pytest.raises(Outage, match="does not take the token"):
        forge.pulls.open_pull_requests()
    assert forge.pulls.open_pull_requests() == []


@pytest.mark.parametrize(
    ("status", "headers", "wait_s"),
    [
        (429, {"Retry-After": "17"}, 17),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "130", "Date": "Thu, 01 Jan 1970 00:01:40 GMT"}, 30),
        (429, {}, 60),
        (503, {"Retry-After": "999999"}, 3600),
        (502, {}, 0),
    ],
)
def test_how_long_to_stay_away(status, headers, wait_s):
    with pytest.raises(Outage) as outage:
        GitHub(HUB, httpx2.MockTransport(lambda _: httpx2.Response(status, headers=headers))).pulls.labels()
    assert outage.value.retry_after_s == wait_s


def test_a_site_that_is_no_forge_gives_an_error_that_says_what_to_check():
    with pytest.raises(ForgeError, match=r"check forge\.kind"):
        GitHub(HUB, httpx2.MockTransport(lambda _: httpx2.Response(200, text="<html>"))).pulls.labels()
