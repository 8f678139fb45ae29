"""No credential of a real daemon reaches the remote."""

from types import SimpleNamespace

import pytest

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
