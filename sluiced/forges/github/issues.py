"""The part of GitHub's API for changing a pull request that Gitea has copied."""

from typing import assert_never

from sluice_core.model.forge import Close, Comment, DeleteComment, Reopen, Retarget
from sluiced.forges.api import Api


def do(api: Api, number: int, task: Comment | DeleteComment | Retarget | Close | Reopen) -> None:
    match task:
        case Comment(text, replaces) if replaces is not None:
            api.call("PATCH", f"issues/comments/{replaces}", {"body": text})
        case Comment(text):
            api.call("POST", f"issues/{number}/comments", {"body": text})
        case DeleteComment(id):
            api.call("DELETE", f"issues/comments/{id}")
        case Retarget(base):
            api.call("PATCH", f"pulls/{number}", {"base": base})
        case Close() | Reopen():
            api.call("PATCH", f"pulls/{number}", {"state": "closed" if isinstance(task, Close) else "open"})
        case _:
            assert_never(task)
