"""The two things that only GitLab's GraphQL tells. A server that will not answer leaves them unknown."""

from datetime import datetime

from msgspec import Struct

from sluiced.forges.api import Api
from sluiced.forges.protocol import ForgeError, Outage

MAX_NOTE_PAGES = 20

_QUERY = "query($path: ID!, $iid: String!%s) { project(fullPath: $path) { mergeRequest(iid: $iid) { %s } } }"
_CHECKS = _QUERY % ("", "diffHeadSha mergeabilityChecks { identifier status }")
_NOTES = _QUERY % (
    ", $after: String",
    "notes(first: 100, after: $after) "
    "{ nodes { id body createdAt lastEditedAt lastEditedBy { id } } pageInfo { hasNextPage endCursor } }",
)


class _Check(Struct):
    identifier: str
    status: str


class _Note(Struct, rename="camel"):
    id: str
    body: str
    created_at: datetime
    last_edited_at: datetime | None  # Where there was no edit, it may be the time of any other change.
    last_edited_by: dict[str, object] | None


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class _Notes(Struct, rename="camel"):
    nodes: list[_Note | None]
    page_info: _PageInfo | None = None


class _MergeRequest(Struct, rename="camel"):
    diff_head_sha: str | None = None
    mergeability_checks: list[_Check] | None = None
    notes: _Notes | None = None


class _Project(Struct, rename="camel"):
    merge_request: _MergeRequest


class _Data(Struct):
    project: _Project


class _Reply(Struct):
    data: _Data
    errors: list[object] | None = None


class GraphQl:
    def __init__(self, api: Api, url: str, project: str) -> None:
        self._api, self._url, self._project = api, url, project

    def merge_checks(self, number: int, head: str) -> dict[str, str]:
        """How each of GitLab's conditions for merging stands, by the names that `detailed_merge_status` uses."""
        found = self._ask(_CHECKS, number)
        checks = found.mergeability_checks if found.diff_head_sha == head else None
        return {check.identifier.lower(): check.status.lower() for check in checks or ()}

    def unedited_notes(self, number: int) -> dict[str, str]:
        """The text of each, by its id."""
        found, after = dict[str, str](), None
        for _ in range(MAX_NOTE_PAGES):
            if not (notes := self._ask(_NOTES, number, after=after).notes):
                break
            for note in filter(None, notes.nodes):
                if note.last_edited_by is None or note.last_edited_at in (None, note.created_at):
                    found[note.id.rpartition("/")[2]] = note.body
            if not (notes.page_info and notes.page_info.has_next_page):
                break
            after = notes.page_info.end_cursor
        return found

    def _ask(self, query: str, number: int, **more: str | None) -> _MergeRequest:
        variables = {"path": self._project, "iid": str(number), **more}
        try:
            reply = self._api.call("POST", self._url, {"query": query, "variables": variables}).read(_Reply)
        except Outage:
            raise
        except ForgeError:
            return _MergeRequest()
        return _MergeRequest() if reply.errors else reply.data.project.merge_request
