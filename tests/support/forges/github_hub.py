"""GitHub's adapter joined to its stand-in, in memory, with one open pull request."""

import httpx2

from sluiced.forges.github.forge import GitHub
from sluiced.forges.protocol import ForgeConfig
from tests.support.forges import github
from tests.support.forges.model import Model
from tests.support.forges.standin import TOKEN

FIRST, SECOND, THIRD = (digit * 40 for digit in "123")


class Hub:
    def __init__(self, **options):
        self.branches = {"main": "a" * 40, "release": "b" * 40, "topic": FIRST}
        self.model = Model(self, lambda: 1.8e9)
        self.standin = github.GitHub(self.model, **options)
        config = ForgeConfig(kind="github", url="https://github.invalid", repository="team/shop", token=TOKEN)
        self.forge = GitHub(config, httpx2.MockTransport(self.standin))
        self.number = self.model.open("topic")

    def tips(self):
        return self.branches

    def contains(self, commit, ancestor):
        return commit == ancestor

    def serve(self, number, commit):
        pass

    @property
    def pulls(self):
        """As in a new round."""
        self.forge.begin_round()
        return self.forge.pulls

    def read(self, number=None):
        return self.pulls.readiness(self.pulls.pull_request(number or self.number), "main")

    def push(self, head):
        self.branches["topic"] = head
        self.model.sync()

    def review(self, by="lead", *, approves=True, **more):
        self.model.review(self.number, by, approves=approves)
        vars(review := self.model.pulls[self.number].reviews[-1]).update(more)
        return review

    def say(self, **fields):
        self.standin.says[self.number] = fields

    def answer(self, ending, status=200, **options):
        """Answer so, in the stand-in's place, each request whose path has this ending."""
        earlier = self.standin.interfere
        self.standin.interfere = lambda request: (
            httpx2.Response(status, **options) if request.url.path.endswith(ending) else earlier(request)
        )

    def troubles(self):
        return [f"{one.status}: {one.message}; {one.hint}" for one in self.pulls.examine("main") if one.status != "ok"]
