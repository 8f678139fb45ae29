"""What the first release stored opens whole, and its queue is finished."""

import hashlib
import json
from typing import get_args

import msgspec
import pytest

from sluice_core.checks import keys, trust
from sluice_core.landing import intents
from sluice_core.model import codec
from sluice_core.model.archive import LIVE_PATH, page_path
from sluice_core.model.outcomes import Outcome
from sluice_core.model.records import Records
from sluice_core.model.states import Waiting
from sluice_core.queue import ids, inbox, lookup
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.records.opening import open_store
from tests.release.fixture import FORMAT_1, KEEPER, PROFILES, Stored, write_key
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


class Opened:
    def __init__(self, stored):
        self.git = GitRemote(str(stored.path), stored.world.root / "private")
        self.fetched = self.git.fetch()
        self.store = open_store(self.git, "reader", stored.profile)
        self.store.refresh()
        files = [dict(self.store.read(name).files) for name in self.store.names()]
        self.files = {json.loads(file[LIVE_PATH])["branch"]: file for file in files}
        self.records = {branch: codec.decode(file) for branch, file in self.files.items()}
        self.ask = FactCache(self.git.answer)

    def tip(self, branch):
        return keys.read_tip(self.ask, branch, self.fetched.branches[branch])


@pytest.fixture(scope="module")
def opened(stored):
    return Opened(stored)


def test_every_stored_field_is_understood_and_written_back_the_same(opened):
    assert set(opened.records) == {"main", *HOLDS}
    for branch, records in opened.records.items():
        assert isinstance(records, Records) and records.format == 1, records
        assert not records.archive.foreign  # Or a renamed field would be carried along, unread.
        assert codec.encode(records) == {LIVE_PATH: opened.files[branch][LIVE_PATH]}
    main, page = opened.records["main"], opened.files["main"][page_path(1)]
    assert len(codec.decode_page(page)) == 32 and codec.encode_page(main, codec.decode_page(page)) == page
    assert main.runs and main.trials and main.results and main.tallies


def test_the_archive_and_the_inbox_cursor_are_read(stored, opened):
    main, failed = opened.records["main"], stored.id_of("Failed")
    assert failed not in main.submissions and lookup.state_of(main, failed) == "failed"
    unread = [each.id for each in inbox.unread(main, "agent-1@example.invalid")]
    assert stored.id_of("Undone") in unread and failed not in unread


def test_the_card_is_read(opened):
    card = opened.store.cards()[KEEPER]
    assert (card.version, card.slots, card.host_checks, card.stopped) == ("1.0.0", 1, True, False)
    assert (card.signer,) == opened.tip("main").policy.signers


def test_envelopes_and_a_bare_head_keep_their_ids(stored, opened):
    arrivals = {each.envelope.subject: each for each in opened.fetched.arrivals["main"]}
    for subject in ("Envelope", "Bare head", "Testing"):
        arrival, id = arrivals[subject], stored.id_of(subject)
        arrival = ids.identify(opened.records["main"], arrival, ids.agreed_chars(opened.store.cards()))
        assert (arrival.envelope.id, arrival.head, arrival.defect) == (id, stored.expected[id]["head"], "")
        assert (arrival.pin == arrival.head) == (subject == "Bare head")


def test_signatures_still_count(stored, opened):
    main, policy = opened.records["main"], opened.tip("main").policy
    assert trust.drop_forgeries(main, policy).results == main.results
    assert trust.is_approved(policy, "main", main.submissions[stored.id_of("Approved and waiting")])


@pytest.mark.parametrize("mode", MODES)
def test_an_open_intent_is_rebuilt_to_the_same_commit(opened, mode):
    records, tip = opened.records[f"team/{mode}"], opened.tip(f"team/{mode}")
    assert tip.policy.merge == mode and records.intent.passes
    assert intents.verifies(records, opened.ask, tip, records.intent)
    later = msgspec.structs.replace(records.intent, time=records.intent.time + 1)
    assert not intents.verifies(records, opened.ask, tip, later)


def test_sluicectl_shows_every_submission_and_hold(stored):
    shown = stored.submissions()
    bare = stored.id_of("Bare head")  # It has no time of its own until it is admitted.
    shown[bare]["submitted_at"] = stored.expected[bare]["submitted_at"]
    assert shown.keys() == stored.expected.keys()
    assert {id: {name: shown[id][name] for name in each} for id, each in stored.expected.items()} == stored.expected
    assert {each["state"] for each in shown.values()} <= {*get_args(Waiting), *get_args(Outcome)}
    assert len({each["state"] for each in shown.values()}) == 11
    assert stored.holds() == HOLDS


def test_the_log_and_the_branchs_evidence_are_read(stored):
    [log] = stored.owner.ctl("logs", stored.id_of("Failed"), "--json").json["logs"]
    assert "1 != 2" in log["log"] and log["complete"]
    report = stored.owner.ctl("verify", "--json").json
    assert report["ok"] and len(report["commits"]) == 4


@pytest.mark.slow
@pytest.mark.parametrize("profile", PROFILES)
def test_a_daemon_finishes_the_queue(world, profile):
    stored = Stored(world, profile)
    owner, before = stored.owner, stored.states()
    stored_commits = {
        branch: record.intent.commit for branch, record in Opened(stored).records.items() if record.intent
    }
    owner.ctl("resume", "--to", "paused")
    owner.ctl("accept", "--to", "rewound")
    owner.ctl("accept", "--to", "records_lost")
    for branch, files in {"red": {"bad": None}, "policy": {".sluice.toml": stored.read(".sluice.toml")}}.items():
        owner.branch(start=f"origin/{branch}").commit(files)
        owner.push(branch)

    # Another host, in the keeper's state directory, so the keeper's claim must lapse.
    flags = ("--records", profile, "--state-dir", world.root / "homes" / KEEPER / "state")
    world.daemon(stored, *flags, "--signing-key", write_key(world), "--label", "gpu", host="host-2", slots=2)
    waiting = [id for id, state in before.items() if state in get_args(Waiting)]
    assert stored.outcomes(*waiting) == ["landed"] * 14
    until(lambda: not stored.holds() and not stored.refs("refs/sluice/for/"))

    undone = dict.fromkeys(map(stored.id_of, ("Landed", "Before rewound")), "undone")
    after = stored.states()
    assert {id: after[id] for id in before} == before | dict.fromkeys(waiting, "landed") | undone
    assert {branch: stored.tip(branch) for branch in stored_commits} == stored_commits and len(stored_commits) == len(
        MODES
    )
    assert stored.files() >= {"slow", "envelope", "bare", "deploy/other"} and stored.read("shared") == "0\n"
    assert len(landed_ids(stored)) == len(set(landed_ids(stored))) == 9
    owner.git("fetch", "--quiet")
    owner.ctl("verify")


def test_the_fixture_is_as_it_was_made():
    digest = hashlib.sha256()
    for path in sorted(FORMAT_1.rglob("*")):
        if path.is_file() and path.name not in ("README.md", ".gitattributes"):
            digest.update(path.relative_to(FORMAT_1).as_posix().encode() + path.read_bytes())
    assert digest.hexdigest() == "aedba8e79fca2f645908f6b8ff87e87bf14f2b525d5bef2651b7930aaf6593c3"
