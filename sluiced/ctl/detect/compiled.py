"""The checks for Rust and for Go."""

import tomllib

from sluiced.ctl.detect.project import Install, Project, Proposal


def rust(project: Project) -> list[Proposal]:
    if not project.first("Cargo.toml"):
        return []
    locked = " --locked" if project.first("Cargo.lock") else ""
    run = f"cargo test{locked}"
    workspace = project.table("Cargo.toml", tomllib.loads, "workspace")
    has_package = "package" in project.table("Cargo.toml", tomllib.loads)
    if has_package and workspace.get("members") and "default-members" not in workspace:
        # The first leaves the members out. The second alone would lend their features to the root's package.
        run = f"{run} && {run} --workspace"
    install = Install(f"cargo fetch{locked}", (), "rust:1")
    return [
        Proposal("rust", "Cargo.toml", run, install, reporter="cargo nextest run, with a junit path in its profile")
    ]


def go(project: Project) -> list[Proposal]:
    if not project.first("go.mod"):
        return []
    # `go list` fails on a stale go.mod or go.sum, which `go mod download` would mend.
    setup = "go list -deps -test ./... >/dev/null"
    if not project.first("vendor/modules.txt"):
        setup += " && go mod download"
    # Without -count, Go repeats an earlier candidate's pass, though a program that the test runs has changed.
    install, reporter = (
        Install(setup, ("~/.cache/go-build",), "golang:1"),
        "gotestsum --junitfile report.xml -- -count=1 ./...",
    )
    return [Proposal("go", "go.mod", "go test -count=1 ./...", install, reporter=reporter)]
