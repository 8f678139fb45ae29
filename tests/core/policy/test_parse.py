import base64
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice_core.base.limits import MAX_POLICY_BYTES, MAX_REASON_CHARS
from sluice_core.base.text import printable
from sluice_core.base.units import MAX_DURATION_S, format_duration, parse_duration, parse_size
from sluice_core.policy.model import BadPolicy, Check, Policy, Service
from sluice_core.policy.parse import MAX_CHECKS, branch_matches, read_policy
from tests.support.project import PROJECT

KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()
CHECK = '[checks.tests]\nrun = "true"\n'
FULL = f'''merge = "squash"
retries = 2
batch = false
signers = ["{KEY} host-1"]
require_approval = [".sluice.toml"]

[checks.tests]
run = """
cd src
pytest -q
"""
image = "python:3.12"
paths = ["src/**", "!src/docs/**"]
timeout = "5m"
setup = "pip install -e ."
secrets = ["PIP_INDEX_URL"]
caches = ["~/.cache/pip"]
env = {{ TZ = "UTC", JOBS = 4, DEBUG = true }}
network = true
memory = "2G"
cpus = 1.5
retries = 0
history = true
required = false
needs = ["gpu"]

[checks.tests.services.db]
image = "postgres:16"
command = "postgres -F"
ready = "pg_isready"
env = ["POSTGRES_PASSWORD=a=b"]

[checks.lint]
run = "ruff check"

[branches.main]
submit_from = ["ready/*"]
'''


def read(text, branch="main"):
    return read_policy(text.encode(), branch)


def test_only_a_command_is_needed():
    assert read(CHECK) == Policy(checks=(Check(name="tests", run="true"),))


def test_every_key_is_read():
    db = Service(
        name="db",
        image="postgres:16",
        command="postgres -F",
        ready="pg_isready",
        env=(("POSTGRES_PASSWORD", "a=b"),),
    )
    tests = Check(
        name="tests",
        run="cd src\npytest -q\n",
        image="python:3.12",
        paths=("src/**", "!src/docs/**"),
        timeout_s=300,
        setup="pip install -e .",
        secrets=("PIP_INDEX_URL",),
        caches=("~/.cache/pip",),
        env=(("DEBUG", "true"), ("JOBS", "4"), ("TZ", "UTC")),
        network=True,
        memory_bytes=2 << 30,
        cpus=1.5,
        retries=0,
        history=True,
        required=False,
        needs=("gpu",),
        services=(db,),
    )
    assert read(FULL) == Policy(
        checks=(tests, Check(name="lint", run="ruff check", retries=2)),
        merge="squash",
        batch=False,
        submit_from=("ready/*",),
        signers=(KEY,),
        approvers=(KEY,),
        require_approval=(".sluice.toml",),
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("merge =", "\ufeffmerge ="),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "\r\r\n"),
        (" = ", "\xa0=\t"),
        ('"5m"', '"5 min"'),
        ('"5m"', "300"),
        ('"5m"', '" 4 Minutes 60s "'),
        ('"2G"', '"2gb"'),
        ('"2G"', '"2048 MiB"'),
        ('["gpu"]', '"gpu"'),
        ('"squash"', '"Squash "'),
        ("submit_from", "submit-from"),
        ("1.5", '"1.5"'),
        ('"ready/*"', '"refs/heads/ready/*"'),
        ("/pip", "/pip/"),
        ("~/.cache", "$HOME/.cache"),
        ('["POSTGRES_PASSWORD=a=b"]', '"POSTGRES_PASSWORD=a=b"'),
        (f"{KEY} host-1", f"agent@example.invalid {KEY}"),
    ],
)
def test_other_spellings_read_the_same(old, new):
    assert old in FULL
    assert read(FULL.replace(old, new)) == read(FULL)


def test_the_most_specific_override_wins_key_by_key():
    text = """
        checks = { a = { run = "a" }, b = { run = "b", retries = 5 } }
        [branches."team/x"]
        checks = "b"
        [branches."team/*"]
        merge = "rebase"
        checks = "a"
        [branches."*"]
        merge = "squash"
        retries = 3
    """
    found = {branch: read(text, branch) for branch in ("team/x", "team/y/z", "main")}
    assert {branch: (p.merge, {c.name: c.retries for c in p.checks}) for branch, p in found.items()} == {
        "team/x": ("rebase", {"b": 5}),
        "team/y/z": ("rebase", {"a": 3}),
        "main": ("squash", {"a": 3, "b": 5}),
    }


def test_globs_match_whole_names():
    assert branch_matches("ready/*", "ready/a/b") and branch_matches("Fix#1", "Fix#1")
    assert not any(branch_matches("ready/*", name) for name in ("ready", "already/a", "Ready/a"))
    assert not branch_matches("*a" * 50 + "b", "a" * 200)


def test_a_path_from_dot_is_anchored():
    assert read(CHECK + 'paths = ["./src", "!./src/x", "."]').checks[0].paths == ("/src", "!/src/x", "**")


