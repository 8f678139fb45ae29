"""A file for each command. If an MCP tool shares its work, a function returns the report that `command` prints."""
