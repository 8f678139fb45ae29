"""The recipes of docs/repairs.md, from the guide's own text and with the real tools. `make wave` runs the campaign."""
