"""No credential of a real daemon reaches the remote."""

import re
import shutil
from types import SimpleNamespace

import pytest

from sluiced.git.remote import GitRemote
from sluiced.system.errors import SluiceError
from tests.support.repos import Clone
from tests.system.remotes.servers import GitOverHttp, Served, bare

pytestmark = pytest.mark.long


def test_a_check_and_admit_that_print_all_that_the_daemon_holds_publish_none_of_it(world):
    config, key = world.root / "sluiced.toml", world.root / "key"
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    parents = "p=$PPID; for _ in 1 2; do cat /proc/$p/cmdline; p=$(cut -d' ' -f4 /proc/$p/stat); done"
    show = f"{parents}; cat {key}; git config --global --list; grep --color=always -e held -e '' {config}"
    policy = f"[checks.tests]\nrun = '''{show}'''\n"
    with GitOverHttp(world, bare(world), "agent:held-url-password") as server:
        remote = Served(world, server.path, url := server.url(with_credentials=True), {".sluice.toml": policy})
        config.write_text(f"""signing_key = "{key}"
            token = [{{ role = "operator", value = "held-server-token" }}]
            [[repo]]
            url = "{server.url()}"
            secrets.UNNAMED = "held-unnamed-secret"
            admit = "! grep -q refuse-me || {{ cat {config}; false; }}"
            [[repo]]
            url = "http://127.0.0.1:1/team/other.git"
            forge = {{ kind = "gitea", token = "held-forge-token", webhook_secret = "held-webhook-secret" }}
        """)
        header = "http.http://127.0.0.1:1/.extraHeader", "Authorization: Bearer held-header-token"
        world.run("git", "config", "--global", *header, env=world.env("host"))
        good, refused = remote.owner.offer({"a": ""}), remote.owner.offer({"b": ""}, subject="refuse-me")
        peer = world.settle(SimpleNamespace(path=url), "--config", config, host="host")
        log, reason = remote.owner.ctl("logs", good).stdout, remote.owner.status(refused)["reason"]
    assert "http://agent:***@" in log and 'secrets.UNNAMED = "***"' in log and 'token = "***"' in reason
    everything = log + peer.log + remote.git("cat-file", "--batch-all-objects", "--batch")
    assert [word for word in ("held-", "-secret", "-token", key.read_text().split("\n")[2]) if word in everything] == []


def test_a_urls_password_is_on_no_command_line_of_gits(world):
    trace = world.root / "trace"
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        policy = {".sluice.toml": '[checks.tests]\nrun = "true"\n'}
        remote = Served(world, server.path, url := server.url(with_credentials=True), policy)
        id = remote.owner.offer({"a": ""})
        world.run("git", "config", "--global", "credential.helper", "!echo password=old; :", env=world.env("host"))
        world.settle(SimpleNamespace(path=url), host="host", env={"GIT_TRACE": str(trace)})
        assert remote.states() == {id: "landed"}
    assert "git-remote-http" in trace.read_text() and "open-sesame" not in trace.read_text()


@pytest.mark.parametrize("after", ["", ":", ":x-oauth-basic"])
def test_a_token_that_is_a_urls_user_is_on_no_command_line_of_gits_and_in_no_log(world, after):
    trace, token = world.root / "trace", "ghp_7f3Kq9ZxW2mB5vN8cR1t"
    with GitOverHttp(world, bare(world), token + (after or ":")) as server:
        url, traced = server.url().replace("://", f"://{token}{after}@"), {"GIT_TRACE": str(trace)}
        (world.root / "note").write_text(f"it is {token}\n")
        remote = Served(world, server.path, url, {".sluice.toml": f'checks.tests.run = "cat {world.root}/note"'})
        remote.owner.branch().commit({"a": ""})
        id = remote.owner.ctl("submit", "--json", env=traced).json["id"]
        world.run("git", "config", "--global", "credential.helper", "!echo password=old; :", env=world.env("host"))
        world.settle(SimpleNamespace(path=url), host="host", env=traced)
        assert remote.states() == {id: "landed"} and "it is ***" in remote.owner.ctl("logs", id).stdout
    assert "git-remote-http" in trace.read_text() and token not in trace.read_text()


@pytest.mark.parametrize("user", ["agent", "a-rather-long-user-name"])
def test_a_name_in_a_url_still_gets_its_password_from_the_users_helper(world, user):
    with GitOverHttp(world, bare(world), f"{user}:open-sesame") as server:
        remote = Served(
            world, server.path, server.url(with_credentials=True), {".sluice.toml": 'checks.a.run = "true"'}
        )
        remote.owner.git("remote", "set-url", "origin", server.url().replace("://", f"://{user}@"))
        remote.owner.git("config", "credential.helper", f"!grep -q username={user} && echo password=open-sesame; :")
        remote.owner.branch().commit({"a": ""})
        assert remote.owner.ctl("submit", "--json").json["state"] == "queued"


