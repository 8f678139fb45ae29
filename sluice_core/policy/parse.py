"""Reading `.sluice.toml`.

The whole file is validated whichever branch is asked for, so a file is valid for all branches or for none.
Every `[branches]` table that matches applies, and for each key the most specific one wins.
Two spellings of one meaning read as equal values, since keys hash them.
"""

import base64
import re
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from typing import get_args

from msgspec.structs import replace

from sluice_core.base import patterns
from sluice_core.base.limits import MAX_IDENTIFIER_CHARS, MAX_POLICY_BYTES, MIB
from sluice_core.base.text import one_line
from sluice_core.policy import foreign_patterns
from sluice_core.policy.freeze import read_freezes
from sluice_core.policy.model import (
    POLICY_PATH,
    REPAIR,
    BadPolicy,
    Check,
    MergeMode,
    Pairs,
    Policy,
    PullRequestRules,
    Repair,
    Service,
    TroubleKind,
)
from sluice_core.policy.table import LABEL, VARIABLE, NameRule, Table, as_it_looks, nearest, quoted
from sluice_core.policy.toml import BadSetting, parse_toml

MAX_CHECKS = 200
MAX_SERVICES = 16
MAX_RETRIES = 7
MAX_CPUS = 4_096
MAX_APPROVALS = 100
MAX_CONCURRENCY = 100
MAX_REPAIRS = 50
MAX_REPAIR_ATTEMPTS = 10

_TOP_KEYS = (
    *("merge", "retries", "batch", "hedge", "audit", "signers", "approvers", "require_approval", "committer"),
    *("checks", "repairs", "branches", "pull_requests", "freeze"),
)
_PULL_REQUEST_KEYS = (
    *("label", "approvals", "statuses", "required", "delete_branch"),
    *("auto", "review_undos", "ignore_rules", "page_url"),
)
_BRANCH_KEYS = ("checks", "submit_from", "merge", "batch", "hedge", "audit", "retries", "freeze")
_SERVICE_KEYS = ("image", "command", "ready", "env")
_COMMAND_KEYS = (
    *("run", "image", "setup", "secrets", "caches", "env", "network"),
    *("memory", "cpus", "history", "needs", "services", "user", "split", "shards", "report", "guard_tests"),
)
_CI_KEYS = ("statuses", "reported_by", "concurrency", "start_timeout")
_CHECK_KEYS = (*_COMMAND_KEYS, *_CI_KEYS, "paths", "timeout", "retries", "required", "audit")
_REPAIR_KEYS = (
    *("on", "paths", "checks", "attempts", "needs_review"),
    *("run", "image", "setup", "secrets", "caches", "env", "network", "memory", "cpus", "timeout", "needs", "user"),
)
_HOMES = {
    **dict.fromkeys(_REPAIR_KEYS, "under [repairs.NAME]"),
    **dict.fromkeys(_PULL_REQUEST_KEYS, "under [pull_requests]"),
    **dict.fromkeys(_SERVICE_KEYS, "under [checks.NAME.services.NAME]"),
    **dict.fromkeys(_BRANCH_KEYS, "under [branches.NAME]"),
    **dict.fromkeys(_CHECK_KEYS, "under [checks.NAME]"),
    "statuses": "under [checks.NAME] or [pull_requests]",
    **dict.fromkeys(_TOP_KEYS, "at the top of the file, above the first [table]"),
    "command": 'to services; a check\'s command is "run"',
}

_IMAGE = NameRule(r"[A-Za-z0-9][A-Za-z0-9_.:/@\[\]-]*", "the characters of an image's name, as in python:3.12", 512)
_SERVICE = NameRule(r"[A-Za-z0-9][A-Za-z0-9_-]*", "letters, digits and, after the first, - or _")
_USER = NameRule(r"\w[\w.$-]*(:\w[\w.$-]*)?", 'a name or a number and perhaps a group, as in "root" or "1000:1000"')
_GLOB = NameRule(r"[^\s~:\\]+", "the characters of a branch's name, and * or ? as wildcards", 255)
_PERSON = NameRule(r"[^<>]*[^<> ] <[^<>@ ]+@[^<>@ ]+>", 'a name and an address, as in "Queue <queue@example.com>"', 200)
_PAGE = NameRule(
    r"https?://[A-Za-z0-9.:\[\]-]+(/[A-Za-z0-9._~%/-]*)?",
    'the address of the live page, with no password or query, as in "https://queue.example.com"',
    200,
)
_FORGE_LABEL = NameRule(r"[^,]+", "any characters but a comma", 50)
_ED25519_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
_LEAST_MEMORY_BYTES = 6 * MIB  # Docker starts no container with less.
_DEFAULT = Check(name="", run="")