BAD = {
    "": "no checks",
    'marge = "merge"\n' + CHECK: 'marge: unknown key; did you mean "merge"?',
    CHECK + "timout = 5": 'checks.tests.timout: unknown key; did you mean "timeout"?',
    CHECK + 'merge = "squash"': "belongs at the top",
    CHECK + "zzz = 1": "use one of: run, image",
    '[checks]\nrun = "x"': "[checks.NAME]",
    '[checks.tests]\nimage = "x"': "checks.tests.run: is missing",
    '[checks.tests]\nrun = " "': "is empty",
    '[checks.tests]\nrun = ["a", "b"]': "not a list",
    '[checks.tests]\nrun = "a\\u0000"': "NUL",
    '[checks."two\\nlines"]\nrun = "x"': "will not do",
    '[checks."--flag"]\nrun = "x"': "will not do",
    '[checks.".."]\nrun = "x"': "will not do",
    '[checks.py3.12]\nrun = "x"': '[checks."py3.12"]',
    'merge = "sqash"\n' + CHECK: 'did you mean "squash"?',
    "retries = true\n" + CHECK: "retries: must be a whole number",
    "retries = -1\n" + CHECK: "retries: must be from 0",
    'batch = "no"\n' + CHECK: "batch: must be true or false",
    'signers = "ssh-rsa AAAA"\n' + CHECK: "Ed25519",
    f'signers = "ssh-ed25519 {"A" * 68}"\n' + CHECK: "Ed25519",
    'require_approval = "x"\n' + CHECK: "nobody could approve",
    CHECK + "paths = []": "matches nothing",
    CHECK + 'paths = "../x"': "inside the repository",
    CHECK + 'paths = "[z-a]"': "not a pattern",
    CHECK + 'paths = ["package.json", "src/**/*.{js,ts}"]': "list each pattern",
    CHECK + "paths = ['Makefile', 'src\\lib']": "separate directories with /",
    CHECK + "paths = 'src\\'": "not a pattern",
    CHECK + 'paths = ["src", "!"]': "not a pattern",
    "```toml\n" + CHECK + "```": "remove the ```",
    CHECK + "timeout = 0": "longer than zero",
    CHECK + "timeout = inf": "not a duration",
    CHECK + "timeout = 30m": "put text in quotes",
    CHECK + "memory = 512": "give a unit",
    CHECK + "cpus = nan": "must be a number",
    CHECK + "env = { PYTHON = 3.10 }": "env.PYTHON: must be text",
    CHECK + 'caches = "/"': "cannot be a cache",
    CHECK + 'services.db.image = "x"': "give the check an image",
    CHECK + '[branches.other]\nchecks = "test"': 'did you mean "tests"?',
    CHECK + "[branches.other]\nchecks = []": "is empty",
    CHECK + "[branches.other]\nbatch = 1": "branches.other.batch",
    CHECK + "<<<<<<< HEAD\n": "merge conflict",
    "[checks.tests]\nrun = \u201ctrue\u201d": "straight quotes",
    "a = " + "[" * 100_000: "levels deep",
    "a" + ".a" * 100_000 + " = 1": "levels deep",
    'a = "' + '\\"' * 100_000: "not valid TOML",
    "retries = " + "9" * 5000: "too long",
    CHECK + "timeout = 0x" + "f" * 5000: "timeout",
    "#" * (MAX_POLICY_BYTES + 1): "larger than",
    "".join(f'checks.c{n}.run = "x"\n' for n in range(MAX_CHECKS + 1)): "more than",
}


@pytest.mark.parametrize("text", BAD, ids=list(BAD.values()))
def test_a_bad_policy_says_what_to_mend(text):
    reason = read(text).reason
    assert reason.startswith(".sluice.toml: ")
    assert BAD[text] in reason


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (None, "sluicectl init"),
        (CHECK.encode("utf-16"), "UTF-16"),
        (CHECK.encode("utf-16-be"), "UTF-16"),
        ((CHECK + "# café").encode("latin-1"), "line 3 is not UTF-8"),
    ],
)
def test_a_file_that_is_not_utf8_text(data, words):
    assert words in read_policy(data, "main").reason


def assert_sound(answer):
    if isinstance(answer, BadPolicy):
        assert printable(answer.reason) == answer.reason
        assert len(answer.reason) < MAX_REASON_CHARS
    else:
        assert answer.checks
        assert hash(answer) is not None


@given(
    st.integers(0, len(FULL)),
    st.integers(0, 30),
    st.binary(max_size=8) | st.text("\"'[]{}.=,\\\n#1a").map(str.encode),
)
def test_any_damage_gives_a_policy_or_a_reason(start, length, patch):
    data = FULL.encode()[:start] + patch + FULL.encode()[start + length :]
    here, elsewhere = read_policy(data, "main"), read_policy(data, "other")
    assert_sound(here)
    assert type(here) is type(elsewhere)


VALUES = st.recursive(
    st.text() | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False), st.lists
)


@given(st.sampled_from([line for line in FULL.splitlines() if " = " in line]), VALUES)
def test_any_value_gives_a_policy_or_a_reason(line, value):
    assert_sound(read(FULL.replace(line, f"{line.split()[0]} = {json.dumps(value, ensure_ascii=False)}")))


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("[.\"'#\xa0\n")).filter(str.strip))
def test_a_command_is_kept_exactly(command):
    assert read(f"checks.a.run = {json.dumps(command, ensure_ascii=False)}").checks[0].run == command


@pytest.mark.parametrize(("text", "seconds"), [("250ms", 0.25), ("30s", 30), ("1h30m", 5400), ("1.5h", 5400), ("0", 0)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5s", "5 months", "1h 30", "1,5m", "1.2.3s", "nan", "1e9", "9" * 400, "999w"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match=r"not a duration|too long"):
        parse_duration(text)


@given(st.floats(0.001, MAX_DURATION_S))
def test_a_duration_reads_back_nearly(seconds):
    assert seconds / 2 <= parse_duration(format_duration(seconds)) <= seconds + 0.001


def test_sizes():
    assert [parse_size(text) for text in ("1k", "1.5 MB", "7")] == [1024, 3 << 19, 7]
    with pytest.raises(ValueError, match="not a size"):
        parse_size("2 gigs")


def test_the_examples_in_the_manual_are_valid():
    page = (PROJECT / "docs/policy.md").read_text()
    answers = [read(example) for example in re.findall(r"```toml\n(.*?)```", page, re.DOTALL)]
    assert {type(answer) for answer in answers} == {Policy}
