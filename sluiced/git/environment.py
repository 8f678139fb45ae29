"""The environment that git runs in: the user's own, less what is known to do harm.

Settings travel in it too. `ps` does not show them there, and git drops them for a remote on a path.
"""

import os
import re
from collections.abc import Sequence

Config = Sequence[tuple[str, str]]

_HARMFUL = re.compile(
    # These point git at another repository, or at part of one. A hook inherits several.
    r"GIT_(DIR|COMMON_DIR|WORK_TREE|IMPLICIT_WORK_TREE|PREFIX|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES"
    r"|QUARANTINE_PATH|NAMESPACE|SHALLOW_FILE|GRAFT_FILE|REPLACE_REF_BASE|REFERENCE_BACKEND|CONFIG|PROTOCOL|PUSH_.*"
    # These change what a command means.
    r"|\w+_PATHSPECS|ATTR_SOURCE|EXTERNAL_DIFF|DIFF_OPTS|LFS_SKIP_.*)"
)
_TRACING = re.compile(r"GIT_(TRACE.*|CURL_VERBOSE)")  # Unless it goes to a file, it is mixed into git's errors.
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


def environment(config: Config = (), *, isolated: bool = False) -> dict[str, str]:
    """An `isolated` git sees nothing of the user's or the system's, so it answers alike on every host."""
    env = {name: value for name, value in os.environ.items() if not _is_left_out(name, value, isolated)}
    env |= _NO_PROMPTS | {"LANGUAGE": "C", "GIT_NO_REPLACE_OBJECTS": "1"} | (_NO_SETTINGS if isolated else {})
    env.setdefault("SSH_ASKPASS_REQUIRE", "never")
    # This is where `git -c` keeps its settings. Later ones win, and all of them win over GIT_CONFIG_COUNT.
    given = [env.get("GIT_CONFIG_PARAMETERS", ""), *(f"{_quote(key)}={_quote(value)}" for key, value in config)]
    return env | {"GIT_CONFIG_PARAMETERS": " ".join(filter(None, given))}


def _is_left_out(name: str, value: str, isolated: bool) -> bool:
    if isolated:
        return name.startswith("GIT_") and name != "GIT_EXEC_PATH"
    return bool(_HARMFUL.fullmatch(name) or (_TRACING.fullmatch(name) and not value.startswith("/")))


def _quote(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"
