"""Whatever happens, once it stops happening every submission has one true outcome and sluice is at rest."""

from random import Random

import pytest

from sluice_core.commands import PauseBranch, Recheck, Reorder, Resume
from tests.support.story import POLICY, Queue

LANES = '[checks.x]\nrun = "x"\npaths = ["x/**"]\n[checks.y]\nrun = "y"\npaths = ["y/**"]\n'
ADVISED = POLICY + '[checks.slow]\nrun = "slow"\nrequired = false\n'


class Story:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.checks = random.choice([POLICY, POLICY, POLICY + "history = true\n", LANES, LANES + POLICY, ADVISED])
        size = {"hosts": random.randint(1, 3), "slots": random.randint(1, 3)}
        self.queue = Queue(self.policy(), files={"x/0": "", "y/0": ""}, **size)
        self.queue.judge = self.judge
        self.sent = []

    def policy(self):
        choose = self.random.choice
        merge, batch = choose(["merge", "squash", "rebase"]), choose(["true", "true", "false"])
        return f'merge = "{merge}"\nbatch = {batch}\nretries = {choose([0, 1, 1])}\n{self.checks}'

    def judge(self, job):
        """A check sees only what it reads."""
        files = self.queue.git.files(job.commit)
        texts = [text for path, text in files.items() if not job.check.paths or path[0] == job.check.name]
        failed = "cure" not in texts and ("bad" in texts or texts.count("clash") > 1)
        return "unjudged" if "murky" in texts else "failed" if failed else "passed"

    def submit(self):
        random = self.random
        text = random.choice(["good"] * 12 + ["other", "other", "bad", "bad", "clash", "clash", "murky", "cure"])
        files = {f"{random.choice('xyz')}/{random.choice([1, 2, *[len(self.sent) + 3] * 5])}": text}
        if random.random() < 0.08:
            files[".sluice.toml"] = random.choice([self.policy(), self.policy(), "nonsense"])
        links = {"priority": random.choice([0, 0, 0, 1, 2])}
        for link in ("on", "after", "replaces", "head"):
            if self.sent and random.random() < 0.12:
                other = random.choice(self.sent[-5:])
                links[link] = {"on": other, "head": other.head}.get(link, [other])
        self.sent.append(self.queue.submit("s", files=files, **links))

    def work(self):
        host = self.random.choice(self.queue.live)
        if host.running and self.random.random() < 0.7:
            mishap = self.random.choice([None] * 20 + ["unjudged"] + ["failed"] * self.flaky)
            host.finish(self.random.choice(list(host.running)), mishap)
        host.round(push=self.random.random() < 0.8)

    def meddle(self):
        random, queue = self.random, self.queue
        some, other = random.choice(self.sent), random.choice(self.sent)
        random.choice(
            [
                lambda: queue.withdraw(some),
                lambda: queue.approve(some),
                lambda: queue.command(Reorder(id=some.id, priority=random.randint(-1, 3))),
                lambda: queue.command(Reorder(id=some.id, after=(other.id,))),
                lambda: queue.command(random.choice([PauseBranch(allow=(some.id,)), Resume(), Recheck()])),
                lambda: queue.push({f"{random.choice('xyz')}/{random.choice(['1', 'direct'])}": str(random.random())}),
                lambda: queue.push({"x/red": random.choice(["bad", None])}),
                lambda: queue.start(random.choice(list(queue.hosts)), random.randint(1, 3)),
                lambda: len(queue.live) > 1 and setattr(random.choice(queue.live), "alive", False),
                lambda: setattr(queue, "refusal", random.choice(["", "no"])),
                lambda: queue.wait(random.choice([1, 40])),
            ]
        )()

    def tell(self):
        self.flaky = self.random.choice([0, 2])
        self.submit()
        for _ in range(70):
            self.random.choice([self.submit] * 2 + [self.work] * 6 + [self.meddle])()
        queue = self.queue
        queue.refusal = ""
        queue.command(Resume())
        for submission in self.sent:
            queue.approve(submission)
        queue.wait(300 * bool(queue.records.intent))
        queue.settle()
        for _ in range(10):
            if not queue.held:
                return
            files = queue.git.files(queue.tip)
            queue.push({path: "mended" for path, text in files.items() if text in ("bad", "clash", "murky")})
            queue.command(Recheck())
            queue.settle()
        raise AssertionError(f"still held: {queue.records.hold}")


@pytest.mark.parametrize("seed", [*range(12), 29, 211])
def test_every_story_ends(seed):
    story = Story(seed)
    story.tell()
    queue = story.queue
    assert not queue.waiting
    assert sorted(queue.landed) == sorted(each.id for each in story.sent if each.state == "landed")
    for each in story.sent:
        if each.state == "failed" and not story.flaky:
            said = {job.key: verdict for _, job, verdict in queue.ran if verdict != "unjudged"}
            assert {said[failure.key] for failure in each.failures} == {"failed"}
    writes, cards = queue.writes, dict(queue.cards)
    queue.wait(86_400)
    assert (queue.writes, queue.cards, queue.refs, queue.records.runs, queue.testing) == (writes, cards, {}, {}, [])
