"""What readers are told of single tests: those that failed, how to run just them, and the flaky ones."""

from collections.abc import Iterable, Mapping, Sequence
from shlex import join

import msgspec

from sluice_core.base import shares
from sluice_core.checks import verdict
from sluice_core.model.cards import Card
from sluice_core.model.lists import Lost
from sluice_core.model.records import Records
from sluice_core.model.reports import FailedTestReport, LostTestReport, Report, ShardReport
from sluice_core.model.runs import Failure
from sluice_core.model.snapshots import BranchSnapshot
from sluice_core.model.suites import FailedTest, Suite
from sluice_core.policy.model import Check
from sluice_core.queue import lookup
from sluice_core.runs import baselines, sharding


def named(tests: Iterable[FailedTest]) -> list[FailedTestReport]:
    return [{"name": test.name, "file": test.file or None, "message": test.message} for test in tests]


def lost(found: Lost) -> list[LostTestReport]:
    return [{"name": test.name, "file": test.file or None, "how": test.how} for test in found.tests]


def lists_of(records: Records, check: str, keys: Iterable[str]) -> Report:
    """Where the lists are of the first of these keys that has any, for a reader that compares its own with them."""
    listed = ((key, [one for one in verdict.attempts(records, key, "passed") if one.listed]) for key in keys)
    key, passes = next(((key, whole) for key, some in listed if (whole := verdict.first_pass(some[::-1]))), ("", ()))
    suite = records.checks.suites.get(check, Suite())
    return {
        "key": key,
        "lists": msgspec.to_builtins(baselines.as_lists(passes)),
        "unsteady_names": list(suite.unsteady_names),
        "dormant": msgspec.to_builtins(suite.dormant),
    }


def capacity_for(queue: BranchSnapshot, cards: Mapping[str, Card], name: str) -> Report:
    """For a reader that runs the check itself. One that the tip lacks has no history."""
    checks = (check for check in queue.policy.checks if check.name == name) if queue.policy else ()
    found = (sharding.capacity(queue.records, cards, check) for check in checks)
    return dict(msgspec.to_builtins(next(found, sharding.Capacity())))


def lacks_reports(records: Records, check: Check) -> bool:
    """Whether the check names a report, and its latest pass left none. A failure may come before any test."""
    attempts = (one for result in records.results.values() if result.check == check.name for one in result.attempts)
    latest = max((one for one in attempts if one.ran), key=lambda one: one.recorded_in, default=None)
    return bool(check.report) and latest is not None and latest.ran == "no report"


def no_report(check: Check) -> tuple[str, str]:
    """That a run of the check left no report, and what to do about it."""
    message = f"{check.name} left no JUnit report that could be read at {', '.join(check.report)}"
    return message, "have `run` write one there, or mend `report`, which is a path from the root of the checkout"


def shard(share: str, check: Check | None) -> ShardReport | None:
    files = shares.total(share) - (check is not None and not check.shards)  # `shares.REST` is no file.
    return {"files": shares.bits(share).bit_count(), "of": files} if share else None


def rerun(branch: str, failures: Sequence[Failure]) -> str | None:
    """The command that runs just the files which failed. If they may pass alone, it goes on to their whole run."""
    commands = (
        " && ".join(
            join(["sluicectl", "check", "--to", branch, failure.check, *(f"--file={file}" for file in files)])
            for files in (failure.files, failure.ran_together)
            if files is not None
        )
        for failure in failures
        if failure.files
    )
    return "; ".join(commands) or None


def flakes(records: Records) -> list[Report]:
    """The flakiest first."""
    suites = records.checks.suites
    found = [(check, flake) for check, suite in suites.items() for flake in suite.flakes if flake.runs > 0]
    landed = {one.work.commit: one.id for one in lookup.latest_finished(records) if one.work} if found else {}
    return [
        {
            "branch": records.branch,
            "check": check,
            "name": flake.name,
            "file": flake.file or None,
            "message": flake.message,
            "flakes": flake.flakes,
            "runs": flake.runs,
            "rate": round(flake.flakes / flake.runs, 4),
            "first_flaked": {
                "at": flake.first_at,
                "commit": flake.first_on,
                "landing": _landing_of(records, flake.brought_by) if flake.brought_by else landed.get(flake.first_on),
            },
            "host": flake.host,
            "run": flake.run,
            "log": join(["sluicectl", "flakes", "--to", records.branch, f"--log={flake.name}"]),
        }
        for check, flake in sorted(found, key=lambda pair: -pair[1].flakes / pair[1].runs)
    ]


def _landing_of(records: Records, id: str) -> str | None:
    return id if lookup.state_of(records, id) == "landed" else None
