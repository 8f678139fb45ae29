"""The headings, list items and table rows of a Markdown file. Comments and fenced examples are left out."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt

from sluiced.system.files import decode

# Text stays as it is written, and a list that is indented too far is still a list.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["code", "inline", "lheading"])
_COMMENT = re.compile(r"<!--.{0,2000}?-->")


class Block(NamedTuple):
    kind: Literal["heading", "item", "header", "row"]
    texts: list[str]  # The cells of a table's header or row. Otherwise one text.
    level: int = 0  # Of a heading.


def blocks(data: bytes) -> Iterator[Block]:
    is_new_item, row = False, Block("row", [])
    for opening, token in pairwise(_PARSER.parse(decode(data))):
        text = _COMMENT.sub("", token.content.partition("\n")[0])
        if opening.type == "heading_open":
            yield Block("heading", [text], int(opening.tag[1]))
        elif opening.type == "paragraph_open" and is_new_item:
            yield Block("item", [text])
        elif opening.type == "tr_open":
            row = Block("header" if token.type == "th_open" else "row", [])
        elif opening.type in ("th_open", "td_open"):
            row.texts.append(text)
        elif token.type == "tr_close":
            yield row
        is_new_item = opening.type == "list_item_open"