NO_POLICY = BadPolicy(f"{POLICY_PATH} is missing; `sluicectl init` writes one")


def branch_matches(glob: str, branch: str) -> bool:
    """Whether a glob covers a branch. As in a refspec, `*` also matches `/`."""
    return fnmatchcase(branch, glob.removeprefix("refs/heads/"))


@lru_cache(maxsize=256)
def read_policy(text: bytes | None, branch: str) -> Policy | BadPolicy:
    """What the policy file, or its absence, means for one branch."""
    if text is None:
        return NO_POLICY
    try:
        return _policy(Table(parse_toml(text, MAX_POLICY_BYTES)).only(_TOP_KEYS, _HOMES), branch)
    except BadSetting as error:
        return BadPolicy(f"{POLICY_PATH}: {error}")


def _policy(top: Table, branch: str) -> Policy:
    defined = top.table("checks", MAX_CHECKS)
    if not defined:
        raise BadSetting('it has no checks; add [checks.tests] with a line such as run = "make test"')
    overrides = _overrides(top.table("branches"), list(defined))
    matching = sorted((glob for glob in overrides if branch_matches(glob, branch)), key=_specificity)
    tables = (top, *(overrides[glob] for glob in matching))
    defaults = reduce(_with_defaults_of, tables, _DEFAULT)
    checks = {name: _check(defined, name, defaults) for name in defined}

    signers = _distinct(top.lines("signers", _public_key))
    approvers = _distinct(top.lines("approvers", _public_key)) or signers
    guarded = top.lines("require_approval", _path)
    if guarded and not approvers:
        raise top.fault("require_approval", "nobody could approve; list SSH public keys in approvers")
    for name, check in checks.items():
        if signers and check.statuses and not check.reported_by:
            why = "is missing; any writer can post a status, so with signers it must name the CI's account or app"
            raise defined.table(name).fault("reported_by", why)
    repairs = top.table("repairs", MAX_REPAIRS)
    names = next(filter(None, (overrides[glob].lines("checks") for glob in reversed(matching))), checks)
    policy = Policy(
        checks=tuple(check for name, check in checks.items() if name in names),
        repairs=tuple(_repair(repairs, name, list(checks)) for name in repairs),
        signers=signers,
        approvers=approvers,
        require_approval=guarded,
        committer=top.line("committer", _PERSON) or "",
        pull_requests=_pull_requests(top.table("pull_requests")) if "pull_requests" in top else None,
    )

    policy = reduce(_overridden, tables, policy)
    if policy.uses_ci and not any("hedge" in table for table in tables):
        policy = replace(policy, hedge=False)  # Minutes of CI cost money.
    return policy


def _pull_requests(table: Table) -> PullRequestRules:
    table, usual = table.only(_PULL_REQUEST_KEYS, _HOMES), PullRequestRules()
    return PullRequestRules(
        label=table.line("label", lambda text: _FORGE_LABEL(as_it_looks(text))) or usual.label,
        approvals=table.integer("approvals", 0, MAX_APPROVALS, usual.approvals),
        statuses=_distinct(table.lines("statuses", as_it_looks)),
        required=table.flag("required", usual.required),
        delete_branch=table.flag("delete_branch", usual.delete_branch),
        auto=table.flag("auto", usual.auto),
        review_undos=table.flag("review_undos", usual.review_undos),
        ignore_rules=_distinct(table.lines("ignore_rules", lambda name: as_it_looks(name).casefold())),
        page_url=table.line("page_url", _PAGE) or "",
    )


