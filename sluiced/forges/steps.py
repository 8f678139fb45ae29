"""What must be done on each kind of forge before sluice can land there. `init` prints it, and `doctor` checks it."""

_LABEL = "Create the label queue."
_REQUIRE_STATUS = "Optionally, require the status sluice, which shuts the merge button."

GITEA = (
    "Make an account for sluice, and add it as a collaborator who may write.\n"
    "If the organisation has a team of readers, make it an administrator of the repository.",
    "As that account, make a token with write:repository, write:issue, read:user and read:organization.",
    _LABEL,
    "Protect the branch. Put only that account on the push allowlist, and add it to any merge allowlist.\n"
    "Keep your required approvals and statuses.",
    'Under Settings, Pull Requests, tick "Manually merged", or landed pull requests show as closed.',
    _REQUIRE_STATUS,
)

GITHUB = (
    "Make a GitHub App and install it on the repository, or give an account for sluice the Write role.\n"
    "Use an App if other apps report check runs, which a fine-grained token cannot read.",
    "Give the App or the token write on contents, pull requests, statuses, workflows and actions,\n"
    "and read on checks, administration and members.\n"
    'For an App, the config below has app_id = 12345, private_key = { file = "app.pem" } in place of token.',
    _LABEL,
    'Protect the branch with a ruleset, and put the App or account on its bypass list as "Always allow".\n'
    "Move required checks there from any classic protection, where no bypass covers them.",
    'Turn "Require merge queue" off. With "Require linear history", set merge = "squash" or "rebase" in the policy.',
    _REQUIRE_STATUS,
)

GITLAB = (
    "Make an account for sluice, with the Developer role, or Maintainer so that it can read every rule.",
    "As that account, make a token with the scope api.",
    _LABEL,
    'Protect the branch, and put only that account in "Allowed to push and merge". Keep your approval rules.',
    "Under Settings, Merge requests, turn merge trains off.",
    'Optionally, add an external status check named sluice and tick "Status checks must succeed",\n'
    "which shuts the merge button. That needs GitLab Ultimate.",
)
