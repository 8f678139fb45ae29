"""`sluicectl`. Agents run it in loops, so a command imports pygit2, structlog or anyio only when it needs them."""
