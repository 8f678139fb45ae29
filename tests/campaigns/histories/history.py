"""What users do, with plain git and `sluicectl`. Whatever sluice answers is put to the oracle at once."""

import re
from collections import Counter
from itertools import count

from tests.campaigns.histories.graph import Graph
from tests.campaigns.histories.oracle import BUG, DROPPED, WAITING, Oracle, Refusal, Submission
from tests.campaigns.histories.stage import Stage

METHODS = ("merge", "squash", "rebase")
_POLICY = 'merge = "{method}"\nbatch = {batch}\nretries = 0\n[checks.tests]\nrun = "make test"\n'
_MOST_RUNS = 100


class History:
    """Its methods that edit files or history work on the branch that is checked out."""

    def __init__(self, method, *, batch=True, slots=1):
        policy = _POLICY.format(method=method, batch=str(batch).lower())
        files = {".sluice.toml": policy, "f1": _text("f1"), "f2": _text("f2")}
        self.stage = stage = Stage(files, lambda commit: self.oracle.passes(self.graph.tree(commit)), slots)
        stores = [stage.clone / ".git", stage.origin, stage.root / "peer/git"]
        self.graph = Graph(stage.root / "oracle.git", [store / "objects" for store in stores])
        self.oracle = Oracle(self.graph, stage.git("rev-parse", "HEAD"))
        self.branch, self.heads = "main", {}
        self.told = [f"{method}, batch={batch}, slots={slots}"]
        self.reached = Counter()
        self._numbers, self._reports = count(1), {}

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.stage.close()
        if error:
            error.add_note("\n".join(self.told))

    # Git

    def start(self, branch, base=None):
        """Cut a branch from a commit, or from the remote's tip."""
        self.told.append(f"start {branch} from {self.graph.subject(base) if base else 'the tip'}")
        self.stage.git("switch", "--no-track", "--create", branch, base or self._fetch())
        self.branch, self.heads[branch] = branch, base or self.oracle.tips[-1]

    def switch(self, branch):
        if branch != self.branch:
            self.stage.git("switch", branch)
            self.branch = branch

    def files(self):
        return sorted(path.name for path in self.stage.clone.glob("f*"))

    def commit(self, *edits, amend=False):
        """An edit is `add NAME`, `break NAME`, `edit NAME`, `delete NAME` or `rename NAME NAME`."""
        subject = f"c{next(self._numbers)}: {', '.join(edits)}"
        for edit in edits:
            verb, name, *other = edit.split()
            path = self.stage.clone / name
            if verb in ("add", "break"):
                path.write_text(_text(name) + BUG * (verb == "break"))
            elif verb == "edit":
                path.write_text(subject.partition(":")[0] + "\n" + path.read_text().partition("\n")[2])
            elif verb == "rename":
                path.rename(path.with_name(*other))
            else:
                path.unlink()
        self.stage.git("add", "--all")
        self.stage.git("commit", "--allow-empty", "--message", subject, *["--amend"] * amend)
        return self._moved(f"{'amend to' if amend else 'commit'} {subject}")

    def drop_commit(self):
        self.stage.git("reset", "--hard", "HEAD^")
        return self._moved("drop the last commit")

    def merge(self, branch=None):
        """Merge another branch, or the remote's tip."""
        subject = f"c{next(self._numbers)}: merge {branch or 'the tip'}"
        if self.stage.shell(f"git merge --message '{subject}' {branch or self._fetch()}").returncode:
            self._resolve()
            self.stage.git("commit", "--no-edit")
        return self._moved(subject)

    def rebase(self):
        self._rebase(f"git rebase {self._fetch()}")
        return self._moved("rebase")

    def _rebase(self, line):
        """Run a line to its end, resolving conflicts. Gives the commits that it stopped on."""
        stops, done = [], self.stage.shell(line)
        while done.returncode:
            assert "CONFLICT" in done.stdout, f"{line} fails: {done.stderr}"
            stops.append(self.stage.git("rev-parse", "REBASE_HEAD"))
            self._resolve()
            done = self.stage.shell("git rebase --continue")
        return stops

    def _resolve(self):
        """Keep the side that is being brought in."""
        for name in self.stage.git("diff", "--name-only", "--diff-filter=U").split():
            self.stage.shell(f"git checkout --theirs {name} || git rm --force {name}")
        self.stage.git("add", "--all")

    def _fetch(self):
        self.stage.git("fetch")
        return "origin/main"

    def _moved(self, how):
        self.told.append(f"{self.branch}: {how}")
        self.heads[self.branch] = self.stage.git("rev-parse", "HEAD")
        return self.heads[self.branch]

    def push(self, *edits, stale=None):
        """Commit on the tip and push past the queue. From a `stale` commit of the branch, pull with a merge first."""
        self._fetch()
        self.start(f"pushed{len(self.heads)}", stale)
        self.commit(*edits)
        commit = self.merge() if stale else self.heads[self.branch]
        self.stage.git("push", "origin", "HEAD:main")
        push = Submission(f"push{len(self.oracle.submissions) + 1}", is_push=True, id=commit[:12])
        self.told.append(f"{self.branch}: {push}")
        self.oracle.push(push, commit)
        self.reached["a stale branch is pulled and pushed" if stale else "a commit is pushed"] += 1
        return push

    # Commands

    def submit(self, *, including=(), priority=0):
        new = self._draft(including)
        self.told.append(
            f"{self.branch}: submit {new}"
            + f" including {including}" * bool(including)
            + f" with priority {priority}" * bool(priority)
        )
        options = [word for other in including for word in ("--including", other.id)]
        report = self.stage.ctl("submit", "--priority", str(priority), *options)
        assert "error" not in report, report
        if same := [other for other in self.oracle.in_state(WAITING) if other.id == report["id"]]:
            assert same[0].head == new.head
            return same[0]
        new.id = report["id"]
        self.oracle.submit(new)
        self._compare()
        return new

    def withdraw(self, submission):
        self.told.append(f"withdraw {submission}")
        self.stage.ctl("withdraw", submission.id)
        self.oracle.withdraw(submission)
        self._compare()

    def undo(self, target, *, cascade=False):
        """Gives the undo, or the code of its refusal."""
        oracle = self.oracle
        taken = oracle.with_dependents(target)
        undo = Submission(f"undo{len(oracle.submissions) + 1}", undoes=taken if cascade else (target,))
        self.told.append(f"{undo}: undo {target}" + " with cascade" * cascade)
        report = self.stage.ctl("undo", target.id, *["--cascade"] * cascade)
        right = {"has_dependents"} if oracle.objection(undo.undoes) else set()
        right |= {"busy" for other in oracle.in_state(WAITING) if set(other.undoes) & set(undo.undoes)}
        if error := report.get("error"):
            assert error["code"] in right, f"the undo is refused for no reason: {error}"
            self.reached[f"an undo is {error['code']}"] += 1
            return error["code"]
        assert not right, f"the undo should have been refused as {right}"
        assert report["undoes"] == [found.id for found in undo.undoes], f"the undo should take back {undo.undoes}"
        undo.id = report["id"]
        oracle.submit(undo)
        self._compare()
        return undo

    def forecast(self):
        """It must say what the oracle would demand of this head, on the tip and after each that waits."""
        oracle, draft = self.oracle, self._draft()
        self.told.append(f"{self.branch}: forecast")
        report = self.stage.ctl("forecast")
        state, tree, refusal = report["state"], oracle.result(draft), oracle.refusal(draft)
        self.reached[f"a forecast is {state}"] += 1
        others = [other for other in oracle.in_state(WAITING) if other.branch != self.branch]
        if state == "refused":
            assert refusal != Refusal.WRONG, f"the forecast is refused for no reason: {report['reason']}"
        elif refusal == Refusal.REQUIRED:
            assert state == "empty" and tree == oracle.tree, f"the forecast is {state}, and should be refused"
        elif not any(oracle.own(other.head) & oracle.own(draft.head) for other in others):
            if report["conflicts_with_tip"]:
                assert oracle.may_conflict(draft), "the forecast has a conflict with the tip for no reason"
            else:
                assert tree and (state == "empty") == (tree == oracle.tree), f"the forecast is wrongly {state}"
                for other in others if state != "empty" else ():
                    self._check_pair(draft, other, other.id in report["conflicts_with"])
        return report

    def _check_pair(self, draft, other, is_named):
        oracle = self.oracle
        is_free = not oracle.below(other, WAITING, *DROPPED) and not oracle.may_conflict(other)
        is_apart = not oracle.below(draft, "undone") and not any(
            oracle.new(draft.head) & target.brought for target in other.undoes
        )
        if is_free and is_apart and oracle.result(other) != oracle.tree:
            assert is_named == (not oracle.result(draft, ahead=other)), f"the forecast is wrong about {other}"

    def follow_hint(self, submission):
        """Run the git command in its hint as typed. That must move the head's own commits, and no others."""
        oracle, graph = self.oracle, self.graph
        self.switch(submission.branch)
        hint = self._reports[submission.id]["hint"]
        self.told.append(f"{self.branch}: follow the hint of {submission}: {hint}")
        line = re.search(r"git .*?(?=, then|; |$)", hint)
        assert line, f"the hint of {submission} has no git command"
        dropped = [found for found in oracle.below(submission, *DROPPED) if oracle.claim(found, submission)]
        foreign = [found for found in dropped if oracle.claim(found, submission) == Refusal.REQUIRED]
        most, least = self._own_above(submission, foreign), self._own_above(submission, dropped)
        waiting = frozenset().union(*(oracle.own(other.head) for other in oracle.in_state(WAITING)))
        most |= submission.own_then - oracle.own(submission.head)  # The hint cannot know what has landed since.
        stops = set(self._rebase(line[0]))
        assert stops <= most, f"the hint stops on the work of others: {sorted(map(graph.subject, stops - most))}"
        head = self._moved(f"stopped {len(stops)} times")
        moved = set(map(graph.subject, oracle.own(head) - waiting))
        assert moved <= set(map(graph.subject, most)), f"the hint takes the work of others along: {sorted(moved)}"
        added = {name for commit in least for name in re.findall(r"(?:add|break) (\w+)", graph.subject(commit))}
        lost = added & self._origins(submission.head) - self._origins(head)
        assert stops or not lost, f"the hint loses {sorted(lost)}"
        assert oracle.refusal(self._draft(submission.including)) != Refusal.REQUIRED, "the hint mends nothing"
        self.reached[f"the hint is followed after {submission.state}"] += 1

    def _own_above(self, submission, others):
        return self.oracle.own(submission.head).difference(*(self.graph.ancestors(other.head) for other in others))

    def _origins(self, commit):
        """The names that its files were added under."""
        return {text.split()[1] for name, text in self.graph.files(self.graph.tree(commit)).items() if name[0] == "f"}

    def _draft(self, including=()):
        name = f"{self.branch}{len(self.oracle.submissions) + 1}"
        return Submission(name, self.heads[self.branch], self.branch, tuple(including))

    # The peer

    def look(self):
        """The peer admits, examines and starts runs, and no run ends."""
        self.told.append("the peer looks")
        self.stage.look()
        self._compare()

    def finish_runs(self):
        """The runs that are going end, so those submitted since they began are left for a later landing."""
        self.told.append("the runs end")
        were_going = self.stage.finish_runs()
        self.stage.look()
        self._compare()
        return were_going

    def settle(self):
        for _ in range(_MOST_RUNS):
            if not self.oracle.in_state(WAITING):
                break
            self.finish_runs()
        assert not self.oracle.in_state(WAITING), f"these wait for ever: {self.oracle.in_state(WAITING)}"

    def _compare(self):
        oracle = self.oracle
        self._reports = {report["id"]: report for report in self.stage.reports()}
        waiting, tips = {found.id: found for found in oracle.in_state(WAITING)}, len(oracle.tips)
        for id, report in self._reports.items():
            if id in waiting and not report["waiting"]:
                self.told.append(f"    {waiting[id]} ({id}) is {report['state']}: {report['reason']}")
                self._count(waiting[id], report)
                oracle.conclude(waiting[id], report["state"], report["commit"])
        self.reached["a landing is shared"] += len(oracle.tips) > tips + 1
        for found in (found for found in oracle.submissions if not found.is_push):
            report = self._reports[found.id]
            state = WAITING if report["waiting"] else report["state"]
            assert state == found.state, f"{found} is {state}, and should be {found.state}"
        tip = (self.stage.origin / "refs/heads/main").read_text().strip()
        assert self.graph.tree(tip) == oracle.tree, "the branch has files that no submission landed"

    def _count(self, submission, report):
        oracle, state = self.oracle, report["state"]
        self.reached[f"{'an undo' if submission.undoes else 'a head'} ends as {state}"] += 1
        if state == "landed":
            self.reached["an undo is undone"] += any(target.undoes for target in submission.undoes)
            self.reached["a push is undone"] += any(target.is_push for target in submission.undoes)
            pushes = (found for found in oracle.in_state("undone") if found.is_push)
            self.reached["a push comes back"] += any(push.brought & oracle.own(submission.head) for push in pushes)
            self.reached["a head lands on commits that stand"] += bool(oracle.new(submission.head) & oracle.standing)
            for other in ("undone", "failed", *DROPPED):
                self.reached[f"a head lands with one that was {other}"] += bool(oracle.below(submission, other))


def _text(name):
    """Its first line is the one that edits change. The rest lets git follow it through a rename."""
    return "first\n" + "".join(f"{name} line {number} of {name}\n" for number in range(8))
