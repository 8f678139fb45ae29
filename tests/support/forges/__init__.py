"""Forges for tests: a real Gitea, and stand-ins for GitHub and GitLab on one model. People use each in the same way."""
