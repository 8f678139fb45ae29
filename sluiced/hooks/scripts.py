"""The text of the hooks.

Each first runs the hook that was there before, with the same input, and keeps its exit status. Python starts
only if a ref matters, so sluice's pushes of its own refs cost a shell and cannot recurse. Names reach the
shell only as input or quoted. A hook that cannot run says so, and lets the push be.
"""

from shlex import join, quote

from sluiced.hooks.redirect import OWN
from sluiced.hooks.settings import Setup

MARK = "# Written by `sluicectl hooks install`; `sluicectl hooks remove` puts back what was here."
KEPT = "hooks.before-sluice"

_START = """\
#!/bin/sh
{mark}
common=$(dirname -- "$0")/..
{folder}
theirs=$folder/{name}
# pre-commit has moved this hook and calls it, so a copy of pre-commit's own must not run again.
if [ -n "$PRE_COMMIT_RUNNING_LEGACY" ] && grep -qsF https://pre-commit.com "$theirs"; then theirs=; fi
"""

_BESIDE = f"folder=$common/{KEPT}"
# A relative path stays relative: git takes it from where hooks run, which differs by worktree.
_ELSEWHERE = f"""\
folder=$(git --git-dir="$common" config --type=path --get core.hooksPath '!/{OWN}$')
case $?:$folder in 0:/*) ;; 0:*) folder=./$folder ;; 1:) folder=$common/hooks ;; *) exit 1 ;; esac"""

_FORWARD = """\
[ -f "$theirs" ] && [ -x "$theirs" ] || exit 0
exec "$theirs" "$@"
"""

_RUN_THEIRS = """\
input=$(cat; echo .)
input=${{input%.}}
status=0
if [ -f "$theirs" ] && [ -x "$theirs" ]; then
    printf %s "$input" | "$theirs" "$@"
    status=$?
fi
sluice() {{
    printf %s "$input" | {python} -E -P -m sluiced.hooks {name} "$common" "$PPID" "$@" >&2
}}
broken() {{
    printf 'sluice: %s: the hook is broken; mend it with %s\\n' "$1" {command} >&2
}}
"""

_MATTERS = """\
matters() {{
    printf %s "$input" | {{
        while read -r {fields}; do
            case $ref in {skipped}) continue ;; esac
            for glob in {globs}; do
                case $ref in refs/heads/$glob) exit 0 ;; esac
            done
        done
        exit 1
    }}
}}
"""

_ENDS = {
    "pre-receive": """\
[ $status = 0 ] && matters || exit $status
sluice
case $? in 0) ;; 6) exit 1 ;; *) broken "this push could not be checked, so it is refused"; exit 1 ;; esac
""",
    "post-receive": 'if matters; then sluice || broken "not queued"; fi\nexit $status\n',
    "pre-push": 'if [ $status = 0 ] && matters; then sluice "$@" || broken "not queued"; fi\nexit $status\n',
    "reference-transaction": 'sluice || broken "not queued"\nexit $status\n',
}

# Git runs this hook for every change of a ref, and only the push that left notes is of interest.
_UNLESS_NOTED = """\
if [ "$1" != committed ] || [ ! -d "$common/sluice/pushes/$PPID" ]; then
    [ -f "$theirs" ] && [ -x "$theirs" ] || exit 0
    exec "$theirs" "$@"
fi
"""


def names(setup: Setup) -> list[str]:
    """The hooks in which sluice has work."""
    if not setup.server:
        return ["pre-push", "reference-transaction"]
    return ["pre-receive", "post-receive"] if setup.protect else ["post-receive"]


def script(setup: Setup, name: str) -> str:
    """The text of a hook. One in which sluice has no work only hands on to the earlier one."""
    text = _START.format(mark=MARK, folder=_BESIDE if setup.hooks_path is None else _ELSEWHERE, name=name)
    if name not in names(setup):
        return text + _FORWARD
    run_theirs = _RUN_THEIRS.format(python=quote(setup.python), name=name, command=quote(setup.command))
    if name == "reference-transaction":
        return text + _UNLESS_NOTED + run_theirs + _ENDS[name]
    guards = name == "pre-receive"
    matters = _MATTERS.format(
        fields="_ _ ref" if setup.server else "_ _ ref _",
        skipped=f"{quote(setup.prefix)}/*" + ("" if guards else f" | {quote(f'refs/heads/{setup.to}')}"),
        globs=join(setup.protect if guards else setup.match),
    )
    return text + run_theirs + matters + _ENDS[name]
