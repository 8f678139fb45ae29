"""One pull request as a step sees it."""

from collections.abc import Mapping

from msgspec import Struct

from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.forge import ForgeView, PullRequest, Seen
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls.events import Accounts


def rules_of(tip: Tip) -> PullRequestRules:
    """The policy's table, or else the defaults: a pull request that removes the table must still be shown as merged."""
    return tip.policy.pull_requests or PullRequestRules()


class Reading(Struct, frozen=True):
    """What was `seen` of a pull request, with all that it is judged by but the records."""

    context: StepContext
    tip: Tip
    forge: ForgeView
    seen: Seen

    @property
    def pull(self) -> PullRequest:
        return self.seen.pull

    @property
    def number(self) -> int:
        return self.seen.pull.number

    @property
    def rules(self) -> PullRequestRules:
        return rules_of(self.tip)

    @property
    def accounts(self) -> Accounts:
        return Accounts(self.context.cards)

    @property
    def listed(self) -> Mapping[int, PullRequest]:
        """The open pull requests that belong to this branch's queue."""
        return self.forge.listed or {}

    @property
    def under(self) -> tuple[int, ...] | None:
        """Those that it is stacked on, nearest first. None if that stack has come apart."""
        return self.forge.under.get(self.number)

    @property
    def lower(self) -> PullRequest | None:
        """The one that it is stacked on."""
        return self.listed.get(self.under[0]) if self.under else None

    @property
    def pushed(self) -> str | None:
        """Where git shows its branch. The forge may still show an older head."""
        return self.context.view.branches.get(self.pull.branch)
