"""What the command-line programs share: parsing, printing, and serving commands as MCP tools."""
