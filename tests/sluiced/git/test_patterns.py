"""The patterns of `paths` and `require_approval`, against `git check-ignore`."""

import os
import subprocess

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from sluice_core.base import patterns

NAMES = ["a", "b", "ab", "aab", "A", "1", "1.sql", "é", "a b", "a\nb", "-", "]", "[", "*", "\\", "!", ":a", "^", ".a"]
PATHS = [
    *NAMES,
    *(f"{top}/{name}" for top in ("a", "1", "ab", "a/b", "a/a") for name in NAMES),
    *("b/a/b", "a/b/a/b", "a/1/b/1/a", "b/a/a/a/b/b"),
]
KINDS = ["alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit"]
CLASSES = [f"[:{kind}:]" for kind in KINDS]

members = st.sampled_from(["a", "b", "1", "a-b", "0-9", "+-1", "-", "]", "[", "[:", "\\]", "\\\\", "é", "^", *CLASSES])
sets = st.builds(
    "[{}{}]".format, st.sampled_from(["", "!", "^"]), st.lists(members, min_size=1, max_size=3).map("".join)
)
pieces = st.sampled_from(["a", "b", "1", ".sql", "*", "*", "?", "\\*", "\\[", "]", "é"]) | sets
names = st.sampled_from(["**", "***", "*", "a", "b"]) | st.lists(pieces, min_size=1, max_size=3).map("".join)
edges = st.sampled_from(["", "/"])
lines = st.builds("{}{}{}".format, edges, st.lists(names, min_size=1, max_size=4).map("/".join), edges)


@pytest.fixture(scope="module")
def ignored_by_git(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patterns")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=directory, env=env, check=True)

    def ask(*listed):
        (directory / ".gitignore").write_bytes("\n".join(listed).encode())
        command, paths = ["git", "check-ignore", "-z", "--stdin"], "".join(f"./{path}\0" for path in PATHS)
        ran = subprocess.run(command, cwd=directory, env=env, input=paths.encode(), capture_output=True)
        assert ran.returncode in (0, 1), ran.stderr
        return {path.removeprefix("./") for path in ran.stdout.decode().split("\0")[:-1]}

    return ask


def selected(*listed):
    return {path for path in PATHS if patterns.matches(listed, path)}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(lines)
@example("[[:digit:]]*.sql")
@example("a/**/b/**/a")
@example("a?b")
@example("a[!a]b")
def test_a_pattern_matches_what_git_ignores(ignored_by_git, line):
    assume(not line.endswith("/**/"))  # See the next test.
    # Some releases of git let the stars of `a**/b` cross directories, against its manual.
    assume(all("**" not in name or not name.strip("*") for name in line.split("/")))
    try:
        patterns.validate(line)
    except ValueError:
        assume(False)
    found = selected(line)
    assert found == ignored_by_git(line)
    assert all(patterns.may_reach((line,), path.split("/")[:-1]) for path in found)


def test_the_directories_under_one_stand_for_all_of_it():
    assert selected("a/**/") == selected("a/**")


@pytest.mark.parametrize("listed", [("/a*", "!/ab"), ("*.sql", "!a/"), ("!*.sql", "a/"), ("*.sql", "!1*", "/1.sql")])
def test_a_later_pattern_overrules_as_in_git(ignored_by_git, listed):
    assert selected(*listed) == ignored_by_git(*listed)


def test_a_file_can_be_taken_out_of_a_directory():
    assert selected("/a/", "!*.sql") == selected("/a/") - {"a/1.sql", "a/a/1.sql", "a/b/1.sql"}


@pytest.mark.parametrize("line", ["[[:number:]]", "a[b", "[b-a]", "#a", "a\\", "!"])
def test_what_git_would_pass_over_is_an_error(line):
    with pytest.raises(ValueError, match=r"\w"):
        patterns.validate(line)


@pytest.mark.parametrize(
    ("line", "start"),
    [("*a" * 120 + "*b", "a" * 250), ("**/a/" * 100 + "b", "a/" * 1000), ("*a*/" * 60 + "b", "aaaa/" * 60)],
    ids=["stars", "any depth", "stars in each name"],
)
def test_matching_ends(line, start):
    assert (patterns.matches((line,), start + "b"), patterns.matches((line,), start + "c")) == (True, False)
