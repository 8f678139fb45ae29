"""The two promises of `docs/changelog.md`, as tests. A failure here is mended in the code, not in the data."""
