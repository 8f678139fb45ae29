"""A lock file's recipe keeps the versions that both sides chose, or fails."""

import re
import shutil
from typing import NamedTuple

import pytest

from tests.campaigns.recipes import indexes
from tests.campaigns.recipes.sides import Sides

pytestmark = pytest.mark.long


class Tool(NamedTuple):
    lock: str
    add: str  # To the manifest.
    pin: str  # In the lock file alone.
    check: str


UV = Tool("uv.lock", "uv add --frozen {name}", "uv lock -P {name}=={version}", "uv lock --check")
CARGO = Tool(
    "Cargo.lock",
    """echo '{name} = "1"' >> Cargo.toml; cargo update --workspace""",
    "cargo update -p {name} --precise {version}",
    "cargo update --workspace --locked",
)
GO = Tool(
    "go.mod",
    """printf 'package shop\\nimport _ "example.com/{name}"\\n' > {name}.go""",
    "go get example.com/{name}@v{version}; go mod tidy",
    "go mod tidy; git diff --exit-code",
)


class Project:
    """It begins with alpha and beta at 1.1.0, which is neither their first version nor their last."""

    def __init__(self, world, program):
        index, recipes, variables = world.root / "index", ["additions", "lock"], {}
        if program == "uv":
            manifest = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
            self._tool, files = UV, {"pyproject.toml": manifest + indexes.for_uv(index)}
        elif program == "cargo":
            manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
            files = {"Cargo.toml": manifest, "src/lib.rs": "", ".cargo/config.toml": indexes.for_cargo(index)}
            self._tool = CARGO
        else:
            self._tool, files = GO, {"go.mod": "module example.com/shop\n\ngo 1.19\n"}
            recipes, variables = ["go"], indexes.for_go(index)
        first = self.add("alpha", "1.1.0") + self.add("beta", "1.1.0")
        self.sides = Sides(world, recipes, files, first, self._tool.check, variables)

    def add(self, name, version):
        return f"{self._tool.add.format(name=name)}\n{self.pin(name, version)}"

    def pin(self, name, version):
        return self._tool.pin.format(name=name, version=version) + "\n"

    def versions(self):
        found = re.findall(r'(\w+)(?: v|"\nversion = ")(\d+\.\d+\.\d+)', self.sides.read(self._tool.lock))
        return [f"{name} {version}" for name, version in found if name in indexes.PACKAGES]


@pytest.fixture(params=["uv", "cargo", "go"])
def project(world, request):
    if request.param != "uv" and not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return Project(world, request.param)


def test_new_dependencies_and_moved_versions_of_both_sides_land(project):
    ours = project.add("delta", "1.0.0") + project.pin("alpha", "1.2.0")
    theirs = project.add("gamma", "1.1.0") + project.pin("beta", "1.2.0")
    assert project.sides.change(ours, theirs).mend_in_the_queue()
    assert project.versions() == ["alpha 1.2.0", "beta 1.2.0", "delta 1.0.0", "gamma 1.1.0"]


def test_two_versions_of_one_package_are_left_to_the_author(project):
    assert not project.sides.change(project.pin("alpha", "1.2.0"), project.pin("alpha", "1.0.0")).mend_by_hand()


def test_a_step_back_is_kept_or_the_recipe_fails(project):
    ours = project.add("delta", "1.0.0") + project.pin("alpha", "1.2.0")
    theirs = project.add("gamma", "1.0.0") + project.pin("beta", "1.0.0")
    is_mended = project.sides.change(ours, theirs).mend_by_hand()
    assert not is_mended or project.versions() == ["alpha 1.2.0", "beta 1.0.0", "delta 1.0.0", "gamma 1.0.0"]


def test_a_change_of_the_lock_alone_is_kept(world):
    project = Project(world, "uv")
    first_line = "sed -i '1i # {}' uv.lock"  # So that the two conflict.
    ours = project.pin("alpha", "1.2.0") + first_line.format("ours")
    theirs = project.pin("beta", "1.2.0") + first_line.format("theirs")
    assert project.sides.change(ours, theirs).mend_by_hand()
    assert project.versions() == ["alpha 1.2.0", "beta 1.2.0"] and "<<<" not in project.sides.read("uv.lock")


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
@pytest.mark.parametrize(
    ("ours", "is_mended"), [("go mod edit -dropretract v0.1.0", False), ("echo 'retract v0.3.0' >> go.mod", True)]
)
def test_a_line_that_a_side_took_out_of_go_mod_does_not_come_back(world, ours, is_mended):
    files = {"go.mod": "module example.com/shop\n\ngo 1.19\n\nretract v0.1.0\n", "go.sum": ""}
    sides = Sides(world, ["go"], files, variables=indexes.for_go(world.root / "index"))
    assert sides.change(ours, "echo 'retract v0.2.0' >> go.mod").mend_by_hand() == is_mended
