"""The finished runs that a daemon keeps on its disk."""

from sluice_core.model.cards import Finished
from sluice_core.model.runs import Attempt
from sluiced.host.journal import Entry, Journal


def entry(run):
    attempt = Attempt(run=run, host="one", verdict="passed", claimed_in=1)
    return Entry("main", Finished(check="tests", key="k", attempt=attempt))


def test_a_run_is_kept_until_it_is_removed(tmp_path):
    journal = Journal(tmp_path)
    journal.add(entry("r1"))
    assert Journal(tmp_path).load() == {"r1": entry("r1")}
    journal.remove("r1")
    assert Journal(tmp_path).load() == {}


def test_a_draft_left_by_a_kill_is_not_reported_for_ever(tmp_path):
    journal = Journal(tmp_path)
    journal.add(entry("r1"))
    (tmp_path / "r1").rename(tmp_path / "r1.0a1b2c3d")
    for each in journal.load().values():
        journal.remove(each.finished.attempt.run)
    assert (journal.load(), list(tmp_path.iterdir())) == ({}, [])
