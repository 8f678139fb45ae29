import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sluiced.config.load import load_config
from sluiced.system import environment
from sluiced.system.errors import BadInput
from sluiced.system.urls import canonical

REPO = '[[repo]]\nurl = "git@example.invalid:team/app.git"\n'


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in (
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
        "SLUICE_STATE_DIR",
        "STATE_DIRECTORY",
        "CREDENTIALS_DIRECTORY",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(environment, "SYSTEM_CONFIG", tmp_path / "system.toml")
    monkeypatch.chdir(tmp_path)


def load(text, **flags):
    path = Path("etc/sluiced.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return load_config(path, flags)


def test_flags_alone_are_enough(tmp_path):
    config = load_config(
        None, {"repo": ("app.git", "./app.git/"), "poll": "250ms", "slots": None, "state-dir": Path("s")}
    )
    assert [(repo.url, repo.name, repo.pace) for repo in config.repos] == [(f"{tmp_path}/app.git", "app", "lan")]
    assert (config.poll_s, config.lease_s, config.slots, config.state_dir) == (0.25, None, 1, tmp_path / "s")
    assert not config.allow_host_checks


def test_a_file_saved_on_windows_gives_every_key(tmp_path):
    text = """\ufeffstate-dir = "state"
        host = "build-1"
        slots = 4
        poll = 2
        lease = "1 min"
        allow-host-checks = true
        until_idle = true
        records = "files"
        listen = ":8080"
        signing_key = "~/key"
        labels = "gpu"
        [[repo]]
        url = "app.git"
        name = "web"
        pace = "hosted"
        ref_prefix = "refs/heads/sluice/"
        max_slots = 2
        admit = "admit.sh"
        notify = "notify.sh"
    """
    config = load(text.replace("\n", "\r\n"))
    assert (config.state_dir, config.signing_key) == (tmp_path / "etc/state", tmp_path / "key")
    assert (config.host, config.slots, config.poll_s, config.lease_s) == ("build-1", 4, 2, 60)
    assert (config.allow_host_checks, config.until_idle, config.records) == (True, True, "files")
    assert (config.listen, config.labels) == ("127.0.0.1:8080", ("gpu",))
    [repo] = config.repos
    assert (repo.url, repo.name, repo.pace) == (f"{tmp_path}/etc/app.git", "web", "hosted")
    assert (repo.ref_prefix, repo.max_slots) == ("refs/heads/sluice", 2)
    assert (repo.admit, repo.notify) == ("admit.sh", "notify.sh")


def test_flags_win_and_a_chosen_repository_keeps_its_settings():
    text = f'slots = 4\nhost = "a"\nuntil_idle = true\n{REPO}max_slots = 3\n[[repo]]\nurl = "/other"'
    config = load(text, slots=0, host=None, until_idle=False, repo=["git@example.invalid:team/app.git"])
    assert (config.slots, config.host, config.until_idle) == (0, "a", False)
    assert [repo.max_slots for repo in config.repos] == [3]
    assert len(load(text, repo=()).repos) == 2


def test_the_users_file_comes_before_the_systems(tmp_path):
    environment.SYSTEM_CONFIG.write_text('repo = "/system"')
    assert load_config(None, {}).repos[0].name == "system"
    (tmp_path / ".config/sluice").mkdir(parents=True)
    (tmp_path / ".config/sluice/sluiced.toml").write_text('[repo]\nurl = "/user/.git"')
    assert load_config(None, {}).repos[0].name == "user"


def test_a_public_forge_is_paced():
    urls = ["git@github.com:a/b", "https://gitlab.com/a/c", "https://github.com.example.invalid/d"]
    assert [repo.pace for repo in load("", repo=urls).repos] == ["hosted", "hosted", "lan"]


def test_secrets_come_from_four_sources_and_are_never_shown(tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfhush-2\r\n")
    monkeypatch.setenv("TOKEN", "hush-3")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    config = load(REPO + 'secrets = { A = "hush-1", B.file = "../token", C.env = "TOKEN", D.credential = "token" }')
    assert config.repos[0].secrets == {"A": "hush-1", "B": "hush-2", "C": "hush-3", "D": "hush-2"}
    assert "hush" not in repr(config)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("slot = 1", 'slot: unknown key; did you mean "slots"?'),
        (REPO + "slots = 1", "belongs at the top"),
        ('slots = "many"', "slots: must be a whole number"),
        ("until_idle = true\nuntil-idle = true", "set twice"),
        ('host = "two words"', "host:"),
        ('host = "a.lock"', "host:"),
        ('listen = "localhost"', "ADDR:PORT"),
        ('[[repo]]\nname = "a"', "repo[1].url: needs"),
        ('repo = "--all"', "needs the URL"),
        ("repo = [1]", "must be text"),
        (REPO + 'name = "../a"', "repo[1].name"),
        (REPO + 'ref_prefix = "refs/heads"', "sluice alone"),
        ('[[repo]]\nurl = "https://u:hush@example.invalid/a"\n' * 2, "listed twice"),
        ('repo = [{ url = "/a" }, { url = "file:///a/" }]', "listed twice"),
        ('repo = "https://u:hush/hush@example.invalid/a"', "%2F"),
        ('repo = [{ url = "/a", name = "x" }, { url = "/b", name = "x" }]', "rename one"),
        (REPO + 'secrets.A.file = "absent"', "cannot read"),
        (REPO + 'secrets.A.env = "SLUICE_TEST_UNSET"', "is not set"),
        (REPO + 'secrets.A.credential = "a"', "LoadCredential=a"),
        (REPO + "secrets.A = {}", "exactly one"),
        (REPO + 'secrets = ["A"]', "written [repo.secrets]"),
        (REPO + "secrets.A = hush", "not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_key(text, words):
    with pytest.raises(BadInput) as caught:
        load(text, slots=1)
    assert "sluiced.toml: " in caught.value.message
    assert words in caught.value.message
    assert "hush" not in caught.value.message


@pytest.mark.parametrize(
    ("path", "flags", "words"),
    [
        (None, {}, "no repository"),
        (None, {"lease": "soon"}, "--lease: "),
        (None, {"repo": [""]}, "--repo: "),
        (Path("absent.toml"), {}, "cannot read"),
        (Path(), {}, "cannot read"),
    ],
)
def test_bad_usage(path, flags, words):
    with pytest.raises(BadInput, match=words):
        load_config(path, flags)


ONE_DIRECTORY = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@ONE_DIRECTORY
@given(st.lists(st.text("aA./-é :", max_size=8).map("ssh://h/{}x/".format) | st.just("/..git"), min_size=1))
def test_derived_names_are_unique_and_safe(urls):
    names = [repo.name for repo in load_config(None, {"repo": urls}).repos]
    assert len({name.lower() for name in names}) == len(set(map(canonical, urls)))
    assert all(Path(name).name == name and not name.startswith(".") for name in names)


@ONE_DIRECTORY
@given(st.lists(st.sampled_from([*"a.-_ /@~", "lock"]), min_size=1, max_size=4).map("".join))
def test_a_host_that_is_taken_can_name_a_ref(host):
    try:
        taken = load_config(None, {"repo": ["/a"], "host": host}).host
    except BadInput as error:
        assert "--host" in error.message
    else:
        subprocess.run(["git", "check-ref-format", f"refs/sluice/hosts/{taken}"], check=True)


@ONE_DIRECTORY
@given(
    st.sampled_from(["repo", "state_dir", "poll", "listen", "labels", "repo.url", "repo.ref_prefix", "repo.secrets"]),
    st.recursive(st.text() | st.integers() | st.booleans(), st.lists),
)
def test_any_value_gives_a_config_or_a_message(key, value):
    try:
        assert load(f"{key} = {json.dumps(value)}", repo=["/a"]).repos
    except BadInput as error:
        assert "sluiced.toml" in error.message


def test_where_state_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    assert environment.known_state_dirs() == (tmp_path / ".local/state/sluice", Path("/var/lib/sluice"))
    monkeypatch.setenv("XDG_STATE_HOME", "/xdg")
    assert environment.state_dir() == Path("/xdg/sluice")
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/a:/var/lib/b")
    assert environment.state_dir() == Path("/var/lib/a")
    monkeypatch.setenv("SLUICE_STATE_DIR", "mine")
    assert environment.known_state_dirs() == (environment.state_dir(),) == (tmp_path / "mine",)


def test_secret_branches_are_understood_or_refused():
    assert load(REPO + 'secret_branches = ["refs/heads/release/*"]').repos[0].secret_branches == ("release/*",)
    for prefix in ("origin/", "refs/remotes/up/", "refs/tags/", "heads/"):
        with pytest.raises(BadInput, match=f"leave out {prefix}"):
            load(REPO + f'secret_branches = ["{prefix}release/*"]')
