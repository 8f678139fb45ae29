"""Under `guard_tests`, what loses tests lands only with a reason, and nobody else is failed for losing any.

What a change loses is told from the trees on either side of it, and never from sluice's lists.
"""

from collections import defaultdict

from sluice_core.queue import lookup
from tests.campaigns.sim import cases, work
from tests.campaigns.sim.promises import require

_ARRIVED = ("landed", "undone")


class GuardAudit:
    """Of one branch. `audit` has its offers, approvals and outcomes."""

    def __init__(self, world, audit):
        self._world, self._audit, self._project, self._git = world, audit, world.project, world.project.git
        self._runs = defaultdict(list)  # Those with a result, by their inputs.
        self._rejecting = {}  # For each failed submission, the check and name of each test that its outcome named.
        self._maybe_rejecting = {}  # Likewise, with those of which some may only have been renamed.
        self._were_lists_emptied = False

    def run_ended(self, inputs, ran):
        if ran.verdict != "unjudged":
            self._runs[inputs].append(ran)

    def lists_emptied(self):
        self._were_lists_emptied = True

    def rejected(self, submission):
        named = {(one.check, test.name) for one in submission.failures for test in one.tests}
        lost = [(one, test.name) for one in submission.failures for test in one.owed.tests]
        sure = {(one.check, name) for one, name in lost if not one.owed.but_for and not one.owed.is_by_count}
        self._rejecting[submission.id] = named | sure
        self._maybe_rejecting[submission.id] = named | {(one.check, name) for one, name in lost}

    def is_in_doubt(self, rule, job):
        """Whether there is cause to run again what has passed: a name may have gone, or a list has."""
        if not (rule.guards_tests or (rule.has_report and self._audit.repairs.has_run_for(job.submissions))):
            return False
        before, after = (self._passing(rule, commit, cases.ANY_HOST) for commit in (job.base, job.commit))
        is_odd = any(case.only_on or "?" in case.name for case in before.values())
        is_gone = not set(before.values()) <= set(after.values())
        return is_odd or is_gone or self._were_lists_emptied or self._world.origin.has_missed_a_list

    def judge_landing(self, old, new, marks, excused):
        for rule in (rule for rule in self._project.required(old) if rule.guards_tests):
            guarded = self._guarded(rule, old, new)
            # A test that one member switches off, and a later one takes out of its file, is the later one's loss.
            takers = {name: mark.id for mark in marks for name in self._taken_out(rule, mark) & guarded}
            for mark in (mark for mark in marks if not self._audit.offers[mark.id].is_undo):
                rejecting = () if mark.id in excused else self._surely_rejecting(rule, mark.id)
                had, has = (set(self._passing(rule, one, cases.ANY_HOST)) for one in (mark.before, mark.commit))
                gone = {name for name in guarded if takers.get(name) == mark.id}
                gone |= (had - has) & (guarded - takers.keys())
                if not (how := _breach(gone, has - had, self._listed(rule, mark.commit), rejecting)):
                    continue
                require(self._may_have_a_reason(mark), "lost tests", f"{mark.id} landed with no reason, and {how}")
                is_approved = not self._project.has_approvers or mark.id in self._audit.gate.approved
                require(is_approved, "lost tests", f"{mark.id} landed with no approval, and {how}")
                self._world.reach("tests are dropped with a reason")

    def is_to_blame(self, id, tip, commit):
        """`commit` is the submission alone on the tip. One host must have seen the loss 1 + `retries` times."""
        offer = self._audit.offers[id]
        reasons = self._reasons(self._project.carried.get(offer.head, ()), tip)
        if offer.is_undo or offer.drops_tests or not all(self._is_shared(one, offer.head) for one in reasons):
            return False
        for rule in (rule for rule in self._project.required(tip) or () if rule.guards_tests):
            runs = self._runs[self._project.inputs(rule, commit, tip, [offer.head])]
            hosts = [run.host for run in runs if run.is_plain or run.files == self._project.tests(rule, commit)]
            rejecting = {name for one in self._same_work(id) for _, name in self._maybe_rejecting.get(one, ())}
            # A test that this host skips may not be deleted either.
            deleted = set(self._passing(rule, tip, cases.ANY_HOST)) - self._listed(rule, commit)
            for host in (host for host in hosts if hosts.count(host) > rule.retries):
                had, has = (set(self._passing(rule, one, host)) for one in (tip, commit))
                if how := _breach(had - has | deleted, has - had, self._listed(rule, commit), rejecting):
                    self._world.reach(f"the guard fails one that {how.partition(':')[0]}")
                    return True
        return False

    def _is_shared(self, commit, head):
        """Whether a head has it that is neither under this one nor on top of it."""
        contains, others = self._git.contains, (offer.head for offer in self._audit.offers.values())
        return any(contains(one, commit) and not contains(one, head) and not contains(head, one) for one in others)

    def _taken_out(self, rule, mark):
        had, has = (
            {case.name for case in cases.written(self._git.files(one), self._project.tests(rule, one))}
            for one in (mark.before, mark.commit)
        )
        return had - has

    def _guarded(self, rule, old, new):
        """The tests that passed on the tip, and that the landing as a whole loses.

        One that only some hosts run counts if no other host has run the tip.
        """
        hosts = {run.host for run in self._runs[self._project.inputs(rule, old, old)]}
        had, has = (self._passing(rule, commit, cases.ANY_HOST) for commit in (old, new))
        return {name for name, case in had.items() if name not in has and (not case.only_on or hosts == {case.only_on})}

    def _may_have_a_reason(self, mark):
        """In its envelope, or in a commit that it brings."""
        commits = [one for one in self._project.with_a_reason if self._git.contains(mark.head, one)]
        return bool(self._audit.offers[mark.id].drops_tests or self._reasons(commits, mark.before))

    def _reasons(self, commits, tip):
        """Those of the commits that give one, and whose change the tip does not have."""
        marks = self._git.marks(tip)
        landed = [mark.head for mark in marks if mark.id in work.in_effect(marks) and not mark.undoes]
        had = {commit for head in landed for commit in self._project.carried.get(head, ())}
        return self._project.with_a_reason.intersection(commits) - had

    def _surely_rejecting(self, rule, id):
        """Of the heads that it names as replaced, unless some of that work has landed."""
        has_landed = any(lookup.state_of(self._audit.records, one) in _ARRIVED for one in self._same_work(id))
        return () if has_landed else _named(rule, self._rejecting, self._audit.offers[id].claims)

    def _same_work(self, id):
        """The others that share a head, a commit, a source or a replacement with it, at any remove."""
        carried = self._project.carried
        ties = {
            one: {one, offer.head, offer.source, *offer.claims, *carried.get(offer.head, ())} - {""}
            for one, offer in self._audit.offers.items()
        }
        found = {id}
        while more := {one for one in ties if any(ties[one] & ties[other] for other in found)} - found:
            found |= more
        return found - {id}

    def _listed(self, rule, commit):
        return {case.name for case in self._reported(rule, commit, cases.ANY_HOST)}

    def _passing(self, rule, commit, host):
        return {case.name: case for case in self._reported(rule, commit, host) if not case.is_skipped}

    def _reported(self, rule, commit, host):
        return cases.reported(self._git.files(commit), sorted(self._project.tests(rule, commit)), host)


def _named(rule, rejecting, ids):
    return {name for id in ids for check, name in rejecting.get(id, ()) if check == rule.name}


def _breach(gone, gained, listed, rejecting):
    """The rule that is broken, in words; or "". All are names, and `listed` are those that the report still has."""
    if skipped := gone & listed:
        return f"skips a test: {sorted(skipped)}"
    if len(gone) > len(gained):
        return f"leaves fewer tests: {sorted(gone)}"
    dodged = gone.intersection(rejecting)
    return f"drops a test that rejected it: {sorted(dodged)}" if dodged else ""
