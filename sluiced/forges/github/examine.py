"""What `doctor` says of a repository's settings on GitHub."""

from collections.abc import Iterator, Mapping

from sluiced.forges.api import Api, part
from sluiced.forges.github import nodes, replies
from sluiced.forges.github.rules import HARMLESS, JUDGES_COMMITS, UNREADABLE, Rules, has_classic
from sluiced.forges.protocol import Observation, takes_only_signed, unless

_NEEDED = {"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"}
_WANTED = {
    "statuses": "cannot set the status sluice",
    "workflows": "cannot land a change of .github/workflows",
    "actions": "cannot stop the workflows of a trial, and without actions: read cannot use them as a check",
}
_BYPASS = 'with the account or App on its bypass list as "Always allow"'


def of_the_token(
    api: Api, repository: replies.Repository, installation: replies.Installation | None, branch: str
) -> Iterator[Observation]:
    if repository.archived:
        yield Observation("fail", "the repository is archived", "unarchive it")
    if installation:
        yield from _of_the_app(installation.permissions)
        return
    if not (repository.permissions and repository.permissions.push):
        yield Observation("fail", "the token's account cannot write to the repository", "give it the Write role")
    scopes = api.call("GET", "").headers.get("x-oauth-scopes")  # Only a classic token has them.
    if scopes and "workflow" not in scopes.replace(",", " ").split():
        yield Observation("warn", f"the token {_WANTED['workflows']}", "give it the scope workflow")
    if not _may_read(api, f"commits/{part(branch)}/statuses"):
        yield Observation("fail", "the token cannot read commit statuses", "give it Commit statuses: read and write")
    if _may_read(api, f"commits/{part(branch)}/check-runs"):
        return
    hint = "use a GitHub App, since a fine-grained token cannot have Checks"
    if _may_read(api, "actions/runs", head_sha="0" * 40):
        yield Observation("warn", "the token cannot read check runs, so it sees the jobs of Actions and no other", hint)
    else:
        yield Observation("fail", "the token can read neither check runs nor Actions", f"{hint}; or give it Actions")


def of_the_branch(
    name: str, rules: Rules, rulesets: Mapping[int, replies.Ruleset | None], repository: replies.Repository
) -> Iterator[Observation]:
    yield from _of_the_rulesets(name, rules, rulesets)
    if has_classic(rules.branch, rules.active) or rules.classic_checks.contexts or rules.classic_checks.checks:
        yield from _of_the_classic(name, rules, is_admin=bool(repository.permissions and repository.permissions.admin))
    if rules.has("merge_queue"):
        hint = "turn it off, so that there is one queue"
        yield Observation("warn", f"GitHub's own merge queue is on for {name}", hint)
    classic = rules.classic.ref.ref_update_rule or nodes.ClassicRule()
    signed = (rule for rule in rules.active if rule.type == "required_signatures" and rule.ruleset_id in rules.binding)
    if classic.requires_signatures or any(signed):
        yield takes_only_signed(name)
    if classic.requires_linear_history or rules.has("required_linear_history"):
        yield Observation("warn", f"{name} takes no merge commits", 'set merge = "squash" or "rebase" in the policy')
    if rules.wants_owners and not rules.approvals:
        message = f"{name} needs code owners but no approvals, so GitHub may not say whether an owner has approved"
        yield Observation("warn", message, "require at least one approval")


def _of_the_rulesets(name: str, rules: Rules, rulesets: Mapping[int, replies.Ruleset | None]) -> Iterator[Observation]:
    if rules.has(UNREADABLE):
        yield Observation("fail", f"the token cannot read the rulesets of {name}", "give it Metadata: read")
        return
    gating = {rule.ruleset_id for rule in rules.active if rule.type not in HARMLESS | JUDGES_COMMITS}
    modes = [
        (one.name, one.current_user_can_bypass) if one else (str(id), "")
        for id, one in rulesets.items()
        if id in gating
    ]
    if stopping := ", ".join(title for title, mode in modes if mode not in ("always", "exempt", "")):
        hint = 'add the account or App to the bypass list of each, with "Always allow"'
        yield Observation("fail", f"these rulesets do not let the token push {name}: {stopping}", hint)
    elif unknown := ", ".join(title for title, mode in modes if not mode):
        message = f"GitHub does not say whether these rulesets let the token push {name}: {unknown}"
        yield Observation("warn", message, 'see that it is on the bypass list of each, with "Always allow"')
    elif not has_classic(rules.branch, rules.active):
        yield Observation("ok", f"no ruleset keeps the token from pushing {name}")
    if exempt := ", ".join(title for title, mode in modes if mode == "exempt"):
        message = f"the token is exempt from these rulesets, so GitHub's verdict may leave them out: {exempt}"
        yield Observation("warn", message, 'change its bypass to "Always allow"')


def _of_the_classic(name: str, rules: Rules, *, is_admin: bool) -> Iterator[Observation]:
    checks, own = rules.classic_checks, rules.classic.ref.ref_update_rule
    if (checks.contexts or checks.checks) and not (is_admin and checks.enforcement_level == "non_admins"):
        message = f"the classic protection of {name} requires status checks, so GitHub will refuse every landing"
        yield Observation("fail", message, f"move the required checks to a ruleset, {_BYPASS}")
    if own and not own.viewer_can_push:
        hint = 'add the account or App to "Restrict who can push to matching branches", and let it bypass pull requests'
        yield Observation("fail", f"the classic protection of {name} does not let the token push", hint)
    else:
        hint = f"let it bypass required pull requests, or move the protection to a ruleset, {_BYPASS}"
        yield Observation("warn", f"GitHub does not say whether the protection of {name} lets the token push", hint)
    if not all(one.login or one.slug for one in rules.pushers):
        message = f"the token cannot see all who may push {name}, so what they ask for is not queued"
        yield Observation("warn", message, "give it the organization's Members: read, or the scope read:org")
    if rules.is_hidden:
        message = (
            f"the token cannot read all of the classic protection of {name}, so an undo needs an approval,"
            " conversations may have to be resolved, and any writer may queue"
        )
        yield Observation("warn", message, "give it Administration: read, or move the protection to a ruleset")


def _of_the_app(permissions: Mapping[str, str]) -> Iterator[Observation]:
    lacking = [f"{name}: {level}" for name, level in _NEEDED.items() if permissions.get(name) not in (level, "write")]
    if lacking:
        yield Observation("fail", f"the App lacks {', '.join(lacking)}", "add that to its repository permissions")
    for name, loss in _WANTED.items():
        if permissions.get(name) != "write":
            yield Observation("warn", f"the App {loss}", f"give it {name}: write")


def _may_read(api: Api, path: str, **params: str) -> bool:
    with unless(403):
        api.call("GET", path, params={"per_page": 1, **params})
        return True
    return False
