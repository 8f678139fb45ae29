"""One target for each parser. A target takes any bytes, and raises only on a bug. Its seeds are sound inputs."""

import functools
import json
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import anyio
import httpx2
import msgspec

from sluice_core import commands
from sluice_core.base.limits import MAX_NAME_CHARS, MAX_SUBJECT_CHARS
from sluice_core.base.names import ID_PATTERN
from sluice_core.model import codec, trailers
from sluice_core.model.archive import LIVE_PATH
from sluice_core.model.envelope import HEADING, Envelope, read_arrival, write_envelope
from sluice_core.model.pushed import Pushed
from sluice_core.model.records import Records
from sluice_core.model.runs import Pass
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import read_policy
from sluice_core.queue.admit import admit
from sluiced.client.answers import answer
from sluiced.config.load import load_config
from sluiced.git import merges, transport
from sluiced.git.cli import Ran
from sluiced.git.history import describe
from sluiced.git.objects import Objects
from sluiced.server.socket import SocketServer
from sluiced.system.errors import BadInput, Damaged
from tests.support import story

OID, URL = "a" * 40, "/nowhere/app.git"
POLICY = b"""merge = "squash"
retries = 2
[checks.tests]
run = "pytest -q"
image = "python:3.12"
paths = ["src/**", "!src/[a-z]*.md"]
timeout = "30m"
memory = "2G"
cpus = 1.5
caches = ["~/.cache/pip"]
env = { A = "b" }
[checks.tests.services.db]
image = "postgres:16"
[branches."team/*"]
checks = ["tests"]
submit_from = ["ready/*"]
"""
CONFIG = b"""host = "host-1"
slots = 2
poll = "250ms"
state_dir = "~/state"
labels = ["gpu"]
[[repo]]
url = "ssh://git@example.invalid:22/app.git"
name = "app"
pace = "lan"
ref_prefix = "refs/sluice"
"""


def policy(data):
    found = read_policy(data, "team/a")
    if isinstance(found, BadPolicy):
        assert ".sluice.toml" in found.reason
    msgspec.json.encode(found)


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="sluice-fuzz-")


def config(data):
    if b"secret" in data or b"\\" in data:  # A secret names a file to read, and an escape may spell one.
        return
    path = Path(_scratch().name, "sluiced.toml")
    path.write_bytes(data)
    try:
        assert load_config(path, {}).repos
    except BadInput as error:
        assert error.message and error.hint


def _busy_queue():
    """One with outcomes, trials, results and runs."""
    queue = story.Queue()
    queue.submit("a"), queue.submit("b", bad=True)
    queue.settle()
    queue.submit("d", after=[queue.submit("c")])
    queue.rounds()
    return queue


def _records_seeds():
    queue = _busy_queue()
    running, queue.refusal = queue.files[LIVE_PATH], "closed"
    queue.settle()
    return [running, queue.files[LIVE_PATH]]


def _snapshot(queue):
    queues = {"main": BranchSnapshot(records=queue.records, tip=queue.tip)}
    return Snapshot(queues=queues, tips={"main": queue.tip}, cards=queue.cards, now=queue.now, default_branch="main")


def _answer(answer, query):
    try:
        return answer(query)
    except KeyError as error:
        raise Damaged("damaged", f"cannot read {error}") from None


def records(data):
    """Records that are accepted can be reported on, commanded and stepped, and what is written can be read."""
    read = codec.decode({LIVE_PATH: data})
    if not isinstance(read, Records) or read.branch != "main":
        return
    queue = _busy_queue()
    queue.load({LIVE_PATH: data})
    msgspec.json.encode(answer(_snapshot(queue), {"about": "status", "all": True}))
    withdrawals = [commands.Withdraw(id=id, at=0) for id in read.submissions]
    written = [commands.apply(read, command) for command in (*withdrawals, commands.Recheck(), commands.Accept(at=0))]
    host = queue.start("host-3")
    queue.missing = {id for id, submission in read.submissions.items() if submission.head not in queue.git.commits}
    queue.git.answer = functools.partial(_answer, queue.git.answer)
    with suppress(Damaged):  # They may name a commit that git does not have.
        written += [host.decide().records, host.decide().records]
    for each in written:
        if isinstance(each, Records):
            again = codec.decode(codec.encode(each))
            assert isinstance(again, Records) or "counter" in again.reason, again  # One may be read at its limit.


