"""The submitters. They reach the remote over the network, try again when it is down, and note what they are told."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pygit2

from tests.campaigns.chaos import repairs
from tests.campaigns.chaos.auditor import Offer
from tests.support.authoring import commit_on
from tests.support.waiting import until

# `left/N` and `right/N` merge cleanly, and fail only together.
CHECK = 'sleep 0.5; test ! -e bad; for each in left/*; do test ! -e "right/${each#left/}"; done'
AGENTS, EVERY_S = 4, 0.28
MOST_WAITING = 120  # Agents hold back past this, so that even on a slow machine most of the work meets faults.
STUCK_S = 180
_MIX = {"good": 85, "bad": 2, "conflict": 2, "clash": 1, "withdraw": 3, "replace": 4, "direct": 0.5}
_MIX |= dict.fromkeys(repairs.FLAWS, 0.3) | {"sound": 2}
_SHARE_BY_COMMAND = 0.06
_BUSY, _UNREACHABLE = 6, 7


@dataclass(frozen=True)
class Errand:
    kind: str
    number: int
    by_command: bool
    pause_s: float

    @property
    def size(self):
        sizes = dict.fromkeys(("conflict", "clash", "replace", *repairs.FLAWS), 2) | {"dawdles": 3, "direct": 0}
        return sizes.get(self.kind, 1)


def plan(random, submissions):
    """Errands that make exactly so many submissions, with at least one of each kind if there is room."""
    callbacks, first = [], list(_MIX)
    while (left := submissions - sum(callback.size for callback in callbacks)) > 0:
        kind = first.pop() if first else random.choices(list(_MIX), list(_MIX.values()))[0]
        by_command = kind == "withdraw" or random.random() < _SHARE_BY_COMMAND * (5 if kind == "replace" else 1)
        callbacks.append(Errand(kind if left > 2 else "good", len(callbacks), by_command, 3 * random.random()))
    return random.sample(callbacks, len(callbacks))


class Agents:
    def __init__(self, world, remote, url):
        self.world, self.remote, self.url = world, remote, url
        self.offers = []
        self.told = []  # Each (id, state) that a command printed.
        self.heads = {}
        self._clone = world.root / "agents"
        world.run("git", "clone", "--quiet", "--shared", remote.path, self._clone)
        world.run("git", "remote", "set-url", "origin", url, cwd=self._clone)

    def work(self, callbacks):
        began = time.monotonic()

        def do(place, call):
            time.sleep(max(0, began + place * EVERY_S - time.monotonic()))
            until(lambda: self.waiting() < MOST_WAITING, STUCK_S, every_s=1)
            self._do(call)
            if place % 100 == 50:
                self.look()

        with ThreadPoolExecutor(AGENTS) as pool:
            list(pool.map(do, range(len(callbacks)), callbacks))

    def waiting(self):
        """How many submission refs the remote holds."""
        return sum(name.startswith("refs/sluice/for/") for name in pygit2.Repository(str(self.remote.path)).references)

    def runs(self):
        return self._ctl("status", "--refresh").json["branches"][0]["runs"]

    def look(self):
        """Every submission, as `status` gives it."""
        [branch] = self._ctl("status", "--all", "--refresh").json["branches"]
        self.told += [(submission["id"], submission["state"]) for submission in branch["submissions"]]
        self.heads.update((submission["id"], submission["head"]) for submission in branch["submissions"])
        return branch["submissions"]

    def offer(self, name, files=None, *, topic=None, by_command=False, base=None):
        """Submit a commit that adds `files` and a file of its own. A `topic` used before replaces."""
        topic, marker = topic or name, f"work/{name[-1]}/{name}"
        files = {marker: name, **(files or {})}
        offer = Offer(commit_on(self._clone, base or self.remote.tip(), files, f"Add {name}"), marker, files)
        self.offers.append(offer)
        if by_command:
            self.world.run("git", "update-ref", f"refs/heads/{topic}", offer.head, cwd=self._clone)
            offer.id = self._ctl("submit", topic, "--as", "agent-1").json["id"]
        else:
            until(lambda: self._push(f"+{offer.head}:refs/sluice/for/main/{topic}"), every_s=0.5)
        return offer

    def _do(self, call):
        name = f"{call.kind}-{call.number}"
        first, second = {
            "bad": ({"bad": name}, None),
            "conflict": ({f"shared/{name}": "ours"}, {f"shared/{name}": "theirs"}),
            "clash": ({f"left/{name}": name}, {f"right/{name}": name}),
        }.get(call.kind, (None, None))
        if call.kind == "direct":
            until(lambda: self._push_past_the_queue(name), every_s=0.5)
            return
        if call.kind in repairs.FLAWS:
            self._collide(name, call)
            return
        offer = self.offer(name, first, by_command=call.by_command)
        offer.may_end = {"bad": ("failed",), "conflict": ("conflict",), "clash": ("failed",)}.get(call.kind, ())
        if second:
            self.offer(f"other-{name}", second).may_end = offer.may_end
        elif call.kind == "withdraw":
            time.sleep(call.pause_s / 3)
            offer.may_end = ("withdrawn",)
            if (answer := self._ctl("withdraw", offer.id)).returncode == 0:
                self.told.append((offer.id, answer.json["state"]))
        elif call.kind == "replace":
            time.sleep(call.pause_s)
            offer.may_end, offer.overwritten = ("replaced",), not call.by_command
            self.offer(f"new-{name}", topic=name, by_command=call.by_command)

    def _collide(self, name, call):
        """Faults can use up the attempts even of a sound repair, so either may end as a conflict. Neither may fail."""
        base = self.remote.tip()

        def offer(side, **options):
            made = self.offer(f"{side}-{name}", {f"log/{name}": f"{side}\n"}, base=base, **options)
            made.may_end = ("conflict",)
            return made

        offer("first")
        second = offer("second")
        if call.kind == "dawdles":
            time.sleep(call.pause_s + repairs.DAWDLES_S / 2)
            second.may_end, second.overwritten = ("conflict", "replaced"), True
            offer("third", topic=f"second-{name}")

    def _push_past_the_queue(self, name):
        head = commit_on(self._clone, self.remote.tip(), {f"direct/{name}": name}, f"Push {name}")
        self.remote.pushed.add(head)
        return self._push(f"{head}:refs/heads/main")

    def _push(self, refspec):
        return self.world.run("git", "push", "--quiet", self.url, refspec, cwd=self._clone, code=None).returncode == 0

    def _ctl(self, *args):
        def answered():
            result = self.world.run("sluicectl", *args, "--json", cwd=self._clone, code=None)
            return result.returncode != _UNREACHABLE and result

        result = until(answered, every_s=0.5)
        assert result.returncode == 0 or (args[0], result.returncode) == ("withdraw", _BUSY), str(result)
        return result
