"""What every suite shares: the `world` of real processes, seeded property tests, and the rule on skips."""

import os
import re

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def world(tmp_path):
    """Scratch remotes, clones and daemons, cut off from the user's own settings and ended with the test."""
    from tests.support.world import World  # After the call above, so that its assertions explain themselves.

    with World(tmp_path) as world:
        yield world


@pytest.fixture(scope="session")
def gitea():
    from tests.system.remotes.servers import running_gitea

    with running_gitea() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (world := getattr(item, "funcargs", {}).get("world")):
        report.sections += world.logs()
    return report if hasattr(report, "wasxfail") else _refuse_needless_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_needless_skip((yield))


def _refuse_needless_skip(report):
    """A skip fails if its reason names one of the programs in TESTS_REQUIRE."""
    if report.skipped:
        reason = report.longrepr[2]
        if set(re.findall(r"[\w-]+", reason.lower())) & set(os.environ.get("TESTS_REQUIRE", "").split()):
            report.outcome, report.longrepr = "failed", f"{reason}, but TESTS_REQUIRE says that it is here"
    return report