def envelope(data):
    arrival = read_arrival("refs/sluice/for/main/k3x7m2qa", Pushed(oid=OID, message=data, parents=("b" * 40,)))
    found = arrival.envelope
    assert ID_PATTERN.fullmatch(found.id) and "\n" not in found.subject + found.submitter
    assert len(found.subject) <= MAX_SUBJECT_CHARS and len(found.submitter) <= MAX_NAME_CHARS
    queue = story.Queue()
    queue.write(admit(queue.records, [arrival], 0.0))


MARK = trailers.Trailers(id="k3x7m2qa", branch="main", submitter="agent-1", head=OID, passes=(Pass("tests", "k", "h"),))


def trailer(data):
    """Any message can be read, and no submitted text changes what sluice's own trailers say."""
    text = data.decode(errors="replace")
    trailers.read_mark(OID, (OID,), trailers.COMMITTER_EMAIL, text, {"sluice-commits": text})
    found = trailers.read_mark(OID, (OID,), trailers.COMMITTER_EMAIL, trailers.write_message(text, MARK, OID), {})
    assert msgspec.structs.replace(found, subject="", commit="", before="") == MARK


class _OneCommit(Objects):
    def __init__(self, data):
        super().__init__(Path())
        self.read = lambda _: ("commit", data)


def git_output(data):
    ran = Ran(1, data, data.decode(errors="replace"))
    assert ran.words and "\x1b" not in ran.words
    msgspec.json.encode([ran.words, transport._statuses(ran)])
    msgspec.json.encode(merges._clash(OID, data.split(b"\0")))
    with suppress(Damaged):
        msgspec.json.encode(read_arrival("refs/sluice/for/main/x", describe(_OneCommit(data), OID)))


@functools.cache
def _socket_server():
    """The real one, before a repository whose view never changes."""
    snapshot = _snapshot(_busy_queue())

    async def ask(question, fresh):
        return answer(snapshot, question)

    async def at_once(*_):
        pass

    repository = SimpleNamespace(
        repo=SimpleNamespace(name="app"),
        snapshots=SimpleNamespace(ask=ask, keep_up=at_once, edition=1),
    )
    return SocketServer(Path(), lambda: [repository])


def socket(data):
    async def ask():
        transport = httpx2.ASGITransport(_socket_server().app)
        async with httpx2.AsyncClient(transport=transport, headers={"Content-Type": "application/json"}) as client:
            return await client.post("http://localhost/api/repos/app/ask?lag=5", content=data)

    reply = anyio.run(ask)
    assert reply.is_success or reply.json()["error"]["code"] != "bug"


def _requests():
    arrival = msgspec.to_builtins(next(iter(_busy_queue().refs.values())))
    questions = [{"about": "status", "all": True, "branch": "main"}, {"about": "target"}, {"about": "hosts"}]
    questions += [{"about": "failures", "id": "b0002"}, {"about": "preview", "branch": "main", "arrival": arrival}]
    return [json.dumps(question).encode() for question in questions]


_SENT = Envelope(id="k3x7m2qa", submitter="agent-1", time=1.0, subject="Add", priority=1, after=("7hd42nfe",))
_PERSON = b"agent-1 <agent-1@example.invalid> 1700000000 +0000"
SEEDS = {
    policy: [POLICY],
    config: [CONFIG],
    records: _records_seeds(),
    envelope: [write_envelope(_SENT), HEADING, b"A bare head\n"],
    trailer: [trailers.write_message("Add\n\nSigned-off-by: agent-1", MARK, OID).encode()],
    git_output: [
        b"To /app.git\n!\tabc:refs/heads/main\t[remote rejected] (hook declined)\nDone\n",
        b"a.txt\0\0001\0a.txt\0CONFLICT (contents)\0words\0",
        b"\0002\0a\0b\0CONFLICT (directory rename)\0words\0",
        b"tree %s\nauthor %s\ncommitter %s\nencoding latin-1\n\nAdd\n" % (OID.encode(), _PERSON, _PERSON),
    ],
    socket: _requests(),
}
TARGETS = {target.__name__: target for target in SEEDS}
