"""What the records know of the tests inside a check. A `share` is as in `base/shares.py`."""

from msgspec import Struct

from sluice_core.model.lists import LostTest


class FailedTest(Struct, frozen=True, omit_defaults=True):
    name: str
    file: str = ""  # Empty if the report does not tell.
    message: str = ""


class Flake(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A test that has both failed and passed on one key. The counts begin with its first flake."""

    name: str
    file: str = ""
    flakes: int = 0
    runs: int = 0
    first_in: int = 0  # When the run that showed its first flake was claimed.
    first_at: float = 0.0
    first_on: str = ""  # The tip at that time.
    host: str = ""  # With `run`, where the log of its latest flake is.
    run: str = ""
    message: str = ""
    brought_by: str = ""  # The submission that added or changed its file, if it first flaked with that one.
    to_tell: tuple[str, ...] = ()  # Those under test when it first flaked, until a peer has seen which brought it.


class Suite(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The history of one check's tests."""

    setup_s: float = 0.0  # What a run costs before and besides its tests.
    file_s: float = 0.0  # The mean for a file, or 0 while nothing is measured.
    slowest: dict[str, float] = {}
    failed_lately: tuple[str, ...] = ()  # Files, the latest first.
    flakes: tuple[Flake, ...] = ()
    unsteady_names: tuple[str, ...] = ()  # The stems of those with a random part.
    dormant: tuple[LostTest, ...] = ()  # They passed on a tip, and have since skipped themselves.


class Measured(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one run adds to that history."""

    setup_s: float = 0.0
    files: int = 0
    slowest: dict[str, float] = {}
    watched: tuple[str, ...] = ()  # Those of its files that have a flaky test.


class Sharding(Struct, frozen=True, omit_defaults=True):
    """How a trial cuts one key into runs."""

    shares: tuple[str, ...]  # Those that are likely to fail come first.


class Symptom(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Files of a red trial that pass with its members up to `after`, and fail with those up to `upto`."""

    share: str
    after: str = ""
    upto: str
    named: bool = False  # A report named each file. Otherwise they are only known to fail together.
    recurred: bool = False  # They have failed in a probe too.


class Probe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A run of the trial's members up to `upto`, with those of the trial's files `asks` that they have."""

    upto: str
    asks: str
    key: str = ""


class Narrowing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The bisection of a red trial by the files that failed."""

    key: str
    since: int
    tries: int = 1
    symptoms: tuple[Symptom, ...] = ()
    probes: tuple[Probe, ...] = ()
    gave_up: bool = False  # The planner bisects it with whole trials.


class Suspicion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Probes point at this submission. It is left out of batches until it has been tried alone."""

    check: str
    files: tuple[str, ...] = ()  # With none, the whole check.
    last_try: bool = False  # Those that it might clash with have landed.
