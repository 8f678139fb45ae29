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
        if not (new := [flake for flake in suite.flakes if flake.to_tell]):
            continue
        for flake, id in ((one, id) for one in new for id in one.to_tell if id not in context.out_of_reach):
            one = records.submissions.get(id)
            if one and one.waiting and one.analysis and flake.file in examine.touched(context.ask, one):
                tests = (*one.flaky_tests, FailedTest(flake.name, flake.file, flake.message))
                records = put(records, replace(one, flaky_tests=tests[:MAX_FAILED_TESTS]))
        told = replace(suite, flakes=tuple(replace(flake, to_tell=()) for flake in suite.flakes))
        records = records.with_checks(suites={**records.checks.suites, check: told})
    return records
