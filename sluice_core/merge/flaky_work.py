"""Telling a submission that it brings a flaky test: one that first flaked with it, in a file that it changes."""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_FAILED_TESTS
from sluice_core.merge import examine
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.suites import FailedTest
from sluice_core.queue.outcomes import put


def tell_authors(records: Records, context: StepContext) -> Records:
    for check, suite in records.checks.suites.items():
        if not any(flake.to_tell for flake in suite.flakes):
            continue
        flakes = []
        for flake in suite.flakes:
            members = (records.submissions.get(id) for id in flake.to_tell if id not in context.out_of_reach)
            examined = (one for one in members if one and one.analysis)
            authors = [one for one in examined if flake.file in examine.touched(context.ask, one)]
            for author in authors:
                tests = (*author.flaky_tests, FailedTest(flake.name, flake.file, flake.message))
                records = put(records, replace(author, flaky_tests=tests[:MAX_FAILED_TESTS]))
            flakes.append(replace(flake, to_tell=(), brought_by=authors[0].id if authors else flake.brought_by))
        records = records.with_checks(suites={**records.checks.suites, check: replace(suite, flakes=tuple(flakes))})
    return records
