"""Every command and route that gives JSON, used once on the fixture. Each must end with the code given here.

What they print becomes lines such as `status .branches[].name: string`. A null says nothing of a type, so it only
shows that the field is there.
"""

import re

import httpx2

from tests.release.fixture import KEEPER, Stored, home_of, write_key
from tests.support.deployments import KEEPER as SERVER
from tests.support.deployments import TOKEN, start_server
from tests.support.waiting import until

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_EXIT_CODES = {"Landed": 0, "Failed": 1, "Conflict": 3, "Withdrawn": 4, "Replaced": 4, "Undone": 4, "Testing": 5}
_EXIT_CODES |= {"Refused": 6, "Held by paused": 8}
_SUBMISSION = {
    *("after", "branch", "combination", "commit", "conflict_paths", "conflicts", "conflicts_with"),
    *("estimate_s", "failed_checks", "failures", "finished_at", "head", "held", "hint", "id", "log_tail"),
    *("needs_approval", "peers", "position", "priority", "reason", "replaced_by", "reproduce", "restores"),
    *("runs", "source", "state", "subject", "submitted_at", "submitter", "undoes", "undone_by", "waited_s"),
    *("waiting", "waits_for", "withdrawal_pending"),
}


class Shapes(set):
    def note(self, label, value, path=""):
        if isinstance(value, dict) and value.keys() >= _SUBMISSION:
            self.add(f"{label} {path or '.'} is a submission")
            for name, each in value.items():
                self.note(
                    *(("submission", each, f".{name}") if name in _SUBMISSION else (label, each, f"{path}.{name}"))
                )
            return value
        if path and not path.endswith("[]"):
            self.add(f"{label} {path}")
        if path and value is not None:
            self.add(f"{label} {path}: {_TYPES[type(value)]}")
        if isinstance(value, dict):
            for name, each in value.items():
                self.note(label, each, f"{path}.{name}")
        elif isinstance(value, list):
            for each in value:
                self.note(label, each, f"{path}[]")
        return value


def sluicectl_tour(world):
    stored, shapes = Stored(world, "refs"), Shapes()
    clone, id_of = stored.clone("agent-1"), stored.id_of

    def ctl(*words, code=0, label=None, at=clone):
        return shapes.note(label or words[0], at.ctl(*words, "--json", code=code).json)

    for subject, code in _EXIT_CODES.items():
        ctl("wait", id_of(subject), "--timeout", "0s", code=code)
    ctl("wait", next(id for id, each in stored.expected.items() if each["state"] == "empty"))
    ctl("status", "nosuchid", code=2, label="error")
    ctl("pause", code=6, label="error")
    ctl("retry", id_of("Landed"), code=6, label="error")
    ctl("status", "--remote", world.root / "absent.git", code=7, label="error")
    ctl("status", "--all")
    ctl("status")
    ctl("status", id_of("Failed"), label="status-id")
    for command in ("stats", "hosts", "inbox", "verify", "check"):
        ctl(command)
    ctl("logs", id_of("Failed"))
    ctl("checkout", id_of("Failed"), "--worktree", world.root / "failed")
    ctl("unlanded")
    ctl("doctor", code=None)  # Its verdict depends on the machine.
    ctl("hosts", "--forget", KEEPER, label="hosts-forget")
    ctl("withdraw", id_of("Landing by merge"))
    clone.branch().commit({"envelope": "another\n", "deploy/new": "1\n"})
    ctl("forecast", code=3)
    new = ctl("submit", "--after", id_of("Testing"))["id"]
    ctl("reorder", new, "--priority", "1")
    ctl("approve", new, "--key", write_key(world))
    ctl("retry", id_of("Failed"))
    ctl("undo", id_of("Approved: naïve café"), "--dry-run", label="undo-dry-run")
    ctl("undo", id_of("Approved: naïve café"))
    ctl("pause", "--reason", "a release")
    ctl("resume")
    ctl("recheck", "--to", "red")
    ctl("accept", "--to", "rewound")
    ctl("hooks", "install", label="hooks-install")
    ctl("hooks", "remove", label="hooks-remove")

    other = world.remote(None)
    ctl("init", "--check", "true", at=other.owner)
    other.owner.git("add", ".sluice.toml")
    other.owner.commit()
    other.owner.push()
    other.owner.offer({"a": "a"})
    keeper = {"SLUICE_STATE_DIR": str(world.settle(other, host="keeper").state_dir)}
    other.git("update-ref", "-d", "refs/sluice/records/main")
    shapes.note("restore", other.owner.ctl("restore", "--json", env=keeper).json)
    ctl("migrate", "files", at=other.owner)
    policy = '[checks.a]\nrun = "test -e b"\n[repairs.add]\non = "failed"\npaths = ["*"]\nrun = "touch b"\n'
    other.owner.commit({".sluice.toml": policy})
    ctl("repair", "add", at=other.owner)
    return shapes


def fleet_tour(world):
    project, shapes = Stored(world, "refs").clone(), Shapes()
    memory = "memory:\n  tier: 3\n  memory_path: .agents/memory\n  rag_endpoint: 'true'\n"
    project.commit(
        {
            ".agents/config.yaml": f"project:\n  name: shop\n{memory}",
            ".agents/memory/MEMORY.md": "- [Retry budget](retry.md) — three tries\n",
            ".agents/memory/retry.md": "---\nname: Retry budget\ntype: project\n---\nThe retry budget is three.\n",
            ".agents/CAPABILITIES.md": "## Skills\n\n| Skill |\n|---|\n| review |\n",
        }
    )
    commands = [["add", project.path], ["projects"], ["memory"], ["tools"], ["status"]]
    for words in (
        *commands,
        ["search", "--no-semantic", "retry"],
        ["allow", "shop", "--revoke"],
        ["remove", project.path],
    ):
        shapes.note(words[0], world.run("sluice-fleet", "--json", *words).json)
    return shapes


def http_tour(world):
    stored, shapes = Stored(world, "files"), Shapes()
    state = home_of(stored).parents[1]
    (world.root / "homes" / SERVER).mkdir()
    (world.root / "homes" / SERVER / "state").symlink_to(state)
    server, failed = start_server(world, stored), stored.id_of("Failed")
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx2.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60) as http:

        def call(path, body=None, status=200, label=None):
            url = path if path.startswith("/") else f"/api/repos/stored/{path}"
            answer = http.get(url) if body is None else http.post(url, json=body)
            assert answer.status_code == status, answer.text
            return shapes.note(label or path.partition("?")[0], answer.json())

        until(lambda: http.get("/api/repos/stored/status").is_success)
        for path in ("/healthz", "/api/repos", "changes?edition=0&timeout=0"):
            call(path)
        assert call("status?branch=main&all=1&fresh=1", label="status")["branches"][0]["name"] == "main"
        call("/api/repos/absent/status", status=404, label="error")
        call("permit", {"submitter": "agent-1"})
        for about, keys in {"failures": {"id": failed}, "target": {"branch": "paused"}, "hosts": {}}.items():
            call("ask", {"about": about, **keys}, label=f"ask-{about}")
        call("commands", {"branch": "main", "command": {"type": "pause", "reason": "a release", "allow": []}})
        shapes.update(f"/metrics {name}" for name in re.findall(r"(?m)^# TYPE (sluice_.*)", http.get("/metrics").text))
    # A running daemon changes what is being run, and what is waited for, from one moment to the next.
    return {
        line
        for line in shapes
        if not re.search(r"^submission |^status .*\]\..*[.\[]|(runs|trials)\[|(trouble|problem|^status .*held):", line)
    }
