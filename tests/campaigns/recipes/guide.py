"""The recipes, as the guide prints them."""

import re

from tests.support.project import PROJECT

_BLOCKS = re.findall(r"^```toml\n(.*?)^```", (PROJECT / "docs/repairs.md").read_text(), flags=re.M | re.S)
_TABLES = [table for block in _BLOCKS for table in block.strip().split("\n\n")]

RECIPES = {re.match(r"\[repairs\.(\w+)", table)[1]: f"{table}\n" for table in _TABLES}