def _overridden(policy: Policy, table: Table) -> Policy:
    sources = _distinct(table.lines("submit_from", _glob)) if "submit_from" in table else policy.submit_from
    merge = table.choice("merge", get_args(MergeMode), policy.merge)
    batch, hedge = table.flag("batch", policy.batch), table.flag("hedge", policy.hedge)
    freezes = read_freezes(table) if "freeze" in table else policy.freezes
    return replace(policy, merge=merge, batch=batch, hedge=hedge, submit_from=sources, freezes=freezes)


def _with_defaults_of(check: Check, table: Table) -> Check:
    """The keys of a check that the top of the file, or a branch's table, may set for all checks."""
    retries = table.integer("retries", 0, MAX_RETRIES, check.retries)
    return replace(check, retries=retries, audit=table.flag("audit", check.audit))


def _overrides(branches: Table, checks: list[str]) -> dict[str, Table]:
    overrides = {}
    for typed in branches:
        glob = branches.convert(typed, typed.strip(), _glob)
        if glob in overrides:
            raise branches.fault(typed, "is given twice; join the two tables")
        table = overrides[glob] = _named(branches, typed, _BRANCH_KEYS)
        _overridden(Policy(checks=()), table)  # It must be valid even where it does not apply.
        _with_defaults_of(_DEFAULT, table)
        names = table.lines("checks")
        if "checks" in table and not names:
            raise table.fault("checks", "is empty; name at least one check, or omit it for all")
        for name in names:
            if name not in checks:
                raise table.fault("checks", f"there is no check {quoted(name)}; {nearest(name, checks)}")
    return overrides


def _specificity(glob: str) -> tuple[bool, int]:
    """An exact name beats any glob, and then more literal characters beat fewer."""
    literal = re.sub(r"\[[^]]*\]|[*?]", "", glob)
    return literal == glob, len(literal)


def _named(parent: Table, name: str, keys: tuple[str, ...]) -> Table:
    """The table `[parent.name]`, allowing for the two usual slips in its heading."""
    if name.replace("-", "_") in keys and not isinstance(parent.raw(name), dict):
        raise parent.fault(name, f"belongs in a table with a name; write [{parent.path}.NAME] above it")
    table = parent.table(name)
    for key in table:
        if key[:1].isdigit() and isinstance(table.raw(key), dict):
            raise table.fault(key, f"a name with a dot needs quotes: [{parent.path}.{quoted(f'{name}.{key}')}]")
    return table.only(keys, _HOMES)


def _check(checks: Table, name: str, defaults: Check) -> Check:
    table = _named(checks, name, _CHECK_KEYS)
    check = replace(
        _with_defaults_of(defaults, table),
        name=checks.convert(name, name, _check_name),
        paths=table.lines("paths", _path),
        timeout_s=table.duration("timeout") or _DEFAULT.timeout_s,
        required=table.flag("required", _DEFAULT.required),
    )
    if "paths" in table and all(path.startswith("!") for path in check.paths):
        raise table.fault("paths", "matches nothing; list what the check reads, or omit it for the whole tree")
    return _with_statuses(check, table) if "statuses" in table else _with_command(check, table)


