"""A pattern in another tool's syntax is refused, wherever the policy takes patterns of files."""

import json

import pytest

from sluice_core.base.patterns import matches
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import read_policy

KEYS = ["checks.a.paths", "checks.a.split", "checks.a.report", "require_approval"]


def read(key, pattern):
    return read_policy(f"checks.a.run = 'true'\n{key} = {json.dumps(['README', pattern])}".encode(), "main")


@pytest.mark.parametrize("key", KEYS)
def test_every_key_refuses_one_and_names_it(key):
    assert f'{key}: "**/*.test.[jt]s?(x)": groups' in read(key, "**/*.test.[jt]s?(x)").reason


@pytest.mark.parametrize(
    ("words", "patterns"),
    [
        ("groups", ["*.+(js|ts)", "*.@(js)", "a*(b)", "src/!(gen)/**", "!(gen)/**", "!*.?(m)js", "*.(js|ts)", "a|b"]),
        ("braces", ["*.{js,ts}", "v{1..3}/**", "{a,{b,c}}/**", "{a{b},c}", "*.{js}", "*.js{,x}"]),
        ("regular expression", ["^src/", "!^src/", r"\.py$", r"src/.*\.py", "v[0-9]+/**", "src/.+"]),
        ("only between slashes", ["src/**.js", "src**/a.js", "**test/a.js"]),
        ("write **", ["./...", "pkg/..."]),
        ("one pattern", ["*.js,*.ts", "src/**, tests/**", "src/** tests/**", "*.js *.ts", "src/;lib/"]),
        ("filled in", [":(glob)src/**", ":!docs", "<rootDir>/src/**", "${SRC}/**", "$SRC/**", "$(SRC)/**", "~/a"]),
        ("empty or a dot", ["src//a.py", "src/./a.py"]),
        ("only files", ["tests/test_a.py::test_b"]),
        ("quotes", ["'src/**'"]),
    ],
)
def test_each_syntax_has_its_advice(words, patterns):
    for pattern in patterns:
        policy = read("checks.a.paths", pattern)
        assert isinstance(policy, BadPolicy) and words in policy.reason, pattern


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("app/(shop)/**", "app/(shop)/page.tsx"),
        ("**/(shop)/**", "app/(shop)/page.tsx"),
        (r"app/\[...slug\]/**", "app/[...slug]/page.tsx"),
        (r"*\(1).txt", "copy(1).txt"),
        ("*[(|]*", "a|b"),
        ("routes/$id.tsx", "routes/$id.tsx"),
        ("{{cookiecutter.name}}/**", "{{cookiecutter.name}}/a.py"),
        ("c++/**", "c++/a.cc"),
        ("**.js", "src/a.js"),
        ("src/.*", "src/.env"),
        ("./src/**", "src/a"),
        ("My Docs/*.md", "My Docs/a.md"),
        ("*/My Docs/*.md", "a/My Docs/a.md"),
    ],
)
def test_names_that_only_look_like_it_are_matched(pattern, path):
    assert matches(read("checks.a.paths", pattern).checks[0].paths, path)
