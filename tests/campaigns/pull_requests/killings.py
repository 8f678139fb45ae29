"""Three peers reach Gitea's API through a proxy, which kills the caller before each write and again after it.

A reading changes nothing, so these are all the different places between two calls at which a peer can die.
"""

import threading
from collections import Counter
from contextlib import ExitStack
from functools import partial

import httpx2
import pytest

from tests.support.forges.projects import OnGitea
from tests.support.forges.standin import Served
from tests.system.pull_requests import story


class Killer:
    def __init__(self, project, stack):
        self._project, self._lock, self._is_next_spared = project, threading.Lock(), False
        self._http = httpx2.Client(trust_env=False, timeout=60)
        self.peers, self.configs, self.kills, self.posts = {}, {}, 0, Counter()
        for host in ("host-1", "host-2", "host-3"):
            proxy = stack.enter_context(Served(partial(self._forward, host)))
            self.configs[host] = project.config(site=proxy.url)
            self._start(host)

    def _start(self, host):
        self.peers[host] = self._project.peer(config=self.configs[host], host=host, poll="2s", lease="20s")

    def _forward(self, host, request):
        headers = {name: request.headers[name] for name in ("authorization", "content-type") if name in request.headers}
        url = self._project.site + request.url.raw_path.decode()
        send = partial(self._http.request, request.method, url, headers=headers, content=request.content)
        if request.method == "GET":
            return send()
        with self._lock:
            response = send() if self._is_next_spared else httpx2.Response(503)
            self.posts[request.url.path] += self._is_next_spared and request.method == "POST" and "comments" in url
            self._is_next_spared, self.kills = not self._is_next_spared, self.kills + 1
            self.peers[host].kill()
            self._start(host)
        return response


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_the_story_with_a_death_at_every_write(world, gitea, merge):
    project = OnGitea(world, gitea, story.files(world, merge))
    project.protect(approvals=1)
    project.peer_url = project._url("sluice", project.repository)
    with ExitStack() as stack:
        killer = Killer(project, stack)
        story.play(project, merge, patience_s=900)
    print(f"{merge}: {killer.kills} peers were killed")
    assert killer.kills > 20 and max(killer.posts.values()) == 1
