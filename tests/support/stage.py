"""Setting the stage: daemons with their default timing, and heads made in bulk."""

import subprocess

from tests.support.waiting import until


def policy(run="true", more=""):
    return f'{more}\n[checks.tests]\nrun = "{run}"\n'


def peer(world, *urls, host=None, slots=1, flags=(), env=None):
    host = host or world.name("host")
    repos = [word for url in urls for word in ("--repo", url)]
    logging = ("--log-level", "debug", "--log-format", "json")
    options = ("--host", host, "--slots", slots, "--allow-host-checks", *logging, *flags)
    return world.start("sluiced", *repos, *options, user=host, env=env)


def fleet(world, remote, size, url=None, env=None):
    """That many peers, once each has shown its card."""
    peers = [peer(world, url or remote.path, env=env) for _ in range(size)]
    until(lambda: len(remote.refs("refs/sluice/hosts")) == size)
    return peers


def beside(daemon):
    """The environment in which `sluicectl` finds this daemon."""
    return {"SLUICE_STATE_DIR": str(daemon.state_dir)}


def heads(remote, count, *, stacked=False, bad=()):
    """Commits on the tip, or each on the last, that add a file. They are in the remote, where no ref holds them yet.

    Those whose number is in `bad` add the file under `bad/`.
    """
    tip, batch = remote.tip(), remote.world.name("batch")
    paths = [f"{'bad' if number in bad else 'changes'}/{batch}/{number}" for number in range(count)]
    commits = [
        _commit("refs/scratch", ":1" if stacked and number else tip, {path: number}) + "get-mark :1\n"
        for number, path in enumerate(paths)
    ]
    oids = _import(remote, "".join(commits)).split()
    remote.git("update-ref", "-d", "refs/scratch")
    return oids


def offer(remote, *oids, to=()):
    """Submit bare heads, as a plain push would, without the submitter's CPU. `to` has a branch for each."""
    pairs = zip(to or [remote.branch] * len(oids), oids, strict=True)
    lines = "".join(f"create refs/sluice/for/{branch}/{oid[:12]} {oid}\n" for branch, oid in pairs)
    _git(remote, "update-ref", "--stdin", input=lines)


def add_branches(remote, count):
    names, tip = [f"team-{number}" for number in range(count)], remote.tip()
    _git(remote, "update-ref", "--stdin", input="".join(f"create refs/heads/{name} {tip}\n" for name in names))
    return names


def all_settled(remote):
    return not remote.refs("refs/sluice/for")


def add_files(remote, count):
    files = {f"src/{number // 1000}/{number // 50}/{number}": number % 100 for number in range(count)}
    _import(remote, _commit(f"refs/heads/{remote.branch}", remote.tip(), files))


def _commit(ref, parent, files):
    changes = "".join(f"M 644 inline {path}\ndata <<.\n{text}\n.\n" for path, text in files.items())
    who = "committer agent-1 <agent-1@example.invalid> now"
    return f"commit {ref}\nmark :1\n{who}\ndata <<.\nA change\n.\nfrom {parent}\n{changes}\n"


def _import(remote, stream):
    return _git(remote, "fast-import", "--quiet", "--force", "--date-format=now", input=stream)


def _git(remote, *args, input):
    return subprocess.check_output(["git", *args], cwd=remote.path, env=remote.world.env(), input=input, text=True)
