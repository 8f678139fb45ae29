"""The checks that `init` proposes, from the files at the root of a project.

A proposal passes a tree only if the project's own test command does. So it installs with the project's tool and lock
file, runs that command on the whole suite, and takes its exit code as it is. A command that the project names comes
before the usual one of its language. Where it names none, any sign of tests that are left out gets a warning.
"""

import re
from collections.abc import Sequence

from sluiced.ctl.detect import compiled, declared, doubts, makefile, node, python, python_tools
from sluiced.ctl.detect.project import Install, Project, Proposal
from sluiced.terminal import output

_LANGUAGES = (python.with_tests, node.propose, compiled.rust, compiled.go)


def propose(project: Project) -> list[Proposal]:
    usual = [proposal for language in _LANGUAGES for proposal in language(project)]

    def installed(named: list[Proposal]) -> list[Proposal]:
        return [_with_install(project, proposal, usual) for proposal in named]

    described = installed(declared.in_descriptor(project))
    if any(proposal.name == "tests" for proposal in described):
        return described
    if not (made := installed(declared.in_makefile(project, "test", "tests"))):
        for doubt in doubts.about(project, [proposal.name for proposal in usual]):
            output.warn(doubt)
    tests = (
        made
        or usual
        or installed(declared.in_makefile(project, "check"))  # Beside a language's tests, it is mostly the linters.
        or python.without_tests(project)
    )
    return ([tests[0]._replace(name="tests")] if len(tests) == 1 else tests) + described


def _with_install(project: Project, named: Proposal, usual: Sequence[Proposal]) -> Proposal:
    """A command that the project names, with what each of its languages must have installed."""
    installs = {proposal.name: proposal.install for proposal in usual}
    source = makefile.read(project).text if named.name == "make" else project.text(named.found_in)
    tool, _, rest = named.run.partition(" ")
    if tool in python_tools.INSTALLERS and rest.startswith("run ") and project.first("pyproject.toml", "Pipfile"):
        installs["python"] = python_tools.INSTALLERS[tool](project)._replace(enter="")
    elif python_tools.tool_of(project) == "pip" and re.search(r"-m venv|virtualenv", source):
        installs.pop("python", None)  # It makes its own environment.
    install = _joined(list(installs.values())) if installs else Install(likely_image="gcc:14")
    return named._replace(run=install.enter + named.run, install=install)


def _joined(installs: Sequence[Install]) -> Install:
    return Install(
        setup=" && ".join(install.setup for install in installs),
        caches=tuple(cache for install in installs for cache in install.caches),
        likely_image=installs[0].likely_image,
        from_pip="".join(install.from_pip for install in installs),
        enter="".join(install.enter for install in installs),
    )
