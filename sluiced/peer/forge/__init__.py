"""A peer's dealings with the forge, within its round: listing, reading, and doing the core's tasks."""
