"""What the last release of format 1 stored opens whole, reads the same once it is migrated, and is finished."""

import json
import re
from typing import get_args

import pytest
from msgspec.structs import replace

from sluice_core.base.names import records_name
from sluice_core.model.callbacks import Admit
from sluice_core.model.outcomes import ClashSearch
from sluice_core.model.records import FORMAT
from sluice_core.model.states import Waiting
from sluiced.host.journal import Journal
from sluiced.records.writing import write_records
from tests.release.fixture import KEEPER, Forge, Opened, Stored, state_of, write_key
from tests.support.deployments import TOKEN, use
from tests.support.forges.runner import StandInCi
from tests.support.forges.standin import Served
from tests.support.release import LAST_OF_FORMAT_1
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# These are advice, or went on changing while the release was being asked.
FLEETING = {"waited_s", "estimate_s", "hint"}


def long(profile):
    return pytest.param(profile, marks=pytest.mark.long)


def stored_in(world, profile):
    """A server keeps its records as `files`: `test_takeover.py` sees that release's own server do so."""
    return Stored(world, "refs" if profile == "refs" else "files", LAST_OF_FORMAT_1)


def differences(then, now, ignored, path=""):
    """Where `now` says something else than `then` did. It may say more."""
    if isinstance(then, dict) and isinstance(now, dict):
        if then.get("state") in get_args(Waiting):
            ignored = ignored | {"reason"}  # It is worked out when it is shown.
        for name in then.keys() - ignored:
            yield from differences(then[name], now.get(name, "nothing"), ignored, f"{path}.{name}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, (one, other) in enumerate(zip(then, now, strict=True)):
            label = one.get("subject") or one.get("name") if isinstance(one, dict) else None
            yield from differences(one, other, ignored, f"{path}[{label or place}]")
    elif then != now:
        yield f"{path}: {then!r} is now {now!r}"


def changed_answers(stored):
    """The commands are asked at the time at which the release was: a bare head has no other until it is admitted."""
    then = stored.expected[stored.id_of("Bare head")]["submitted_at"]
    (stored.world.root / "sitecustomize.py").write_text(f"import time\ntime.time = lambda: {then}\n")
    env = {"PYTHONPATH": str(stored.world.root)}
    answers = {words: stored.owner.ctl(*words.split(), "--json", env=env).json for words in stored.said}
    return "\n".join(differences(stored.said, answers, FLEETING))


@pytest.mark.parametrize("profile", ["refs", long("files")])
def test_commands_say_what_that_release_said_before_and_after_migration(world, profile):
    stored = stored_in(world, profile)
    assert not (changed := changed_answers(stored)), changed
    opened = Opened(stored, profile)
    for branch, records in opened.records.items():
        write_records(opened.git, opened.store, opened.store.read(records_name(branch)), records, now=0)
    opened.store.write_card(replace(opened.store.cards()[KEEPER], format=FORMAT))  # Or it would count as stopped.
    assert {records.format for records in Opened(stored, profile).records.values()} == {FORMAT}
    assert not (changed := changed_answers(stored)), changed


@pytest.mark.parametrize("profile", ["refs", "files"])
def test_what_no_command_shows_is_read_too(world, profile):
    stored = stored_in(world, profile)
    records = Opened(stored, profile).records
    main, pulls = records["main"], records["pulls"]
    assert main.history.pages and main.history.event_pages
    assert records["frozen"].pause.is_freeze and not records["paused"].pause.is_freeze
    assert records["team/cancelled"].intent.withdrawn == (stored.id_of("Cancelled"),)
    assert isinstance(records["search"].submissions[stored.id_of("Being searched")].clash, ClashSearch)
    assert main.callbacks[Admit(stored.id_of("Put off")).id].duty.holder == pulls.forge.talker.holder == KEEPER
    assert {run.on_ci for run in pulls.runs.values()} == {True}
    assert {stored.id_of("Draft"), stored.id_of("On the CI")} <= {
        pull.submission for pull in pulls.forge.pull_requests.values()
    }
    unreported = Journal(state_of(stored) / "finished").load().keys()
    assert unreported and unreported <= records["unreported"].runs.keys()


@pytest.mark.parametrize("profile", [long("refs"), long("files"), "server"])
def test_a_daemon_finishes_the_queues_and_every_landing_verifies(world, profile):
    stored, key = stored_in(world, profile), write_key(world)
    owner, before = stored.owner, Opened(stored, stored.profile).records
    forge, told = Forge(stored), world.root / "told"
    forge.load((stored.beside / "forge.json").read_text())
    for branch, files in {"red": {"bad": None}, "policy": {".sluice.toml": stored.read(".sluice.toml")}}.items():
        owner.branch(start=f"origin/{branch}").commit(files)
        owner.push(branch)
    stored.install_hooks()
    owner.branch().commit({"pushed": "1\n"}, "Through the hook")
    owner.git("push", "--quiet", "origin", "HEAD:refs/heads/ready/pushed")
    assert "sluicectl submit" in world.run("git", "push", "origin", "HEAD:main", cwd=owner.path, code=1).stderr

    with Served(forge.standin) as site, StandInCi(forge):
        forge.site = site.url
        config = forge.config(repo=f'admit = "true"\nnotify = "(cat; echo) >> {told}"\nnotify_on = ["queued"]\n')
        flags = ("--signing-key", key, "--label", "gpu", "--records", stored.profile)
        flags += ("--listen", "127.0.0.1:0") if profile == "server" else ()
        keeper = forge.peer(*flags, config=config, host=KEEPER, slots=2, env={"SLUICE_TOKEN": TOKEN})
        until(lambda: {records.format for records in Opened(stored, stored.profile).records.values()} == {FORMAT})
        if profile == "server":
            use(world, SLUICE_SERVER=re.search(r"http://127\.0\.0\.1:\d+", keeper.log)[0], SLUICE_TOKEN=TOKEN)
        for words in ("resume --to paused", "resume --to frozen", "accept --to rewound", "accept --to records_lost"):
            owner.ctl(*words.split())
        owner.ctl("approve", stored.id_of("Needs approval"), "--key", key)
        forge.set_draft(stored.expected[stored.id_of("Draft")]["pull_request"]["number"], False)

        stored.outcomes(*stored.states(), timeout_s=100)
        until(lambda: not stored.holds() and not stored.refs("refs/sluice/for/"), 30)
        until(lambda: [number for number in forge.pulls if forge.look(number).state != "merged"] == [2], 30)
        assert [len(forge.look(number).comments) for number in forge.pulls] == [1] * 4
        after = stored.submissions()

    changed = {"Cancelled": "withdrawn", "Landed": "undone", "Before rewound": "undone"}
    for id, then in stored.expected.items():
        state = "landed" if then["state"] in get_args(Waiting) else then["state"]
        [now] = [each for whole, each in after.items() if whole.startswith(id)]
        assert now["state"] == changed.get(then["subject"], state), then["subject"]
    assert stored.files() >= {"pushed", "slow", "put-off", "envelope", "bare", "deploy/other", "deploy/unapproved"}
    assert "cancelled" not in stored.files("team/cancelled")

    heard = {json.loads(line)["notice"] for line in told.read_text().splitlines() if line}
    due = {id for id in before["main"].callbacks if id.endswith("-queued")}
    assert due and due <= heard
    evidence = stored.git("log", "-1", "--format=%B", "unreported")
    assert all(path.name in evidence for path in (stored.beside / "state/finished").iterdir())

    owner.git("fetch", "--quiet")
    for branch in before.keys() - {"red", "policy", "team/cancelled"}:
        assert owner.ctl("verify", f"origin/{branch}", "--json").json["commits"], branch
    for branch in ("red", "policy"):  # Each was broken, and mended, by direct pushes.
        commits = owner.ctl("verify", f"origin/{branch}", "--json", code=None).json["commits"]
        assert {each["ok"] for each in commits if each["submission"]} == {True}
