"""The kinds of file for which `merge=union` is proposed."""

import pytest

from sluice_core.report.advice import union_hint

WITH_SYNTAX = ["Cargo.lock", "package-lock.json", "pnpm-lock.yaml", "go.sum", "requirements.txt", "pyproject.toml"]
WITH_SYNTAX += ["CHANGELOG.json", "debian/changelog", "CMakeLists.txt", "src/history.py", "bin/news", "Makefile"]


@pytest.mark.parametrize("path", ["CHANGELOG.md", "docs/notes.rst", "NEWS", "changes.txt", "AUTHORS", "a/.gitignore"])
def test_union_is_proposed_for_prose_and_plain_lists(path):
    assert "merge=union" in union_hint(path)


@pytest.mark.parametrize("path", WITH_SYNTAX)
def test_union_is_not_proposed_for_a_file_that_has_a_syntax(path):
    assert union_hint(path) is None
