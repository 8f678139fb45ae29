"""The story of pull requests on a real Gitea, with peers being killed: `make pull-requests`."""
