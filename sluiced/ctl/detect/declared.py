"""The commands that a project names itself, in its descriptor or its Makefile."""

from sluiced.ctl.detect import makefile
from sluiced.ctl.detect.project import Project, Proposal
from sluiced.system.limits import MAX_DESCRIPTOR_BYTES
from sluiced.terminal import output


def in_makefile(project: Project, *wanted: str) -> list[Proposal]:
    """The first of these targets that it has."""
    made = makefile.read(project)
    if not (target := next((target for target in wanted if target in made.targets), None)):
        return []
    is_hidden = made.may_skip(target) and (project.root / target).exists()
    return [Proposal("make", made.name, f"make -B {target}" if is_hidden else f"make {target}")]


def in_descriptor(project: Project) -> list[Proposal]:
    name = ".agents/config.yaml"
    path = project.root / name
    if not path.is_file() or not path.resolve().is_relative_to(project.root.resolve()):
        return []
    from sluiced.system import descriptor  # It imports PyYAML, which few projects need.

    try:
        with path.open("rb") as file:
            document = descriptor.parse(file.read(MAX_DESCRIPTOR_BYTES + 1))
    except descriptor.BadDescriptor as error:
        output.warn(f"{name} {error}, so no check is drawn from it")
        return []
    fields = {"tests": "test_command", "lint": "lint_command"}
    commands = {check: descriptor.text_at(document, "tooling", field) for check, field in fields.items()}
    return [Proposal(check, name, run) for check, run in commands.items() if run]
