"""The manual keeps up with the product: its links lead somewhere, and it names all that programs may rely on."""

import re

import click
import pytest

from sluiced.ctl.main import COMMANDS, cli
from sluiced.daemon.main import main as daemon
from tests.release.surface import pinned
from tests.support.project import PROJECT

DOCS = PROJECT / "docs"
PAGES = [PROJECT / "README.md", *sorted(DOCS.glob("*.md"))]
MAX_MANUAL_WORDS = 32_000


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def flags(command):
    options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
    below = [flag for each in getattr(command, "commands", {}).values() for flag in flags(each)]
    return [flag for option in options for flag in option.opts] + below


def absent(names, text):
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert set(pages) - {PROJECT / link.partition("#")[0] for link in links(readme)} == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_flags_are_in_the_reference(name):
    reference = (DOCS / "commands.md").read_text()
    table = reference.partition("\n## ")[0]
    assert name in re.findall(r"`(\w+)", " ".join(re.findall(r"^\|[^|]*", table, flags=re.M)))
    if name == "hooks":
        reference += (DOCS / "hooks.md").read_text()
    assert absent(flags(cli.get_command(click.Context(cli), name)), reference) == []


def test_every_flag_of_the_daemon_is_in_its_tables():
    first_cells = " ".join(re.findall(r"^\|[^|]*", prose(DOCS / "daemon.md"), flags=re.M))
    assert absent(flags(daemon), first_cells) == []


def test_every_environment_variable_is_in_the_manual():
    source = "".join(path.read_text() for path in (PROJECT / "sluiced").rglob("*.py"))
    variables = sorted(set(re.findall(r'"(SLUICE_[A-Z_]+)"', source)))
    assert variables
    assert absent(variables, "".join(page.read_text() for page in PAGES)) == []


@pytest.mark.parametrize(
    ("surface", "page"), [("sluicectl", "commands.md"), ("http", "http.md"), ("sluice-fleet", "fleet.md")]
)
def test_every_pinned_field_is_in_the_reference(surface, page):
    fields = sorted({field for pin in pinned(surface) for field in re.findall(r"\.(\w+)", pin)})
    assert fields and absent(fields, (DOCS / "json.md").read_text() + (DOCS / page).read_text()) == []


def test_every_pinned_route_is_in_the_reference():
    paths = [pin.split()[0].removeprefix("/api/repos/{repo}") for pin in pinned("routes")]
    assert paths and absent(paths, (DOCS / "http.md").read_text()) == []


def test_the_pages_that_the_source_names_exist():
    sources = [path for folder in ("sluice_core", "sluiced") for path in (PROJECT / folder).rglob("*.py")]
    sources += [path for path in (PROJECT / "systemd").rglob("*") if path.is_file()]
    named = {name for path in sources for name in re.findall(r"docs/([\w-]+\.md)", path.read_text())}
    assert named and named - {page.name for page in PAGES} == set()


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < MAX_MANUAL_WORDS


@pytest.mark.parametrize(("page", "root"), [("architecture.md", "."), ("promises.md", "tests")])
def test_the_files_and_tests_that_a_page_names_exist(page, root):
    named = re.findall(
        r"`((?:sluice_core|sluiced|tests|core|system|campaigns)/[\w/]+\.py)(?:::(\w+))?`", prose(DOCS / page)
    )
    named = [(PROJECT / root / path, test) for path, test in named if "NAME" not in path]
    assert named and [path for path, test in named if not path.exists() or test not in path.read_text()] == []