def in_a_push_url(plain, secret):
    return {"remote.origin.pushurl": secret}


def in_a_rewrite(plain, secret):
    return {f"url.{secret.rpartition('/')[0]}/.insteadOf": f"{plain.rpartition('/')[0]}/"}


def in_a_rewrite_of_the_whole_url(plain, secret):
    return {f"url.{secret}.insteadOf": plain}


def in_a_rewrite_for_pushes(plain, secret):
    return {f"url.{secret}.pushInsteadOf": plain}


def in_a_rewrite_of_the_push_url(plain, secret):
    return {"remote.origin.pushurl": "team:shop", f"url.{secret}.insteadOf": "team:shop"}


@pytest.mark.parametrize(
    "way",
    [in_a_push_url, in_a_rewrite, in_a_rewrite_of_the_whole_url, in_a_rewrite_for_pushes, in_a_rewrite_of_the_push_url],
)
def test_a_password_that_gits_settings_bring_is_on_no_command_line(world, way):
    traced = {"GIT_TRACE": str(trace := world.root / "trace")}
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        secret = server.url(with_credentials=True)
        clone = Served(world, server.path, secret, {".sluice.toml": 'checks.a.run = "true"'}).owner
        plain = server.url() if way in (in_a_rewrite, in_a_rewrite_of_the_whole_url) else str(server.path)
        clone.git("remote", "set-url", "origin", plain)
        for setting in way(plain, secret).items():
            clone.git("config", *setting)
        clone.branch().commit({"a": ""})
        id = clone.ctl("submit", "--json", env=traced).json["id"]
        assert clone.ctl("withdraw", id, "--json", env=traced).json["state"] == "withdrawn"
    assert "git-remote-http" in trace.read_text() and "open-sesame" not in trace.read_text()


def in_the_url(plain, secret):
    return {"remote.origin.url": secret}


def after_a_helpers_name(plain, secret):
    return {"remote.origin.url": f"http::{secret}"}


@pytest.mark.parametrize("way", [in_the_url, after_a_helpers_name, in_a_rewrite, in_a_rewrite_of_the_whole_url])
def test_a_partial_clone_fetches_what_it_lacks_with_no_password_on_a_command_line(world, way):
    traced = {"GIT_TRACE": str(trace := world.root / "trace")}
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        files = {".sluice.toml": 'checks.a.run = "grep -q server far/away"', "far/away": "only on the server\n"}
        remote = Served(world, server.path, secret := server.url(with_credentials=True), files)
        remote.git("config", "uploadpack.allowFilter", "true")
        identity = ["-c", "user.name=agent-1", "-c", "user.email=agent-1@example.invalid"]
        world.run("git", "clone", "-q", "--filter=blob:none", "--sparse", *identity, secret, "thin")
        clone = Clone(remote, world.root / "thin")
        clone.branch().commit({"a": ""})
        for setting in {"remote.origin.url": server.url(), **way(server.url(), secret)}.items():
            clone.git("config", *setting)
        clone.ctl("check", env=traced)
        assert clone.ctl("submit", "--json", env=traced).json["state"] == "queued"
    assert "--filter=blob:none" in trace.read_text() and "open-sesame" not in trace.read_text()


def test_a_peer_follows_a_rewrite_whose_password_is_replaced_and_shows_it_nowhere(world, monkeypatch):
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        Served(world, server.path, secret := server.url(with_credentials=True), {"a": ""})
        monkeypatch.setenv("GIT_TRACE", str(trace := world.root / "trace"))
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config := world.root / "rewrites"))
        config.write_text(f'[url "{secret.replace("sesame", "sesame@old")}"]\ninsteadOf = team:shop\n')
        remote = GitRemote("team:shop", world.root / "mirror")
        with pytest.raises(SluiceError) as refused:
            remote.fetch()
        config.write_text(f'[url "{secret}"]\ninsteadOf = team:shop\n')
        assert "main" in remote.fetch().branches
    assert not re.search("sesame|@old", trace.read_text() + refused.value.message + refused.value.hint)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="no git-lfs")
@pytest.mark.parametrize("is_named", [True, False])
def test_git_lfs_puts_no_password_on_a_command_line(world, is_named):
    trace = world.root / "trace"
    traced = {"GIT_TRACE2": str(trace)}  # LFS does not pass `GIT_TRACE` on.
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        secret = server.url(with_credentials=True)
        clone = Served(world, server.path, secret, {".sluice.toml": 'checks.a.run = "true"'}).owner
        clone.branch().commit({".gitattributes": "*.big filter=lfs\n"})
        assert clone.ctl("submit", "--remote", "origin" if is_named else secret, "--json", env=traced).json["id"]
    started = [line for line in trace.read_text().splitlines() if "start" in line]
    assert any("lfs push" in line for line in started) and not [line for line in started if "//agent:" in line]
