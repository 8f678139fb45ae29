"""What two of a runner's own reports show to be lost between them. It shares no code with sluice."""

from collections import Counter
from typing import NamedTuple
from xml.etree import ElementTree


class Loss(NamedTuple):
    gone: list  # The tests that passed, and do not any more.
    skipped: list  # Those of them that the runner still lists.
    fewer: int  # By how many the passing tests have gone down.

    @property
    def is_real(self):
        """A test that has gone is taken to be renamed as long as no fewer pass."""
        return bool(self.skipped) or self.fewer > 0


def loss(before, after):
    """Each is the path of a JUnit report."""
    (passed, others), (passes, others_now) = _cases(before), _cases(after)
    gone = passed - passes
    skipped = gone & (others_now - others)
    return Loss(sorted(gone.elements()), sorted(skipped.elements()), passed.total() - passes.total())


def _cases(report):
    """The names that passed, and the others."""
    passed, others = Counter(), Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        has_passed = not any(child.tag in ("skipped", "failure", "error") for child in case)
        (passed if has_passed else others)[f"{case.get('classname')}::{case.get('name')}"] += 1
    return passed, others