def _repair(repairs: Table, name: str, checks: list[str]) -> Repair:
    table, name = _named(repairs, name, _REPAIR_KEYS), repairs.convert(name, name, _check_name)
    if taken := [check for check in checks if check.startswith(REPAIR)]:
        raise repairs.fault(name, f"the runs of repairs are named as the check {quoted(taken[0])} is; rename that")
    kinds, given = get_args(TroubleKind), table.lines("on", str.casefold)
    if not given or not {*given} <= {*kinds}:
        raise table.fault("on", 'say what it mends: "conflict", "overlap", "failed", or a list of those')
    command = Check(name=REPAIR + name, run="", timeout_s=table.duration("timeout") or _DEFAULT.timeout_s)
    usual = Repair(name=name, on=tuple(kind for kind in kinds if kind in given), command=_with_command(command, table))
    repair = replace(
        usual,
        paths=table.lines("paths", _path),
        checks=_distinct(table.lines("checks")),
        attempts=table.integer("attempts", 1, MAX_REPAIR_ATTEMPTS, usual.attempts),
        needs_review=table.flag("needs_review", usual.needs_review),
    )
    if ("paths" in table or "overlap" in given) and all(path.startswith("!") for path in repair.paths):
        raise table.fault("paths", 'must list the files that it is for, as in ["migrations/**"]')
    if not repair.needs_review and not repair.paths:
        raise table.fault("needs_review", "may be false only for a repair with paths; list what it may change")
    if "checks" in table and ("failed" not in given or not repair.checks):
        raise table.fault("checks", 'names those whose failure it mends; list some and add "failed" to on, or drop it')
    for check in (check for check in repair.checks if check not in checks):
        raise table.fault("checks", f"there is no check {quoted(check)}; {nearest(check, checks)}")
    return repair


def _with_statuses(check: Check, table: Table) -> Check:
    for key in (key for key in _COMMAND_KEYS if key in table):
        raise table.fault(key, "does not go with statuses, since the CI runs this check; drop one of the two")
    for key in (key for key in ("statuses", "reported_by") if key in table and not table.lines(key)):
        raise table.fault(key, "is empty; name at least one, or drop the key")
    return replace(
        check,
        statuses=_distinct(table.lines("statuses", as_it_looks)),
        reported_by=_distinct(table.lines("reported_by", lambda name: as_it_looks(name).casefold())),
        concurrency=table.integer("concurrency", 1, MAX_CONCURRENCY, _DEFAULT.concurrency),
        start_timeout_s=table.duration("start_timeout") or _DEFAULT.start_timeout_s,
    )


def _with_command(check: Check, table: Table) -> Check:
    for key in (key for key in _CI_KEYS if key in table):
        raise table.fault(key, "is for a check that the CI runs; give statuses in place of run, or drop it")
    if (run := table.command("run")) is None:
        raise table.fault("run", 'is missing; add a line such as run = "make test"')
    services = table.table("services", MAX_SERVICES)
    check = replace(
        check,
        run=run,
        image=table.line("image", _IMAGE),
        setup=table.command("setup"),
        secrets=_distinct(table.lines("secrets", VARIABLE)),
        caches=_distinct(table.lines("caches", _cache)),
        env=_env(table),
        network=table.flag("network", _DEFAULT.network),
        memory_bytes=table.size("memory"),
        cpus=table.number("cpus", 0.01, MAX_CPUS),
        history=table.flag("history", _DEFAULT.history),
        needs=_distinct(table.lines("needs", LABEL)),
        services=tuple(_service(services, service) for service in sorted(services)),
        user=_user(table),
        split=table.lines("split", _path),
        shards=table.flag("shards", _DEFAULT.shards) if "split" in table else _DEFAULT.shards,
        report=_distinct(table.lines("report", _report)),
        guard_tests=table.flag("guard_tests", _DEFAULT.guard_tests),
    )
    if check.guard_tests and not check.report:
        raise table.fault("guard_tests", 'needs report; name the JUnit XML that the check writes, as in "report.xml"')
    if check.memory_bytes is not None and check.memory_bytes < _LEAST_MEMORY_BYTES:
        raise table.fault("memory", 'is too little to start a check; give a unit, as in "512M" or "2G"')
    if "split" in table and all(path.startswith("!") for path in check.split):
        raise table.fault("split", 'matches nothing; list the files that can run apart, as in "tests/**/test_*.py"')
    if table.flag("shards", False) and not check.split:
        raise table.fault("shards", 'needs split; list the files that can run apart, as in "tests/**/test_*.py"')
    if check.services and not check.image:
        raise table.fault("services", "only a check in a container can reach them; give the check an image")
    if check.user and not check.image:
        raise table.fault("user", "only a check in a container can choose one; give the check an image")
    return check


def _user(table: Table) -> str | None:
    if isinstance(table.raw("user"), int):
        return str(table.integer("user", 0, 2**31 - 1, 0))
    return table.line("user", _USER)


