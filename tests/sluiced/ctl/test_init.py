"""What `init` writes for each kind of project. The campaign in `tests/campaigns/verdicts` runs it."""

import json
import re
import subprocess
import tomllib

import pytest
from click.testing import CliRunner

from sluice_core.base.patterns import matches
from sluice_core.policy.parse import read_policy
from sluiced.ctl.commands import init

PACKAGE = "[project]\nname = 'shop'\n"
GROUP = "[dependency-groups]\ndev = ['pytest']\n"
LOCK = '[[package]]\nname = "pytest"\n'
PYTHON = {"pyproject.toml": PACKAGE, "tests/test_a.py": "import shop\n", "shop.py": ""}
WORKSPACE = PYTHON | {"uv.lock": LOCK, "libs/tax/pyproject.toml": "[project]\nname = 'Tax_Rules'\n"}
MEMBERS = "[tool.uv.workspace]\nmembers = ['libs/*']\n"
CRATE = "[package]\nname = 'shop'\n"


def node(script="jest", **more):
    return {"package.json": json.dumps({"scripts": {"test": script}, **more})}


@pytest.fixture
def written(tmp_path, monkeypatch):
    def write(files, *flags):
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.chdir(tmp_path)
        result = CliRunner().invoke(init.command, flags, catch_exceptions=False)
        assert result.exit_code == 0
        write.said, write.warnings = result.stdout, result.stderr
        return (tmp_path / ".sluice.toml").read_text()

    return write


def check_in(text):
    [check] = read_policy(text.encode(), "main").checks
    return check


