"""A project on a forge, as people use it: with real git, and the same methods whichever forge it is."""

import os
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2

from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.model import BOT, STRANGER, WRITERS, Model
from tests.support.forges.standin import TOKEN, Served
from tests.support.waiting import until
from tests.system.remotes.servers import Served as ServedRemote

KINDS = ("gitea", "github", "gitlab")


class Project:
    """Has `kind`, `site`, `token`, `repository`, `remote` and `peer_url`, and the methods of `Model`."""

    def config(self, *, site=None, more="", repo="", token=None):
        path = self.world.root / f"{self.world.name('forge')}.toml"
        forge = f'kind = "{self.kind}", url = "{site or self.site}", repository = "{self.repository}"'
        table = f'forge = {{ {forge}, token = "{token or self.token}"{more} }}'
        path.write_text(f'[[repo]]\nurl = "{self.peer_url}"\n{table}\n{repo}')
        return path

    def peer(self, *flags, config=None, **options):
        remote = SimpleNamespace(path=self.peer_url)
        return self.world.daemon(remote, "--config", config or self.config(), *flags, **options)

    def settle(self, *flags, **options):
        peer = self.peer("--until-idle", *flags, **options)
        assert peer.wait() == 0 and "Traceback" not in peer.log

    def propose(self, files, *, on=None, fork=False, **options):
        """Open a pull request of one commit, on main or `on` another. Gives its number, branch and head."""
        clone, branch = self.remote.owner, self.world.name("topic")
        head = clone.branch(branch, on and on.head).commit(files)
        if fork:
            number = self.open_from_fork(branch, head, **options)
        else:
            clone.git("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
            number = self.open(branch, base=on.branch if on else "main", **options)
        return SimpleNamespace(number=number, branch=branch, head=head, fork=fork)

    def add_to(self, pull, files):
        """Push one more commit, and wait for the forge to show it."""
        clone = self.remote.owner
        pull.head = clone.branch(start=pull.head).commit(files)
        if pull.fork:
            self.push_to_fork(pull)
        else:
            clone.git("push", "--quiet", "origin", f"HEAD:refs/heads/{pull.branch}")
        until(lambda: self.look(pull.number).head == pull.head)

    def comment(self, pull):
        """The one that sluice edits."""
        (text,) = [text for text in self.look(pull.number).comments if text.startswith("<!-- sluice -->")] or [""]
        return text

    def notices(self, pull):
        return [text for text in self.look(pull.number).comments if not text.startswith("<!-- sluice -->")]


class OnStandIn(Project):
    def __init__(self, world, kind, files, **options):
        self.world, self.kind, self.token, self.repository = world, kind, TOKEN, "team/shop"
        self.remote = world.remote(None, files)
        self.peer_url, self.model = self.remote.path, Model(self)
        self.standin = {"github": GitHub, "gitlab": GitLab}[kind](self.model, **options)
        self._contains = {}

    def __getattr__(self, name):
        return getattr(self.model, name)

    def tips(self):
        heads = self.remote.path / "refs/heads"
        files = (path for path in heads.rglob("*") if path.suffix != ".lock")
        return {str(path.relative_to(heads)): oid for path in files if (oid := _read(path))}

    def contains(self, commit, ancestor):
        if (commit, ancestor) not in self._contains:
            command = ["git", "merge-base", "--is-ancestor", ancestor, commit]
            self._contains[commit, ancestor] = subprocess.run(command, cwd=self.remote.path).returncode == 0
        return self._contains[commit, ancestor]

    def serve(self, number, commit):
        ref = f"refs/{'pull' if self.kind == 'github' else 'merge-requests'}/{number}/head"
        if self.world.run("git", "update-ref", ref, commit, cwd=self.remote.path, code=None).returncode:
            self.remote.owner.git("push", "--quiet", "--force", "origin", f"{commit}:{ref}")

    def open_from_fork(self, branch, head, **options):
        return self.model.open(branch, by=STRANGER, fork_head=head, **options)

    def push_to_fork(self, pull):
        self.model.push(pull.number, pull.head)


class OnGitea(Project):
    kind = "gitea"

    def __init__(self, world, gitea, files, owner="agent"):
        self.world, self.gitea, self.site = world, gitea, f"http://127.0.0.1:{gitea.port}"
        self.token, self.name = gitea.tokens[BOT], f"shop-{os.urandom(4).hex()}"
        self.repository, self._fork = f"{owner}/{self.name}", None
        self._http = httpx2.Client(base_url=f"{self.site}/api/v1", timeout=60, trust_env=False, verify=False)
        self.call(
            "POST", "/user/repos" if owner == "agent" else f"/orgs/{owner}/repos", name=self.name, default_branch="main"
        )
        for name in (BOT, *WRITERS[1:]):
            self.call("PUT", f"collaborators/{name}", permission="write")
        self.call("PATCH", f"/repos/{self.repository}", has_pull_requests=True, allow_manual_merge=True)
        self._label = self.call("POST", "labels", name="queue", color="#00aa00")["id"]
        path = gitea.home / f"repos/{self.repository}.git"
        with (path / "config").open("a") as config:
            config.write("[core]\nlogAllRefUpdates = always\n")
        world.run("git", "config", "--global", "--add", "safe.directory", path)
        self.peer_url = f"{self.site}/{self.repository}.git"  # Git is to use the forge's token.
        self.remote = ServedRemote(world, path, self._url("agent", self.repository), files)
        until(lambda: not self.call("GET", f"/repos/{self.repository}")["empty"])

    def send(self, method, path, by="agent", **body):
        url = path if path.startswith("/") else f"/repos/{self.repository}/{path}"
        return self._http.request(
            method, url, json=body or None, headers={"Authorization": f"token {self.gitea.tokens[by]}"}
        )

    def call(self, method, path, by="agent", **body):
        reply = self.send(method, path, by, **body)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def open(self, branch, *, base="main", title="A change", body="", by="dev", draft=False):
        return self.call("POST", "pulls", by, head=branch, base=base, title="WIP: " * draft + title, body=body)[
            "number"
        ]

    def open_from_fork(self, branch, head, **options):
        self._fork = self._fork or self.call("POST", "forks", STRANGER, name=self.name)["full_name"]
        self.push_to_fork(SimpleNamespace(branch=branch, head=head))
        until(lambda: branch in [one["name"] for one in self.call("GET", f"/repos/{self._fork}/branches")])
        return self.open(f"{STRANGER}:{branch}", by=STRANGER, **options)

    def push_to_fork(self, pull):
        self.remote.owner.git(
            "push", "--quiet", self._url(STRANGER, self._fork), f"{pull.head}:refs/heads/{pull.branch}"
        )

    def add_to(self, pull, files):
        super().add_to(pull, files)
        until(lambda: any(pull.head in one["body"] for one in self.call("GET", f"issues/{pull.number}/timeline")))

    def label(self, number, by="dev"):
        self.call("POST", f"issues/{number}/labels", by, labels=[self._label])

    def unlabel(self, number, by="dev"):
        self.call("DELETE", f"issues/{number}/labels/{self._label}", by)

    def say(self, number, text, by="dev"):
        return self.call("POST", f"issues/{number}/comments", by, body=text)["id"]

    def edit(self, id, text, by="dev"):
        """Its times are whole seconds, so an edit shows only from the next."""
        path = f"issues/comments/{id}"

        def shows():
            self.call("PATCH", path, by, body="…")
            return (found := self.call("PATCH", path, by, body=text))["updated_at"] != found["created_at"]

        until(shows)

    def review(self, number, by="lead", *, approves=True, text="Read"):
        self.call("POST", f"pulls/{number}/reviews", by, event="APPROVED" if approves else "REQUEST_CHANGES", body=text)

    def ask_owner(self, number, owner):
        self.call("POST", f"pulls/{number}/requested_reviewers", reviewers=[owner])

    def status(self, commit, name, state, by="agent"):
        self.call("POST", f"statuses/{commit}", "agent" if by == "ci" else by, context=name, state=state)

    def set_draft(self, number, draft):
        title = self.call("GET", f"pulls/{number}")["title"].removeprefix("WIP: ")
        self.call("PATCH", f"pulls/{number}", title="WIP: " * draft + title)

    def close(self, number, by="dev"):
        self.call("PATCH", f"pulls/{number}", by, state="closed")

    def depend(self, number, on):
        owner, name = self.repository.split("/")
        self.call("POST", f"issues/{number}/dependencies", owner=owner, repo=name, index=on)

    def turn_dependencies_off(self):
        tracker = {"enable_issue_dependencies": False}
        self.call("PATCH", f"/repos/{self.repository}", has_issues=True, internal_tracker=tracker)

    def protect(self, *, approvals=0, statuses=(), owners=False, **more):
        pushers = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": [BOT]}
        checks = {"enable_status_check": bool(statuses), "status_check_contexts": list(statuses)}
        reviews = {"required_approvals": approvals, "block_on_official_review_requests": owners}
        self.call("POST", "branch_protections", rule_name="main", **pushers, **checks, **reviews, **more)

    def look(self, number):
        pull, comments = self.call("GET", f"pulls/{number}"), self.call("GET", f"issues/{number}/comments")
        return SimpleNamespace(
            state="merged" if pull["merged"] else pull["state"],
            labels=[label["name"] for label in pull["labels"]],
            comments=[one["body"] for one in comments if one["user"]["login"] == BOT],
            base=pull["base"]["ref"],
            head=pull["head"]["sha"],
        )

    def url_for(self, user):
        return self._url(user, self.repository)

    def _url(self, user, repository):
        return f"http://{user}:{self.gitea.tokens[user]}@127.0.0.1:{self.gitea.port}/{repository}.git"


@contextmanager
def project_on(kind, world, request, files, **options):
    if kind == "gitea":
        yield OnGitea(world, request.getfixturevalue("gitea"), files)
        return
    project = OnStandIn(world, kind, files, **options)
    with Served(project.standin) as server:
        project.site = server.url
        yield project


def _read(path):
    try:
        return path.read_text().strip()
    except OSError:
        return ""
