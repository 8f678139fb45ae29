"""Who may write a repository's code on Gitea. No call tells that of another account, so it is worked out.

- An administrator's token is told an account's overall mode. That leaves out a team's rights to each unit: one that
  writes code may have the mode `none`, and in older releases one that writes only issues has `write`.
- Any token is told who can be assigned: the writers, and those in a team that has a right to issues or pull requests.
- Only a team's own members, and the organisation's owners, are told who is in it.
"""

from sluiced.forges.api import Api, part
from sluiced.forges.gitea import replies
from sluiced.forges.protocol import Declined, unless
from sluiced.forges.pulls import BasePulls, once_a_round

_ADMINISTRATORS = ("admin", "owner")
_WRITERS = ("write", *_ADMINISTRATORS)


class Writers(BasePulls[replies.Repository, replies.Branch]):
    def __init__(self, api: Api) -> None:
        super().__init__(api, replies.Repository, replies.Branch, "branches")

    @once_a_round
    def is_writer(self, account: str) -> bool | None:
        if (mode := self._mode(account)) in _ADMINISTRATORS:
            return True
        if mode != "write" and account not in self._assignees():
            return False
        writing, reading = self._teams_that_explain(mode)
        in_writing = [self._is_in(team, account) for team in writing]
        if any(in_writing):
            return True
        if None not in in_writing and not (mode in (None, "write") and self._could_write_alone(account, reading)):
            return False
        return True if all(self._is_in(team, account) is False for team in reading) else None

    def _teams_in_doubt(self) -> tuple[list[str], list[str]]:
        """The teams of readers that the token cannot tell from writers, and the teams whose members would settle it."""
        readers, unread, is_admin = list[str](), list[str](), self._repository().permissions.admin
        for mode in ("read", "write") if is_admin else (None,):
            writing, reading = self._teams_that_explain(mode)
            hidden = [team for team in (reading if mode == "write" else writing) if self._members(team.id) is None]
            if hidden or not is_admin:
                readers += [team.name for team in reading if self._members(team.id) != set()]
                unread += [team.name for team in hidden if team.permission not in _ADMINISTRATORS]
        return list(dict.fromkeys(readers)), unread

    def _mode(self, account: str) -> str | None:
        """None if the token may not ask."""
        try:
            return self._api.field(f"collaborators/{part(account)}/permission", "permission", str)
        except Declined as declined:
            return None if declined.status == 403 else "none"

    def _teams_that_explain(self, mode: str | None) -> tuple[list[replies.Team], list[replies.Team]]:
        """Those that write code, and those that do not, through which an assignee may have come by this mode."""
        higher = () if mode is None else _ADMINISTRATORS if mode == "write" else _WRITERS
        teams = [team for team in self._teams() if team.permission not in higher]
        others = (team for team in teams if not _writes(team))
        reading = [team for team in others if (team.permission == "write" if mode == "write" else _is_assignable(team))]
        return list(filter(_writes, teams)), reading

    def _could_write_alone(self, account: str, reading: list[replies.Team]) -> bool:
        """As the owner or a collaborator. That needs no asking if no team of readers can be why it is an assignee."""
        if all(self._is_in(team, account) is False for team in reading):
            return True
        with unless(404):
            return bool(self._api.call("GET", f"collaborators/{part(account)}"))
        return False

    def _is_in(self, team: replies.Team, account: str) -> bool | None:
        members = self._members(team.id)
        return None if members is None else account in members

    @once_a_round
    def _assignees(self) -> set[str]:
        return {user.login for user in self._api.call("GET", "assignees").read_list(replies.User)}

    @once_a_round
    def _teams(self) -> list[replies.Team]:
        """Neither this list nor that of the assignees has pages. It has the teams of all repositories too."""
        with unless(405):  # The owner is a person.
            return self._api.call("GET", "teams").read_list(replies.Team)
        return []

    @once_a_round
    def _members(self, team: int) -> set[str] | None:
        with unless(403, 404):
            return {user.login for user in self._api.items(f"/teams/{team}/members", replies.User)}
        return None


def _writes(team: replies.Team) -> bool:
    mode = team.units_map.get("repo.code") if team.units_map else team.permission
    return team.permission in _ADMINISTRATORS or mode in _WRITERS


def _is_assignable(team: replies.Team) -> bool:
    if not (units := team.units_map) or any(mode in _WRITERS for mode in (team.permission, *units.values())):
        return True
    return any(units.get(unit, "none") != "none" for unit in ("repo.issues", "repo.pulls"))
