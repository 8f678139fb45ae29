"""Writing a policy from settings, and reading back what it requires.

Nothing here uses sluice's policy reader, so that the audit does not inherit its mistakes.
"""

import json
import tomllib
from functools import cache
from typing import NamedTuple

from tests.campaigns.sim import repairs
from tests.campaigns.sim.keys import key_of
from tests.campaigns.sim.settings import OF_THE_CI, of_table

MAIN, RELEASE = "main", "release/1"
INVALID = "checks = ["
SIGNERS, APPROVER = ("host-1", "host-2", "host-3", "host-4"), "lead"

# Those that stories name.
POLICIES = {
    "whole": {},
    "paths": {"check.paths": True},
    "singly": {"policy.batch": False},
    "no retries": {"policy.retries": 0},
    "history": {"check.history": True},
    "advisory": {"check.paths": True, "check.required": False},
    "split": {"check.split": True, "check.report": "report.xml"},
}
ON_CI = {
    "ci": {"check.statuses": "alone", "check.concurrency": 2},
    "mixed": {"check.statuses": "beside", "check.concurrency": 1},
}

# A world begins ten seconds before 08:00 UTC.
_WINDOWS = {
    "none": (),
    "ending": (("07:00", "08:00"),),
    "beginning": (("08:00", "08:01"),),
    "nested": (("07:30", "08:02"), ("08:00", "08:01")),
}


class Rule(NamedTuple):
    """A check's definition, in all the keys that a change of policy may alter."""

    name: str
    run: str
    folder: str  # That of its tests, which its `paths` name. With "", it has them all and no `paths`.
    history: bool
    retries: int
    required: bool
    on_ci: bool
    is_split: bool
    is_sharded: bool
    has_report: bool
    guards_tests: bool
    secrets: tuple[str, ...]
    network: bool

    @property
    def command(self):
        """The same, short of whether a pass may be made of shards. That changes nothing in a run."""
        return self._replace(is_sharded=False)


class Read(NamedTuple):
    """What a policy says. Every branch has the same."""

    rules: tuple[Rule, ...]
    audited: frozenset[str]  # The names of the checks for which audits are on.
    windows: tuple[tuple[int, int], ...]  # Those of its freezes, in seconds since midnight.
    guarded_folder: str
    repairs: dict[str, dict]


def write(settings, command="sh1 test"):
    checks = _checks(settings, command)
    top, branch = (_spelt_out(of_table(settings, table), checks) for table in ("policy", "branch"))
    top["branches"] = {"*": branch}
    if branch.pop("submit_from", False):
        top["branches"] |= {name: {"submit_from": [f"ready/{name}/*"]} for name in (MAIN, RELEASE)}
    if "repairs" in top:
        top["repairs"] = repairs.tables(settings, checks)
    if "pull_requests" in top:
        top["pull_requests"] = of_table(settings, "pull_requests")
    return "".join(f"{key} = {_toml(value)}\n" for key, value in (top | {"checks": checks}).items())


@cache
def read(text):
    """None if it is invalid."""
    try:
        policy = tomllib.loads(text)
        checks = policy["checks"]
    except (tomllib.TOMLDecodeError, KeyError):
        return None
    branch = policy["branches"]["*"]
    usual = {"retries": 1, "audit": True, "freeze": ()} | policy | branch
    chosen = {name: usual | check for name, check in checks.items() if name in branch.get("checks", checks)}
    return Read(
        rules=tuple(_rule(name, check) for name, check in chosen.items()),
        audited=frozenset(name for name, check in chosen.items() if check["audit"]),
        windows=tuple((_seconds(window["from"]), _seconds(window["until"])) for window in usual["freeze"]),
        guarded_folder="".join(policy.get("require_approval", ())).removesuffix("**"),
        repairs=policy.get("repairs", {}),
    )


def rule_of(check):
    """Of the definition that sluice has handed to a host."""
    return _rule(check.name, {key: getattr(check, key) for key in check.__struct_fields__})


def _rule(name, check):
    return Rule(
        name=name,
        run=check.get("run") or check["statuses"],
        folder=f"{name}/" if name in ("a", "b") else "",
        history=check.get("history", False),
        retries=check["retries"],
        required=check.get("required", True),
        on_ci=bool(check.get("statuses")),
        is_split=bool(check.get("split")),
        is_sharded=bool(check.get("split")) and check.get("shards", True),
        has_report=bool(check.get("report")),
        guards_tests=check.get("guard_tests", False),
        secrets=tuple(check.get("secrets", ())),
        network=check.get("network", False),
    )


def _checks(settings, command):
    first = of_table(settings, "check")
    on_ci = {key: first.pop(key) for key in OF_THE_CI if key in first}
    has_paths, is_second_required = first.pop("paths", False), first.pop("required", True)
    if has_paths:
        first["paths"] = ["a/**"]
    if "split" in first:
        first["split"] = ["/a/*"] if has_paths else ["/a/*", "/b/*"]
    if "services" in first:
        first["services"] = {"db": {"image": "postgres:16", **of_table(settings, "service")}}
    first |= on_ci | {"statuses": command} if on_ci.get("statuses") == "alone" else {"run": command}
    checks = {"a" if has_paths else "all": first}
    if has_paths or not is_second_required:
        checks["b"] = {"run": f"{command} b", "paths": ["b/**"], "required": is_second_required}
    if on_ci.get("statuses") == "beside":
        checks["ci"] = on_ci | {"statuses": f"{command} ci"}
    return checks


def _spelt_out(table, checks):
    full = {
        "signers": lambda: [key_of(owner).public for owner in SIGNERS],
        "approvers": lambda: [key_of(APPROVER).public],
        "freeze": lambda: [{"from": a, "until": b, "time_zone": "UTC"} for a, b in _WINDOWS[table["freeze"]]],
        "checks": lambda: list(checks)[:1],
    }
    return {key: full[key]() if key in full else value for key, value in table.items()}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(each)}' for key, each in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list | tuple) else json.dumps(value)


def _seconds(moment):
    hours, minutes = map(int, moment.split(":"))
    return 3600 * hours + 60 * minutes
