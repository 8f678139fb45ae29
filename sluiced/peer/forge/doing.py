"""Doing the core's tasks for one pull request, and noticing those that keep having no effect."""

from collections import Counter
from collections.abc import Sequence

from sluice_core.model import forge as model
from sluice_core.model.context import backoff_s
from sluice_core.model.forge import Task
from sluiced.forges.protocol import Declined, ForgeError, Outage
from sluiced.git.protocol import Lost, Refused, Unknown
from sluiced.peer.forge.connection import Connection
from sluiced.peer.forge.listing import Listing
from sluiced.peer.ports import Ports

MAX_TASK_TRIES = 5
MAX_GIVEN_UP_S = 600

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 60


class Efforts:
    """What has been tried for one pull request since its standing last changed."""

    def __init__(self, standing: str, now: float) -> None:
        self.standing, self.not_before = standing, now
        self.forge_broke_on: set[Task] = set()  # Those whose last try ended in an error of the forge's own.
        self._tries: Counter[Task] = Counter()
        self._given_up: dict[type[Task], float] = {}

    @property
    def is_stuck(self) -> bool:
        return any(tries > MAX_TASK_TRIES for tries in self._tries.values())

    def given_up(self, now: float) -> frozenset[type[Task]]:
        return frozenset(kind for kind, at in self._given_up.items() if now - at < MAX_GIVEN_UP_S)

    def may_try(self, task: Task, now: float) -> bool:
        """Give up a task that is still asked for after its last try, unless the forge itself was at fault."""
        if self._tries[task] >= MAX_TASK_TRIES and task not in self.forge_broke_on:
            self._given_up[type(task)] = now
            del self._tries[task]
            return False
        return True

    def tried(self, task: Task, now: float) -> None:
        tries = self._tries[task]
        self.not_before = now + backoff_s(_FIRST_RETRY_S, tries, _LONGEST_RETRY_S) if tries else now
        self.forge_broke_on.discard(task)
        self._tries[task] += 1


class Doer:
    def __init__(self, ports: Ports, connection: Connection, listing: Listing) -> None:
        self._ports, self._connection, self._listing = ports, connection, listing

    def do(self, number: int, tasks: Sequence[Task], efforts: Efforts) -> None:
        """Do them in order, and stop at the first that fails, since each may rest on those before it."""
        log, clock = self._ports.log.bind(pull_request=number), self._ports.clock
        for task in tasks:
            name = type(task).__name__
            if not efforts.may_try(task, clock.monotonic()):
                log.warning("giving up on this for now", task=name)
                return
            efforts.tried(task, clock.monotonic())
            try:
                self._do(number, task)
            except ForgeError as error:
                # A forge may answer 500 for ever to the retargeting of what has landed.
                if not isinstance(error, Declined) and not isinstance(task, model.Retarget):
                    efforts.forge_broke_on.add(task)
                if isinstance(error, Outage):
                    raise
                log.warning("the forge did not do this", task=name, why=error.words)
                return
            log.debug("done on the forge", task=name)

    def _do(self, number: int, task: Task) -> None:
        pulls, remote = self._connection.forge.pulls, self._ports.remote
        match task:
            case model.FetchHead(head):
                if not remote.has(head):
                    remote.fetch_commit(pulls.head_ref(number))
            case model.MoveBranch(branch, old, new):
                match remote.swap(f"refs/heads/{branch}", old, new):
                    case Refused(words):
                        raise Declined(words, 403)
                    case Lost():
                        raise Declined(f"{branch} has moved", 409)
                    case Unknown(words):
                        raise ForgeError(words)
            case model.Retarget(_, stacked):
                self._connection.pause_between_writes()
                pulls.do(stacked or number, task)
                self._listing.note(pulls.pull_request(stacked or number))
            case _:
                self._connection.pause_between_writes()
                if isinstance(task, model.MarkMerged | model.Close) and pulls.pull_request(number).head != task.head:
                    raise Declined("its head has moved", 409)
                pulls.do(number, task)
