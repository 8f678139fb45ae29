"""What the first release stored opens whole, and its queue is finished."""

from typing import get_args

import pytest

from sluice_core.checks import trust
from sluice_core.model import codec
from sluice_core.model.archive import page_path
from sluice_core.model.records import Records
from sluice_core.model.states import Final, Waiting
from sluice_core.queue import ids, inbox, lookup
from tests.release.fixture import KEEPER, PROFILES, Opened, Stored, write_key
from tests.support.audit import landed_ids
from tests.support.waiting import until
from tests.support.world import World

MODES = ("merge", "squash", "rebase")
HOLDS = {kind: kind for kind in ("red", "paused", "policy", "no_host", "rewound", "records_lost")}
HOLDS |= {f"team/{mode}": "push_refused" for mode in MODES}


@pytest.fixture(scope="module", params=PROFILES)
def stored(request, tmp_path_factory):
    """For tests that only read."""
    with World(tmp_path_factory.mktemp("stored")) as world:
        yield Stored(world, request.param)


@pytest.fixture(scope="module")
def opened(stored):
    return Opened(stored, stored.profile)


def test_the_records_of_every_branch_are_read(opened):
    assert set(opened.records) == {"main", *HOLDS}
    assert all(isinstance(records, Records) and records.format == 1 for records in opened.records.values())
    main = opened.records["main"]
    assert len(codec.decode_page(opened.files["main"][page_path(1)])) == 32
    assert main.runs and main.trials and main.results and main.checks.stats


def test_the_archive_and_the_inbox_cursor_are_read(stored, opened):
    main, failed = opened.records["main"], stored.id_of("Failed")
    assert failed not in main.submissions and lookup.state_of(main, failed) == "failed"
    unread = [each.id for each in inbox.unread(main, "agent-1@example.invalid")]
    assert stored.id_of("Undone") in unread and failed not in unread


def test_the_card_is_read(opened):
    card = opened.store.cards()[KEEPER]
    assert (card.version, card.slots, card.abilities.host_checks, card.stopped) == ("1.0.0", 1, True, False)
    assert (card.signer,) == opened.tip("main").policy.signers


def test_envelopes_and_a_bare_head_keep_their_ids(stored, opened):
    arrivals = {each.envelope.subject: each for each in opened.fetched.arrivals["main"]}
    for subject in ("Envelope", "Bare head", "Testing"):
        arrival, id = arrivals[subject], stored.id_of(subject)
        arrival = ids.identify(opened.records["main"], arrival)
        assert (arrival.envelope.id[:8], arrival.head, arrival.defect) == (id, stored.expected[id]["head"], "")
        assert (arrival.pin == arrival.head) == (subject == "Bare head")


def test_signatures_still_count(stored, opened):
    main, policy = opened.records["main"], opened.tip("main").policy
    assert trust.drop_forgeries(main, policy).results == main.results
    assert trust.is_approved(policy, "main", main.submissions[stored.id_of("Approved and waiting")])


def test_sluicectl_shows_every_submission_and_hold(stored):
    shown = stored.submissions()
    bare = stored.id_of("Bare head")  # Until it is admitted it has no time of its own, and its id is not cut short.
    whole = stored.owner.status(bare)["id"]
    shown[bare] = shown.pop(whole) | {"submitted_at": stored.expected[bare]["submitted_at"]}
    assert shown.keys() == stored.expected.keys()
    assert {id: {name: shown[id][name] for name in each} for id, each in stored.expected.items()} == stored.expected
    assert {each["state"] for each in shown.values()} <= {*get_args(Waiting), *get_args(Final)}
    assert len({each["state"] for each in shown.values()}) == 11
    assert stored.holds() == HOLDS


def test_the_log_and_the_branchs_evidence_are_read(stored):
    [log] = stored.owner.ctl("logs", stored.id_of("Failed"), "--json").json["logs"]
    assert "1 != 2" in log["log"] and log["complete"]
    report = stored.owner.ctl("verify", "--json").json
    assert report["ok"] and len(report["commits"]) == 4


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["refs", pytest.param("files", marks=pytest.mark.long)])
def test_a_daemon_finishes_the_queue(world, profile):
    stored = Stored(world, profile)
    owner, before = stored.owner, stored.states()
    owner.ctl("hosts", "--forget", KEEPER)
    owner.ctl("resume", "--to", "paused")
    owner.ctl("accept", "--to", "rewound")
    owner.ctl("accept", "--to", "records_lost")
    for branch, files in {"red": {"bad": None}, "policy": {".sluice.toml": stored.read(".sluice.toml")}}.items():
        owner.branch(start=f"origin/{branch}").commit(files)
        owner.push(branch)

    # Another host, in the keeper's state directory. The check would hang on the keeper.
    flags = ("--records", profile, "--state-dir", world.root / "homes" / KEEPER / "state")
    world.daemon(stored, *flags, "--signing-key", write_key(world), "--label", "gpu", host="host-2", slots=2)
    waiting = [id for id, state in before.items() if state in get_args(Waiting)]
    assert stored.outcomes(*waiting) == ["landed"] * 14
    until(lambda: not stored.holds() and not stored.refs("refs/sluice/for/"))

    undone = dict.fromkeys(map(stored.id_of, ("Landed", "Before rewound")), "undone")
    after = stored.states()
    assert {id: after[id] for id in before} == before | dict.fromkeys(waiting, "landed") | undone
    assert all(stored.files(f"team/{mode}") >= {"first", "second"} for mode in MODES)
    assert stored.files() >= {"slow", "envelope", "bare", "deploy/other"} and stored.read("shared") == "0\n"
    assert len(landed_ids(stored)) == len(set(landed_ids(stored))) == 9
    owner.git("fetch", "--quiet")
    for branch in ("main", *(f"team/{mode}" for mode in MODES)):
        owner.ctl("verify", f"origin/{branch}")
