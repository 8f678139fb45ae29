"""The forges' APIs, each put in the core's terms. Nothing here decides anything."""
