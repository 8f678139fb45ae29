"""Gitea's way of paging. Its links to a next page cannot be relied on."""

from typing import TypeVar

from sluiced.forges.api import Api, Reply, part
from sluiced.forges.protocol import Declined, ForgeError

PAGE_SIZE = 50
MAX_LIST_READINGS = 3

T = TypeVar("T")


class GiteaApi(Api):
    def items(self, path: str, kind: type[T], under: str = "", **params: str | int) -> list[T]:
        for _ in range(MAX_LIST_READINGS):
            if (found := self._read_once(path, kind, under, params)) is not None:
                return found
        raise ForgeError(f"{path} keeps changing while it is read")

    def of_repository(self, name: str) -> "GiteaApi":
        parts = name.split("/")
        if len(parts) != 2 or not all(one.strip(".") for one in parts):
            raise Declined(f"{name} is not the name of a repository", 404)
        return self.beside(f"/repos/{'/'.join(map(part, parts))}")

    def _read_once(self, path: str, kind: type[T], under: str, params: dict[str, str | int]) -> list[T] | None:
        """None if the list shrank, which moves an item to a page that has been read.

        The count may include items that are hidden from the token, so a page before the last may be empty.
        """
        found, before = list[T](), 0
        for number, reply in enumerate(self.pages(path, limit=PAGE_SIZE, **params), 1):
            page, total = reply.read_list(kind, under), count(reply)
            if total is not None and total < before:
                return None
            found += page
            before = total or 0
            if (total is not None and len(found) >= total) or (not page and number * PAGE_SIZE >= before):
                break
        return found


def count(reply: Reply) -> int | None:
    total = reply.headers.get("x-total-count", "")
    return int(total) if total.isdecimal() else None
