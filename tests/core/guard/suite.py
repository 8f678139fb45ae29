"""A queue whose test files name their tests, one to a word.

`-name` is skipped, `name@host` is skipped on any other host, `name?` has a random part, and `!name` fails. Any file
can say `deselects NAME`, `skips NAME`, `fails NAME` or `leaves no report`.
"""

from sluice_core.model.lists import FileTests
from sluice_core.model.suites import FailedTest
from tests.support.story import Queue, replace

UNGUARDED = '[checks.tests]\nrun = "test"\nreport = "report.xml"\n'
POLICY = UNGUARDED + "guard_tests = true\n"
SHARDED = POLICY + 'split = ["t/*"]\n'
FILES = {"t/a": "escapes quotes", "t/b": "rounds sums", "t/c": "parses"}


class Guarded(Queue):
    def __init__(self, policy=POLICY, files=None, **fleet):
        super().__init__(policy, files=FILES | (files or {}), **fleet)
        self.chance_skips = {}  # For a test, whether it skips itself in each of its next runs.

    def warm(self):
        self.submit("warm")
        self.settle()
        self.ran.clear()
        return self

    def failing_files(self, job):
        return [file for file in self.files_run(job) if self._failing(job, file)]

    def with_list(self, tested, job, host):
        failed = tuple(FailedTest(name, file) for file in tested.failed_files for name in self._failing(job, file))
        names = {word for file in self.files_run(job) for word in self.git.files(job.commit)[file].split()}
        return super().with_list(replace(tested, failed=failed, passed=job.sought & names), job, host)

    def tests_of(self, job, host, failed_files):
        files = self.git.files(job.commit)
        texts, found = set(files.values()), {}
        for file in self.files_run(job):
            passed, skipped, failed = [], [], self._failing(job, file)
            for word in files[file].split():
                name, _, only_on = word.lstrip("-!").replace("?", f"[{len(self.ran)}-{job.run}]").partition("@")
                is_skipped = (
                    word[0] == "-"
                    or only_on not in ("", host)
                    or f"skips {word.rstrip('?').partition('@')[0]}" in texts
                )
                is_skipped |= bool(self.chance_skips.get(name) and self.chance_skips[name].pop(0))
                if f"deselects {name}" not in texts and name not in failed:
                    (skipped if is_skipped else passed).append(name)
            found[file] = FileTests(tuple(sorted(passed)), tuple(sorted(skipped)), tuple(failed))
        return None if {"leaves no report", "will not build"} & texts else found

    def _failing(self, job, file):
        files = self.git.files(job.commit)
        texts = set(files.values())
        return [word.lstrip("!") for word in files[file].split() if word[0] == "!" or f"fails {word}" in texts]


def lost(submission):
    return [(test.name, test.how) for test in submission.lost.tests]
