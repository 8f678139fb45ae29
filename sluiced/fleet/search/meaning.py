"""Ranking notes by what they mean, with all-MiniLM-L6-v2 under ONNX Runtime. It needs the extra `embeddings`.

A note is cut into passages, each embedded once and kept until the note changes. A note ranks by its nearest passage.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from sluice_core.base.text import one_line
from sluiced.fleet.search import words
from sluiced.fleet.search.file_groups import FileGroup
from sluiced.fleet.search.hit import Hit
from sluiced.fleet.search.words import MAX_SNIPPET_CHARS
from sluiced.system.errors import BadInput, Unreachable

MAX_PASSAGE_CHARS = 800
MAX_PASSAGES = 256  # Of one note.

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MODEL_TOKENS = 256
_LEAST_SIMILARITY = 0.2  # Unrelated sentences score about 0.1 with this model.


class Model:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        status = weights.stat()
        self.name = f"{weights.resolve().as_uri()} {status.st_size} {status.st_mtime_ns}"
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(str(weights), providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> Any:
        """A unit vector: the mean over the text's tokens."""
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(_MODEL_TOKENS))
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        inputs = {input.name: np.array([given[input.name]], np.int64) for input in self._session.get_inputs()}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).astype(np.float32)


@cache
def load(folder: str) -> Model:
    """The model in the folder, or with none the hub's."""
    if folder:
        home = Path(folder).expanduser()
        weights = home / "model.onnx" if (home / "model.onnx").exists() else home / "onnx/model.onnx"
        tokenizer = home / "tokenizer.json"
    else:
        weights, tokenizer = _from_hub("onnx/model.onnx"), _from_hub("tokenizer.json")
    try:
        return Model(weights, tokenizer)
    except Exception as error:  # Both libraries raise their own, with no common base.
        hint = "SLUICE_FLEET_MODEL names a folder with model.onnx and tokenizer.json"
        raise BadInput("model", f"cannot load the model: {error}", hint) from None


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(_REPOSITORY, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(_REPOSITORY, name))
    except Exception as error:  # Whichever HTTP client the hub's library has, its errors come through.
        hint = "set SLUICE_FLEET_MODEL to a folder that holds it, or search without --semantic"
        raise Unreachable("model", f"cannot download {_REPOSITORY}: {error}", hint) from None


def nearest(model: Model, db: sqlite3.Connection, groups: Mapping[int, FileGroup], query: str, limit: int) -> list[Hit]:
    notes = ",".join(str(number) for number, group in groups.items() if group.kind in ("memory", "vault"))
    _embed_new(db, model, notes)
    rows = db.execute(
        "SELECT shelf, path, entries.line + passages.line, snippet, vector FROM passages JOIN entries ON id = entry"
        f" WHERE model = ? AND shelf IN ({notes})",
        (model.name,),
    ).fetchall()
    if not rows:
        return []
    vectors = np.frombuffer(b"".join(row[-1] for row in rows), np.float32).reshape(len(rows), -1)
    similarity = vectors @ model.embed(query)
    hits: dict[tuple[int, bytes], Hit] = {}
    for index in np.argsort(-similarity, kind="stable"):
        if len(hits) == limit or similarity[index] < _LEAST_SIMILARITY:
            break
        number, path, line, snippet, _ = rows[index]
        group = groups[number]
        hits.setdefault((number, path), Hit(group.root, os.fsdecode(path), line, snippet, (group.kind, "embeddings")))
    return list(hits.values())


def _embed_new(db: sqlite3.Connection, model: Model, notes: str) -> None:
    new = db.execute(
        f"SELECT id FROM entries WHERE shelf IN ({notes})"
        " AND NOT EXISTS (SELECT 1 FROM passages WHERE entry = id AND model = ?)",
        (model.name,),
    ).fetchall()
    for done, (entry,) in enumerate(new):
        (body,) = db.execute("SELECT body FROM texts WHERE rowid = ?", (entry,)).fetchone()
        rows = [
            (entry, model.name, offset, one_line(text, MAX_SNIPPET_CHARS), model.embed(text).tobytes())
            for offset, text in _passages(words.plain(body).split("\n"))
        ]
        db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", rows)
        if done % 100 == 0:  # A first run is long, and one that is interrupted keeps its work.
            db.commit()


def _passages(lines: Sequence[str]) -> list[tuple[int, str]]:
    """Runs of lines that fit the model, each with the offset of its first."""
    passages: list[tuple[int, str]] = []
    for offset, piece in _pieces(lines):
        if passages and len(passages[-1][1]) + len(piece) < MAX_PASSAGE_CHARS:
            passages[-1] = (passages[-1][0], f"{passages[-1][1]}\n{piece}")
        elif len(passages) < MAX_PASSAGES:
            passages.append((offset, piece))
        else:
            break
    return passages


def _pieces(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    for offset, line in enumerate(lines):
        if line.strip("- \t\r"):
            for start in range(0, len(line), MAX_PASSAGE_CHARS):
                yield offset, line[start : start + MAX_PASSAGE_CHARS]
