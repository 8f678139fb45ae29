"""sluice's client on the stand-in for GitLab, with no git, short pages, and one merge request, of `topic`."""

from contextlib import contextmanager

import httpx2

from sluiced.forges.protocol import ForgeConfig
from sluiced.forges.registry import open_forge
from tests.support.forges.gitlab import GitLab
from tests.support.forges.model import Model
from tests.support.forges.standin import TOKEN, Served

HEAD = "a" * 40


class Shop:
    def __init__(self):
        self.branches, self.model, self._answers = {"main": "0" * 40, "topic": HEAD}, Model(self), {}
        self.gitlab = GitLab(self.model, page=2)
        self.gitlab.interfere = lambda request: self._answers.get(request.url.path.rpartition("/")[2])
        self.model.open("topic")

    def connect(self, url):
        forge = open_forge(ForgeConfig(kind="gitlab", url=url, repository="team/shop", token=TOKEN))
        self.pulls, self.ci = forge.pulls, forge.ci

    def tips(self):
        return self.branches

    def contains(self, commit, ancestor):
        return False

    def serve(self, number, commit):
        pass

    def answer(self, path, response):
        """In the stand-in's place, for each path with the same last part."""
        self._answers[path.rpartition("/")[2]] = response

    def refuse(self, path, status):
        self.answer(path, httpx2.Response(status, json={"message": "No"}))

    def readiness(self, number=1):
        self.pulls.forget()
        return self.pulls.readiness(self.pulls.pull_request(number), "main")

    def events(self, kind=None):
        self.pulls.forget()
        return [event for event in self.pulls.events(1) if kind in (None, event.kind)]


@contextmanager
def open_shop():
    shop = Shop()
    with Served(shop.gitlab) as server:
        shop.connect(server.url)
        yield shop
