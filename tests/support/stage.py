"""Setting the stage: daemons with their default timing, and heads made in bulk."""

import subprocess

from tests.support.waiting import until


def policy(run="true", more=""):
    return f'{more}\n[checks.tests]\nrun = "{run}"\n'


def peer(world, *urls, host=None, slots=1, flags=()):
    host = host or world.name("host")
    repos = [word for url in urls for word in ("--repo", url)]
    logging = ("--log-level", "debug", "--log-format", "json")
    options = ("--host", host, "--slots", slots, "--allow-host-checks", *logging, *flags)
    return world.start("sluiced", *repos, *options, user=host)


def fleet(world, remote, size, url=None):
    """That many peers, once each has shown its card."""
    peers = [peer(world, url or remote.path) for _ in range(size)]
    until(lambda: len(remote.refs("refs/sluice/hosts")) == size)
    return peers


def beside(daemon):
    """The environment in which `sluicectl` finds this daemon."""
    return {"SLUICE_STATE_DIR": str(daemon.state_dir)}


def heads(remote, count):
    """Commits on the tip that each add a file. They are in the remote, where no ref holds them yet."""
    tip, batch = remote.tip(), remote.world.name("batch")
    commits = [
        _commit("refs/scratch", tip, {f"changes/{batch}/{number}": number}) + "get-mark :1\n" for number in range(count)
    ]
    oids = _import(remote, "".join(commits)).split()
    remote.git("update-ref", "-d", "refs/scratch")
    return oids


def offer(remote, *oids):
    """Submit bare heads, as a plain push would, without the submitter's share of the CPU."""
    lines = "".join(f"create refs/sluice/for/{remote.branch}/{oid[:12]} {oid}\n" for oid in oids)
    _git(remote, "update-ref", "--stdin", input=lines)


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
