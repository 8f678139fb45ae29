"""Who runs a check, as the fields of a security context. Kubernetes takes only numbers, and tells nothing of an image.

So each image and user is looked up once, in a pod that `restricted` would admit.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from sluice_core.policy.model import Check
from sluiced.places.kubernetes.api import Object
from sluiced.places.kubernetes.containers import NOBODY
from sluiced.places.kubernetes.pod import Cluster, Misconfigured
from sluiced.places.sandbox import CannotJudge, Deadline, Sink

_NOT_ROOT = {"runAsNonRoot": True}
_ACCOUNTS = 'for f in passwd group; do while IFS=: read -r a _ b c _; do echo "$f $a $b $c"; done < /etc/$f || :; done'
_NAMED = re.compile(r"non-numeric user \((.+?)\)")  # The kubelet gives the name nowhere else.


class Users:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._known: dict[tuple[str | None, str | None], Object] = {}

    @contextmanager
    def of(self, check: Check, sink: Sink, deadline: Deadline) -> Iterator[Object]:
        """It is forgotten if the kubelet then refuses it, since a tag may have moved."""
        if (user := self._known.get(key := (check.image, check.user))) is None:
            bare = replace(check, services=(), caches=(), network=True, memory_bytes=None, cpus=None)
            user = self._named(check.user, bare, sink, deadline) if check.user else self._own(bare, sink, deadline)
            self._known[key] = user
        try:
            yield user
        except Misconfigured:
            self._known.pop(key, None)
            raise

    def _own(self, check: Check, sink: Sink, deadline: Deadline) -> Object:
        try:
            with self._cluster.pod(check, _NOT_ROOT, sink, deadline):
                return _NOT_ROOT
        except Misconfigured as error:
            named = _NAMED.search(str(error))
        return self._named(named[1], check, sink, deadline) if named else {}

    def _named(self, name: str, check: Check, sink: Sink, deadline: Deadline) -> Object:
        user, _, group = ("0" if part == "root" else part for part in name.partition(":"))
        if not (user + group).isdecimal():
            with self._cluster.pod(check, {**_NOT_ROOT, "runAsUser": NOBODY}, sink, deadline) as pod:
                accounts = pod.shell("read its users", _ACCOUNTS, deadline).decode(errors="replace")
            lines = [line.split() for line in accounts.split("\n")]
            numbers = {(words[0], words[1]): words[2] for words in lines if len(words) > 2}
            user, group = numbers.get(("passwd", user), user), numbers.get(("group", group), group)
        if not (user and (user + group).isdecimal()):
            raise CannotJudge(f"image {check.image} has no user {name}")
        found = {"runAsUser": int(user)} | ({"runAsGroup": int(group)} if group else {})
        return found | (_NOT_ROOT if int(user) else {})