@pytest.mark.parametrize(
    ("files", "setup", "run"),
    [
        (PYTHON | {"pyproject.toml": PACKAGE + GROUP, "uv.lock": LOCK}, "uv sync --locked", "uv run --no-sync "),
        (PYTHON | {"uv.lock": ""}, "uv sync --locked && uv pip install pytest", "uv run --no-sync "),
        (
            PYTHON | {"pyproject.toml": PACKAGE + GROUP.replace("dev", "qa"), "uv.lock": LOCK},
            "uv sync --locked --group qa",
            "uv run",
        ),
        (WORKSPACE | {"pyproject.toml": PACKAGE + GROUP + MEMBERS}, "uv sync --locked --all-packages", "uv run"),
        (
            WORKSPACE | {"pyproject.toml": f"{PACKAGE}dependencies = ['tax-rules>=1']\n{GROUP}{MEMBERS}"},
            "uv sync --locked",
            "uv run",
        ),
        (PYTHON | {"pyproject.toml": PACKAGE + GROUP + MEMBERS}, "uv sync", "uv run"),
        (PYTHON | {"poetry.lock": LOCK}, "poetry install --no-interaction", "poetry run pytest"),
        (PYTHON | {"pdm.lock": LOCK}, "pdm install --check", "pdm run pytest"),
        (
            PYTHON | {"pyproject.toml": PACKAGE + "[tool.pdm.scripts]\ntest = 'pytest -x'", "pdm.lock": LOCK},
            "pdm install --check",
            "pdm run test",
        ),
        (PYTHON | {"Pipfile": "pytest = '*'", "Pipfile.lock": ""}, "pipenv install --dev --deploy", "pipenv run"),
        (PYTHON | {"pyproject.toml": PACKAGE + "[tool.pdm.version]\nsource = 'scm'"}, "pytest -e .", "&& pytest"),
        ({"Cargo.toml": CRATE, "Cargo.lock": ""}, "cargo fetch --locked", "cargo test --locked"),
        ({"Cargo.toml": CRATE}, "cargo fetch", "cargo test"),
        ({"Cargo.toml": CRATE + "[workspace]\nmembers = ['a']"}, "cargo fetch", "cargo test && cargo test --workspace"),
        ({"go.mod": "", "vendor/modules.txt": ""}, "./... >/dev/null", "go test -count=1 ./..."),
        (node() | {"package-lock.json": ""}, "npm ci", "npm test"),
        (node(packageManager="npm@10.0.0") | {"package-lock.json": "", "yarn.lock": ""}, "npm ci", "npm test"),
        (node(packageManager="pnpm@9.0.0"), "pnpm install", "pnpm test"),
        (node() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        (node() | {"yarn.lock": "# yarn lockfile v1\n"}, "yarn install --frozen-lockfile", "yarn test"),
        (node() | {"yarn.lock": "#\n\n__metadata:\n"}, "yarn install --immutable", "yarn test"),
        (node() | {"bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        (node() | {"package-lock.json": "", "Makefile": "test: lint\n"}, "npm ci", "make test"),
        (PYTHON | {"uv.lock": LOCK, "Makefile": "test:\n\tpytest -W error\n"}, "--locked", "activate && make test"),
    ],
)
def test_it_installs_with_the_projects_tool_and_runs_its_command(written, files, setup, run):
    check = check_in(written(files))
    assert check.setup.endswith(setup) and run in check.run


@pytest.mark.parametrize("files", [PYTHON, {"pyproject.toml": PACKAGE}, node(), node("vitest")])
def test_a_pass_takes_a_whole_run_that_found_tests(written, files):
    check = check_in(written(files))
    assert check.split and not check.is_sharded
    assert check.run.endswith('"$@"') and "passWithNoTests" not in check.run


@pytest.mark.parametrize(
    ("more", "is_needed"),
    [({}, True), ({"conftest.py": ""}, False), ({"tests/__init__.py": ""}, False), ({"tests/test_a.py": ""}, False)],
)
def test_the_root_is_put_on_pythons_path_only_where_the_tests_could_not_run_otherwise(written, more, is_needed):
    files = {"requirements.txt": "", "tests/test_a.py": "from shop import total\n", "shop.py": ""}
    assert ("python -m pytest" in check_in(written(files | more)).run) == is_needed


def test_the_projects_own_reporters_stay(written):
    files = node(devDependencies={"jest-junit": "*"}, jest={"reporters": ["./strict.js"]})
    assert "--reporters" not in check_in(written(files)).run


def test_an_image_gets_the_tool_that_it_lacks(written):
    check = check_in(written(PYTHON | {"poetry.lock": LOCK}, "--image", "python:3.12"))
    assert check.setup.startswith("command -v poetry || pip install poetry; ")


def test_the_commented_examples_do_not_shard_and_read_the_files_at_the_root(written):
    check = check_in(re.sub(r"(?m)^# (?=(paths|split|shards) = )", "", written({}, "--check", 'pytest "$@"')))
    assert check.split and not check.is_sharded
    assert all(matches(check.paths, path) for path in ("conftest.py", ".coveragerc", "src/a/b.py", "tests/test_a.py"))
    assert not matches(check.paths, "docs/index.md")


GO = {"go.mod": "module shop\n"}


@pytest.mark.parametrize(
    ("files", "has_target"),
    [
        ({"Makefile": "include mk/a.mk\n", "mk/a.mk": "-include Makefile ./mk/*.inc\n", "mk/b.inc": "test: a"}, True),
        ({"Makefile": "test: export A=b\ntest:\n\n# Why.\n\tA=c true\n"}, True),
        ({"Makefile": "lint \\\n  test: ; A=b true\n"}, True),
        ({"Makefile": "test: ## with A=b\nifdef CI\n\ttrue\nendif\n"}, True),
        ({"Makefile": "test: export GOFLAGS=-v\n"}, False),
        ({"Makefile": "test: A := b\nall:\n\ttrue\n"}, False),
        ({"Makefile": "test: # To do.\nall:\n\ttrue\n"}, False),
        ({"Makefile": "define RULE\ntest: a\nendef\n"}, False),
    ],
)
def test_make_is_used_where_it_has_a_rule_for_the_tests(written, files, has_target):
    assert (check_in(written(GO | files)).run == "make test") == has_target


@pytest.mark.parametrize("more", [{}, {"test/a": ""}, {"test": ""}])
@pytest.mark.parametrize("phony", ["", ".PHONY: all \\\n  test\n"])
def test_a_target_that_is_not_phony_is_still_run_and_is_named(written, tmp_path, phony, more):
    check = check_in(written({"Makefile": f"{phony}test:\n\ttouch ran\n"} | more))
    subprocess.run(["sh", "-ec", check.run], check=True)
    assert (tmp_path / "ran").exists()
    assert ("add `.PHONY: test` to Makefile" in written.warnings) == (not phony)


def test_a_given_command_stays_and_its_target_that_is_not_phony_is_named(written):
    check = check_in(written({"Makefile": "test:\n\ttrue\n", "test/a": ""}, "--check", "make -j2 test"))
    assert check.run == "make -j2 test" and ".PHONY: test" in written.warnings


@pytest.mark.parametrize(
    ("files", "split"),
    [
        ({"tests/test_a.py": ""}, ("test_*.py", "*_test.py")),
        ({"pyproject.toml": '[tool.pytest.ini_options]\npython_files = [\n"tests.py", "a_*"]'}, ("tests.py", "a_*")),
        ({"setup.cfg": "[tool:pytest]\npython_files =\n  a_*.py\n  qa/*.py\nb = c.py"}, ("a_*.py", "**/qa/*.py")),
    ],
)
def test_pytest_is_found_beside_another_language(written, files, split):
    checks = read_policy(written(GO | files).encode(), "main").checks
    assert {check.name: check.split for check in checks} == {"python": split, "go": ()}


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        ({"Makefile": "include $(RULES)/go.mk\n"}, "$(RULES)/go.mk"),
        ({"Makefile": "test-all:\n\ttrue\n"}, "test-all"),
        ({"tools/go.mod": ""}, "tools/go.mod"),
        ({"web/package.json": node()["package.json"]}, "web/package.json"),
        ({"api/pyproject.toml": "", "api/test_a.py": ""}, "api/pyproject.toml"),
        ({"pom.xml": ""}, "pom.xml"),
    ],
)
def test_a_suite_that_may_be_left_out_is_named(written, files, sign):
    assert check_in(written(GO | files)).run.startswith("go test")
    assert sign in written.warnings


def test_what_is_not_the_projects_own_gets_no_check_and_no_warning(written):
    files = {"vendor/a/go.mod": "", "testdata/test_a.py": "", "Makefile": "latest:\n\ttrue\n"}
    assert (check_in(written(GO | files)).run, written.warnings) == ("go test -count=1 ./...", "")


@pytest.mark.parametrize(
    ("more", "is_left_out"),
    [({"app/a.py": "", "worker/a.py": ""}, True), ({"tax.py": ""}, True), ({"tax.py": "", "src/a.py": ""}, False)],
)
def test_code_that_setuptools_would_refuse_to_find_is_not_installed(written, more, is_left_out):
    check = check_in(written(PYTHON | more))
    assert ("no-code.cfg" in check.setup, "python -m pytest" in check.run) == (is_left_out, is_left_out)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({}, []),
        ({"CHANGELOG.md": ""}, ["additions"]),
        ({"CHANGES.md": "", "db/migrations/000001_a.up.sql": ""}, ["additions", "migrations"]),
        ({"vendor/x/migrations/001_a.sql": ""}, []),
        ({"uv.lock": LOCK, "ruff.toml": ""}, ["additions", "lock", "format"]),
        ({"Cargo.lock": "", "go.sum": "", "migrations/001_start.sql": ""}, ["additions", "lock", "go", "migrations"]),
        ({"migrations/0001_initial.py": "", "migrations/20240101120000_start.sql": ""}, []),
    ],
)
def test_the_repairs_that_fit_are_proposed_and_work_once_uncommented(written, files, names):
    text = written(PYTHON | files)
    assert read_policy(text.encode(), "main").repairs == ()
    assert [repair.name for repair in read_policy(uncommented(text).encode(), "main").repairs] == names


def uncommented(text):
    policy, first, rest = text.partition("# [repairs.")
    return policy + re.sub(r"(?m)^# ", "", first + rest)


def test_a_proposed_repair_is_for_the_projects_own_folder_and_check(written):
    policy = tomllib.loads(uncommented(written(PYTHON | {"ruff.toml": "", "db/migrations/01_a.up.sql": ""})))
    migrations, checks = policy["repairs"]["migrations"], policy["checks"]
    assert migrations["paths"] == ["db/migrations/**"]
    assert all(one["run"].startswith("cd db/migrations") for one in (migrations, checks["numbers"]))
    assert policy["repairs"]["format"]["checks"] == ["lint"] and "ruff format --check" in checks["lint"]["run"]


@pytest.mark.parametrize(("files", "step"), [(GO, "gotestsum"), ({"Cargo.toml": CRATE}, "nextest"), (PYTHON, "")])
def test_it_says_how_to_guard_tests_that_it_cannot(written, files, step):
    assert check_in(written(files)).guard_tests == (not step)
    assert ("not guarded" in written.said, step in written.said) == (bool(step), True)
