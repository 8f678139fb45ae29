"""With the policy that `init` writes, a real daemon gives each change the verdict of the project's plain command."""