def _check_name(name: str) -> str:
    """Any words, such as `test:unit` or `lint (3.11)`, short of what would pass for a flag or a path."""
    if re.match(r"\w", name) and name.isprintable() and name == one_line(name, MAX_IDENTIFIER_CHARS):
        return name
    rule = f"begin with a letter or digit, and use single spaces and at most {MAX_IDENTIFIER_CHARS} characters"
    raise ValueError(f"{quoted(name)} will not do: {rule}")


def _service(services: Table, name: str) -> Service:
    table = _named(services, name, _SERVICE_KEYS)
    if (image := table.line("image", _IMAGE)) is None:
        raise table.fault("image", 'is missing; add a line such as image = "postgres:16"')
    return Service(
        name=services.convert(name, name, _SERVICE),
        image=image,
        command=table.command("command"),
        ready=table.command("ready"),
        env=_env(table),
    )


def _env(owner: Table) -> Pairs:
    """A table of variables, or a list of `NAME=value`."""
    if isinstance(owner.raw("env"), list | str):
        entries = [line.partition("=") for line in owner.lines("env")]
        if not all(equals for _, equals, _ in entries):
            raise owner.fault("env", 'each entry needs a value, as in "NAME=value"')
        table = Table({name.strip(): value for name, _, value in entries}, owner.name_of("env"))
    else:
        table = owner.table("env")
    pairs = []
    for name in sorted(table):
        value = table.raw(name)
        # A fraction is refused, since TOML reads 3.10 as 3.1.
        plain = isinstance(value, int) and value.bit_length() <= 64
        text = str(value).lower() if plain else table.verbatim(name)
        pairs.append((table.convert(name, name, VARIABLE), text or ""))
    return tuple(pairs)


def _path(pattern: str) -> str:
    """A pattern as in `.gitignore`, where `./x` would match nothing and `/x` is what was meant."""
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if body in (".", "./", "/"):
        return sign + "**"
    # Among patterns that do match, one that silently does not would let its files land unchecked.
    if advice := foreign_patterns.advice_for(as_it_looks(pattern)):
        raise ValueError(f"{quoted(pattern)}: {advice}")
    if ".." in body.split("/"):
        raise ValueError(f'{quoted(pattern)} is not a pattern inside the repository; write one like "src/**"')
    try:
        patterns.validate(pattern)
    except ValueError as error:
        raise ValueError(f'{quoted(pattern)} is not a pattern like "src/**": {error}') from None
    return sign + (body[1:] if body.startswith("./") else body)


def _report(pattern: str) -> str:
    if pattern.startswith(("/", "~", "!")) or not pattern.strip("./"):
        raise ValueError(f'{quoted(pattern)} is not a file in the checkout; write one like "reports/*.xml"')
    return _path(pattern).removeprefix("/")


def _cache(path: str) -> str:
    parts = [part for part in re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", path).split("/") if part not in ("", ".")]
    if parts in ([], ["~"]) or ".." in parts:
        raise ValueError(f'{quoted(path)} cannot be a cache; name one directory, such as "~/.cache/pip"')
    return ("/" if path.startswith("/") else "") + "/".join(parts)


def _glob(text: str) -> str:
    if foreign_patterns.has_alternatives(text):
        raise ValueError(f"{quoted(text)}: braces and groups are not expanded; give each name, or use * or ?")
    return _GLOB(as_it_looks(text).removeprefix("refs/heads/"))


def _public_key(line: str) -> str:
    """`ssh-ed25519 BASE64`, from a line of a `.pub` file or of git's allowed signers."""
    match = re.search(r"(?:^|\s)ssh-ed25519\s+([A-Za-z0-9+/]{68})(?:\s|$)", line)
    if match and base64.b64decode(match[1]).startswith(_ED25519_PREFIX):
        return f"ssh-ed25519 {match[1]}"
    raise ValueError(
        'each entry must be an Ed25519 public key, "ssh-ed25519 AAAA...": '
        "run `ssh-keygen -t ed25519` and paste the line in the .pub file"
    )


def _distinct(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
