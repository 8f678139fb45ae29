"""What `.gitmodules` and `.lfsconfig` say. Git itself reads them, so every spelling means what it does to git."""

import os
import re

Settings = list[tuple[str, str]]

_INDIRECT = re.compile(r"(include|includeif\..*)\.path|url\..*\.(push)?insteadof", re.DOTALL)


def listing_command(blob: str) -> tuple[str, ...]:
    return ("config", "--no-includes", "--blob", blob, "-z", "--list")


def parse(listing: bytes) -> Settings:
    return [line.partition("\n")[::2] for line in os.fsdecode(listing).split("\0")]


def urls(settings: Settings) -> frozenset[str]:
    """What could hide a URL counts as one: an include, or a rewrite."""
    plain = {value for key, value in settings if key.endswith("url") and value}
    return frozenset(plain | {f"{key} {value}" for key, value in settings if _INDIRECT.fullmatch(key)})


def submodules(settings: Settings) -> dict[str, str]:
    """The URL of each submodule that a recursive clone would check out, by its path."""
    last = dict(settings)
    sections = [key.removesuffix(".path") for key in last if key.endswith(".path")]
    return {
        last[f"{section}.path"].rstrip("/"): last.get(f"{section}.url", "")
        for section in sections
        if section.startswith("submodule.") and last.get(f"{section}.update") != "none"
    }
