"""What must hold on the forge, judged by what people and peers really did there."""

from sluice_core.queue import lookup
from tests.campaigns.sim.promises import require
from tests.support.forges.model import BOT


class ForgeAudit:
    def __init__(self, world, model, table):
        self._world, self._model, self._table = world, model, table
        self.heads = {}  # All that its author has pushed to each pull request.
        self.vouched = set()  # The heads that a writer has approved, named or labelled.
        self.last_head_read = {}
        self._found_ready = {}  # When each host last found each head ready.
        self._first_run = {}

    @property
    def approvals(self):
        return max(self._model.rules.approvals, self._table.get("approvals", 0))

    def is_ready(self, pull, approvals=None):
        verdicts = [one for one in self._model.verdicts(pull) if self._model.is_writer(one.by)]
        given = sum(one.head == pull.head for one in verdicts)
        needed = self._model.rules.approvals if approvals is None else approvals
        return not pull.draft and all(one.approves for one in verdicts) and given >= needed

    def is_for_review(self, pull):
        """Whether it shows a head of its author's, or a repair of the latest."""
        return pull.head in self.heads[pull.number] or self._repaired(pull.head) == self.heads[pull.number][-1]

    def _repaired(self, commit):
        """The author's head, if this is a commit that sluice made on it to show a repair."""
        git, sent = self._world.project.git, {head for heads in self.heads.values() for head in heads}
        is_offer = commit not in sent and not git.mark(commit) and "policy.repairs" in self._world.project.settings
        return next((head for head in git.parents(commit)[:1] if is_offer and head in sent), None)

    def _has_landed(self, head):
        marks = self._world.audit.marks
        return any(
            head in (mark.head, mark.commit) or (mark.repairs and mark.head == self._repaired(head)) for mark in marks
        )

    def was_read(self, host, pull, as_read):
        verdicts = [one for one in self._model.verdicts(pull) if self._model.is_writer(one.by)]
        given = sum(one.head == as_read.head for one in verdicts)
        is_ready = not as_read.draft and all(one.approves for one in verdicts) and given >= self.approvals
        is_ready &= pull.number not in self._world.forge.verdicts
        passed = {one.name for one in self._model.statuses.get(as_read.head, ()) if one.state == "success"}
        is_ready &= passed.issuperset(self._table.get("statuses", ()))
        self._found_ready[host, as_read.head] = self._world.loop.now if is_ready else None

    def run_started(self, heads):
        forks = {head for number, pull in self._model.pulls.items() if pull.is_fork for head in self.heads[number]}
        for head in heads:
            self._first_run.setdefault(head, self._world.loop.now)
            require(head not in forks or head in self.vouched, "forge", f"{head[:7]} runs, and nobody vouched for it")

    def decided(self, host, submissions):
        for undo in (one for one in submissions if one.undoes and self._table.get("review_undos", True)):
            self._judge_undo(undo)
        for submission in (one for one in submissions if not one.undoes and self._world.setup.forge != "github"):
            if not (submission.pull_request or self._table.get("required", True)):
                continue
            at = self._found_ready.get((host, self._to_be_reviewed(submission)))
            was_asked = at is not None and at >= self._first_run.get(submission.head, 0)
            require(was_asked, "forge", f"{host} lands {submission.id} without having just found it ready")

    def _to_be_reviewed(self, submission):
        """Its head; or, if its repair needs a review, a commit on that head with what the repair wrote."""
        project, steps = self._world.project, submission.mending.changes
        tables = project.policy_at(project.root).repairs
        is_needed = self.approvals and any(tables[step.name].get("needs_review", True) for step in steps)
        if not (is_needed and submission.pull_request):
            return submission.head
        shown, made = (project.git.files(one) for one in (submission.shown_head, submission.mending.commit))
        is_shown = all(shown.get(path) == made.get(path) for step in steps for path in step.result.paths)
        is_shown &= self._repaired(submission.shown_head) == submission.head
        require(is_shown, "forge", f"{submission.id} lands with a repair that its reviewers were not shown")
        self._world.reach("a repair is reviewed")
        return submission.shown_head

    def _judge_undo(self, undo):
        """Someone besides its asker has said so, on each pull request that it takes back."""
        for target in (lookup.find(self._world.audit.records, work.id) for work in undo.undoes if self.approvals):
            if not (target and target.pull_request):
                require(undo.progress.approval, "forge", f"{undo.id} lands, and nobody approved it")
                continue
            said = self._model.pulls[target.pull_request.number].comments
            voices = {one.by for one in said if one.text.startswith(("/sluice approve", "/sluice undo"))}
            require(len(voices) > self.approvals, "forge", f"{undo.id} lands on the word of {voices}")

    def shows(self, head, status):
        require(status.state != "passed" or self._has_landed(head), "forge", f"{head[:7]} is green, and has not landed")

    def posts(self, number, text):
        """A peer that was frozen, or was taken for dead, may post just after its successor. That is mended later."""
        is_second = text.splitlines()[0] in self._markers(self._model.pulls[number])
        may_overlap = self._world.setup.hazards - {"crash"} or self._world.setup.events
        require(not is_second or may_overlap, "forge", f"a comment is posted twice on #{number}")

    def _markers(self, pull):
        return [comment.text.splitlines()[0] for comment in pull.comments if comment.by == BOT]

    def ends(self, number, host):
        """No forge lets a close be made to depend on the head, so the head that the host has just read must do."""
        require(
            self._has_landed(self.last_head_read[host]), "forge", f"#{number} is ended with a head that has not landed"
        )

    def at_rest(self, records):
        self._model.sync()
        marks = {mark.head: mark for mark in self._world.audit.marks if not mark.undoes}
        topics = self._world.origin.topics
        for number, pull in self._model.pulls.items():
            comments, head = [one.text for one in pull.comments if one.by == BOT], self.heads[number][-1]
            comments = [text for text in comments if text.startswith("<!-- sluice -->")]
            require(len(comments) <= 1, "forge", f"#{number} has {len(comments)} comments")
            if mark := marks.get(head):
                require(pull.state != "open", "forge", f"#{number} has landed, and is open")
                require(comments and mark.commit in comments[0], "forge", f"#{number} does not name its commit")
                is_undone = lookup.state_of(records, mark.id) == "undone"
                require(("**Undone**" in comments[0]) == is_undone, "forge", f"#{number} says {comments[0]}")
            else:
                is_back = pull.is_fork or topics.get(pull.branch) == head
                require(is_back, "forge", f"the branch of #{number} is not where its author put it")
            require(pull.state != "open" or not pull.labels, "forge", f"#{number} is labelled, and not in the queue")
