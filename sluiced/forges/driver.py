"""What sluice knows of a kind of forge before it connects. Commands load every driver, so they must stay light."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sluiced.forges.protocol import Forge
from sluiced.forges.workflows import Workflow


class ForgeConfig(Struct, frozen=True, kw_only=True):
    kind: str
    url: str  # Of the web site, with no slash at the end.
    repository: str  # Such as `team/shop`.
    token: str = ""
    app_id: str = ""
    private_key: str = ""
    webhook_secret: str = ""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.url}/{self.repository}>"


class ForgePace(NamedTuple):
    """How hard a forge's API is used."""

    write_gap_s: float
    minor_gap_s: float  # Between edits that only show progress.
    wake_gap_s: float  # Between listings that a webhook or a new submission asks for.
    routine_reads: int  # Pull requests that are read at each listing, to see if their gates have opened.
    standby_reads: int  # Pull requests that a peer other than the talker reads at each of its listings.


UNRATIONED = ForgePace(write_gap_s=0.0, minor_gap_s=0.0, wake_gap_s=0.2, routine_reads=10, standby_reads=50)
# Within the strictest limits known, GitHub's: 500 comments, edits and labels an hour, a second apart.
RATIONED = ForgePace(write_gap_s=1.0, minor_gap_s=30.0, wake_gap_s=3.0, routine_reads=4, standby_reads=3)


class Driver(NamedTuple):
    title: str
    kinds: tuple[str, ...]  # What a config may call it, its own name first.
    connect: Callable[[ForgeConfig], Forge]  # Only this imports the forge's client, which is slow to load.
    hosts: str  # A pattern for the names of hosts that are taken to be of this kind.
    services: tuple[str, ...]  # The domains on which it is offered as a service, the public site first.
    probe: str  # A route that answers in JSON without a token, if only to say that it wants one.
    webhook_headers: Mapping[str, str]  # Any one of these proves a webhook. Each has its `{signature}` or `{secret}`.
    ci_paths: tuple[str, ...]  # Where it looks for the CI's definition. It reads only the first that exists.
    read_workflows: Callable[[Path, str], list[Workflow]]  # Given the root of a worktree and that path.
    hosted_pace: ForgePace = RATIONED
    has_apps: bool = False
    has_subgroups: bool = False
