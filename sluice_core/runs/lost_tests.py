"""Whether a candidate that has passed a guarded check has lost tests, and whose doing that is.

Its lists are compared with its base's. If no name has gone, or the changed files tell who took each away and none of
them broke a rule, it is clear with no further run. Otherwise the cheapest doubt is settled first:

1. A name may have a random part. A second run of the base shows that, and it is remembered.
2. A test may run only on some hosts. The candidate is run on a host that passed it.
3. A batch is then bisected, as if it had failed. Members that the files point at are tried alone at once.
4. A submission that is alone is compared with its base on one host, and is failed on the usual evidence.

A batch is bisected too if one member's new case may have taken over the name of a case that another took out.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from sluice_core.base import shares
from sluice_core.base.text import some
from sluice_core.checks import changed_files, flakes, guard_rules, lists, red_base, verdict
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.guard_rules import Breach
from sluice_core.model.lists import Difference, GoneTest
from sluice_core.model.runs import Attempt
from sluice_core.runs import authors_tests, baselines, breaches, excuses, proof, sharding, trials
from sluice_core.runs.baselines import Baseline
from sluice_core.runs.sides import ListsUnread, Sides, on_host
from sluice_core.runs.wanted_runs import WantedRun


class Clear(Struct, frozen=True):
    gone: Mapping[int, Sequence[GoneTest]] = {}  # What each member, by its place, may lose and has lost.


class Awaited(Struct, frozen=True):
    """Nothing points at a member yet."""

    runs: Sequence[WantedRun] = ()


class Unsteady(Struct, frozen=True):
    """Names with these stems differ from run to run."""

    stems: frozenset[str]


class Doubted(Struct, frozen=True):
    runs: Sequence[WantedRun] = ()
    suspects: Sequence[str] = ()


class Proven(Struct, frozen=True):
    last: Attempt
    breach: Breach
    gone: Sequence[GoneTest]


class Silenced(Struct, frozen=True):
    """A member's repair has got rid of its submission's tests. That takes no proof, as it only voids the repair."""

    id: str
    why: str


Finding = Clear | Awaited | Unsteady | Doubted | Proven | Silenced


def judge(sides: Sides) -> Finding:
    """It may raise `ListsUnread`."""
    if all(excuses.is_excused(sides, place) for place in range(len(sides.members))):
        return _with_no_run(sides)
    if isinstance(baseline := _once_listed(sides), Awaited):
        return baseline
    for member in sides.members:
        if names := breaches.silenced(sides, member):
            return Silenced(member.id, f"{some(names)} no longer ran")
    difference = _since_the_base(sides, baseline, sides.difference(baseline.passes, red=baseline.failure))
    if of_repairs := _dropped_by_repairs(sides, baseline, difference):
        return of_repairs
    if _may_hide_a_loss(sides, baseline):
        return Doubted()
    if not difference.gone:
        return Clear()
    if not trials.can_be_formed(sides.records, sides.trial):
        return Doubted()
    others = sides.other_checks if any(test.how == "removed" for test in difference.gone) else ()
    if awaited := [(one, found) for one in others if isinstance(found := _once_listed(one), Awaited)]:
        return Awaited([run for one, found in awaited for run in (*found.runs, *_left_out_for_a_suspect(one))])
    return _look_into(sides, baseline, sides.with_moves(difference))


def _dropped_by_repairs(sides: Sides, baseline: Baseline, difference: Difference) -> Finding | None:
    wanted: list[WantedRun] = []
    for member in sides.members if trials.can_be_formed(sides.records, sides.trial) else ():
        found = authors_tests.dropped(sides, member, baseline.passes, difference.gone)
        if found is None:
            return Silenced(member.id, "its author's head could not be run, to see that its tests are kept")
        if runs := found if isinstance(found, list) else _where_they_passed(sides, found.passing):
            wanted += runs
        elif not isinstance(found, list) and (names := [*(test.name for test in found.passing), *found.failing]):
            is_its_own = len(sides.members) == 1 or baseline.is_red
            return Silenced(member.id, f"{some(names)} no longer ran") if is_its_own else Doubted()
    return Awaited(wanted) if wanted else None


def _may_hide_a_loss(sides: Sides, baseline: Baseline) -> bool:
    """Names that are numbered or random do not show which case has gone, and which has come."""
    if len(sides.members) == 1 or baseline.is_red or not trials.can_be_formed(sides.records, sides.trial):
        return False  # On a red base, no part of the batch need pass.
    names: dict[str, list[str]] = {}
    for test in sides.passing_in(sides.changes.shared_files, baseline.passes):
        names.setdefault(test.file, []).append(test.name)
    files = (file for file, its in names.items() if lists.are_numbered(its) or not sides.unsteady.isdisjoint(its))
    return any(not excuses.is_excused(sides, place) for file in files for place in sides.changes.refilled(file))


def _once_listed(sides: Sides) -> Baseline | Awaited:
    """The baseline, once the lists of both sides are there."""
    records, context = sides.records, sides.context
    if not (baseline := sides.baseline):
        is_held = verdict.tip_is_stuck(records, sides.without.key)  # Then the hold runs it again, with back-off.
        return Awaited(() if is_held else sharding.to_pass(records, context, sides.without, 0))
    if not baseline.passes and baseline.tip != sides.base:
        return Awaited(sharding.to_pass(records, context, sides.run_of(baseline.tip), 0))  # Its list was lost.
    return baseline if verdict.key_state(records, sides.need.key) == "green" and sides.passes else Awaited()


def _left_out_for_a_suspect(other: Sides) -> Sequence[WantedRun]:
    """A suspect is tried only with the check that it is suspected of."""
    records, is_suspect = other.records, len(other.members) == 1 and other.members[0].progress.suspicion
    is_due = is_suspect and verdict.key_state(records, other.need.key) == "open"
    return sharding.to_pass(records, other.context, other.with_it, 0) if is_due else ()


def _with_no_run(sides: Sides) -> Clear:
    before = baselines.latest_of_each_host(baselines.listed_passes(sides.records, sides.without.key, sides.check))
    if not before or not sides.passes or not trials.can_be_formed(sides.records, sides.trial):
        return Clear()
    try:
        difference = sides.with_moves(sides.difference(before))
    except ListsUnread:
        return Clear()
    is_one_host = len({one.host for one in (*before, *sides.passes)}) == 1
    is_exact = bool(difference.gone) and len(sides.members) == 1 and is_one_host and sides.are_exact(before)
    gone: dict[int, list[GoneTest]] = {}
    for place, test in changed_files.with_no_run(sides.changes, difference, is_exact=is_exact):
        gone.setdefault(place, []).append(test)
    return Clear(gone)


def _since_the_base(sides: Sides, baseline: Baseline, difference: Difference) -> Difference:
    if not baseline.is_red or not difference.gone or baseline.tip == sides.base:
        return difference
    meanwhile = Changes(sides.context.ask, (baseline.tip.tree, sides.base.tree))
    has_tests = any(one.ran == "tests" for one in sides.passes)
    return red_base.since_then(sides.changes, difference, meanwhile, has_tests=has_tests)


def _look_into(sides: Sides, baseline: Baseline, difference: Difference) -> Finding:
    changes, is_alone = sides.changes, len(sides.members) == 1
    told, untold = changes.told(difference)
    suspects = {place for place, own in told.items() if breaches.of(sides, place, own)}
    if not untold and not suspects:
        return Clear({place: own.gone for place, own in told.items()})

    skipping = (changes.likely_behind(test) for test in untold if test.how == "skipped")
    suspects.update(place for place in skipping if place is not None and not excuses.is_excused(sides, place))
    if suspects and not is_alone:
        return Doubted(suspects=[sides.members[place].id for place in sorted(suspects)])
    elsewhere = [test for test in untold if not changes.of_file(test.file)]
    may_be_random = [test for test in untold if test.may_be_skipped or not changes.of_file(test.file)]
    if not baseline.is_red and (found := _with_random_names(sides, may_be_random, difference)):
        return found
    own = changes.of_a_lone_change(difference)
    breach = breaches.of(sides, 0, own) if is_alone else None
    if is_alone and not breach and (baseline.is_red or sides.are_exact(baseline.passes)):
        return Clear({0: own.gone})
    if runs := _where_they_passed(sides, [*elsewhere, *(test for test in untold if test.how == "skipped")]):
        return Awaited(runs)
    return _alone(sides, baseline, breach.tests if breach else difference.gone) if is_alone else Doubted()


def _with_random_names(sides: Sides, gone: Sequence[GoneTest], difference: Difference) -> Awaited | Unsteady | None:
    if not (stems := changed_files.stems_in_doubt(gone, difference.added)):
        return None
    again = sides.for_files(sides.without, (test for test in gone if lists.stem(test.name) in stems))
    passes = baselines.listed_passes(sides.records, again.key, sides.check)
    second = next(
        (at for at, one in enumerate(passes) if one.share == again.share and verdict.first_pass(passes[:at])), 0
    )
    if not second:
        return Awaited([again])
    added = sides.compare(passes[:second], [passes[second]], ()).added
    unsteady = stems.intersection(lists.stem(test.name) for test in added) - sides.unsteady
    return Unsteady(frozenset(unsteady)) if unsteady and sides.has_room_for(unsteady) else None


def _where_they_passed(sides: Sides, gone: Sequence[GoneTest]) -> list[WantedRun]:
    """A run of the candidate on each host that alone can show whether some of these still pass."""
    by_host: dict[str, list[GoneTest]] = {}
    tried = [one for one in verdict.attempts(sides.records, sides.need.key) if one.verdict != "unjudged"]
    for test in gone:
        if able := sorted(test.hosts.intersection(sides.able_hosts)):
            by_host.setdefault(next((one.host for one in tried if one.host in able), able[0]), []).append(test)
    runs = (on_host(sides.for_files(sides.with_it, tests), host) for host, tests in by_host.items())
    return [run for run in runs if not _has_had(run, tried)]


def _has_had(run: WantedRun, attempts: Sequence[Attempt]) -> bool:
    had = [one.share for one in attempts if one.host == run.only_on]
    return shares.are_complete(had) or not shares.bits(run.share) & ~shares.union(had)


def _alone(sides: Sides, baseline: Baseline, in_doubt: Sequence[GoneTest]) -> Finding:
    """Each test in doubt is looked for on a host that passed it. If there is none any more, any other stands in."""
    if not sides.able_hosts:
        return Awaited()
    ran_on = [one.host for one in verdict.attempts(sides.records, sides.need.key) if one.host in sides.able_hosts]
    preferred, lost = list(dict.fromkeys((*ran_on, *sides.able_hosts))), list[GoneTest]()

    def host_for(test: GoneTest) -> str:
        return next((host for host in preferred if host in test.hosts), preferred[0])

    while in_doubt:
        host = host_for(in_doubt[0])
        if not isinstance(found := _on_one_host(sides, baseline, host, in_doubt), Clear):
            return found
        lost += found.gone[0]
        seen = {(test.name, test.file) for test in lost}
        in_doubt = [test for test in in_doubt if host_for(test) != host and (test.name, test.file) not in seen]
    return Clear({0: lost})


def _on_one_host(sides: Sides, baseline: Baseline, host: str, in_doubt: Sequence[GoneTest]) -> Finding:
    """Only whole runs of the very trees count, so that the two sides differ in nothing but the submission."""
    records, with_it, without = sides.records, on_host(sides.with_it, host), on_host(sides.without, host)

    def ended(run: WantedRun, tree: str) -> list[Attempt]:
        found = verdict.covering(records, run.key)
        return [one for one in found if one.host == host and one.tree in ("", tree) and one.verdict != "unjudged"]

    if not baseline.is_red and verdict.latest_failures(records, without.key):
        return Awaited([sides.without])  # The base is yet to be found flaky or red.
    tried = verdict.claimed_since(ended(with_it, sides.trees[-1]), sides.members[0].admitted_in)
    of_base = [one for one in ended(without, sides.base.tree) if one.verdict == "passed"]
    if not tried or not (of_base or baseline.is_red):
        return Doubted([without if tried else with_it])

    is_known_here = bool(verdict.first_pass([one for one in baseline.passes if one.host == host]))
    if baseline.is_red and baseline.passes and not is_known_here and any(_is_unseen_on(host, one) for one in in_doubt):
        last_good = on_host(sides.run_of(baseline.tip), host)  # Which shows whether this host ever ran them.
        if not any(one.host == host and not one.share for one in verdict.attempts(records, last_good.key)):
            return Doubted([last_good])

    gone, breach = in_doubt, Breach(in_doubt, f"{guard_rules.names_of(in_doubt)} did not pass on {host}")
    for one in (one for one in tried if one.verdict == "passed"):
        if baseline.is_red:
            since = _since_the_base(sides, baseline, sides.difference(baseline.passes, [one], baseline.failure))
            held = (test for test in since.gone if not (is_known_here and _is_unseen_on(host, test)))
            own = sides.changes.of_a_lone_change(sides.with_moves(Difference(tuple(held), since.added)))
        else:
            own = lists.without_moves(sides.with_moves(sides.difference(of_base[-1:], [one])))
        if not (broken := breaches.of(sides, 0, own)):
            return Clear({0: own.gone})
        gone, breach = [*broken.tests, *own.gone], broken

    # A test may skip itself now and then. That is the likelier cause if the submission has not touched its file.
    may_be_chance = tried[-1].ran == "tests" and not any(sides.changes.of_file(test.file) for test in breach.tests)
    fresh = verdict.claimed_since(of_base, tried[0].recorded_in)
    if not fresh and not (baseline.is_red and _is_still_red(sides, breach, tried[0])):
        return Doubted([without])
    case = proof.Case(
        retry=with_it,
        last=with_it,
        without=None if baseline.is_red else without,
        failures=tried,
        since=tried[0].recorded_in,
        passes=fresh,
        first_pass=fresh[:1],
        asked=sides.need.retries,
        retries=sides.need.retries + (flakes.FURTHER_RETRIES if may_be_chance else 0),
    )
    found = proof.weigh(records, sides.context, case)
    if not isinstance(found, Attempt):
        return Doubted(found)
    # The outcome quotes the run that showed the loss. What failed in another has not been shown to be its doing.
    return Proven(next((one for one in reversed(tried) if one.verdict == "passed"), found), breach, gone)


def _is_still_red(sides: Sides, breach: Breach, since: Attempt) -> bool:
    """A base whose run did not reach these tests may only have met an outage, so it is run once more."""
    again = verdict.claimed_since(verdict.attempts(sides.records, sides.without.key), since.recorded_in)
    return bool(again) or all(test.ran_on_red for test in breach.tests)


def _is_unseen_on(host: str, test: GoneTest) -> bool:
    return bool(test.hosts) and host not in test.hosts
