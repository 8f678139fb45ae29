"""How often each way of searching puts the labelled note first, and among the first five.

grep has no ranking, so its files count in the order of their paths. It is given the query as typed, and also the
query's words one by one, with the files that hold the most of them first.
"""

import os
import subprocess
from collections import Counter
from unittest import mock

from sluiced.fleet.context import Fleet
from sluiced.fleet.search import meaning, words
from sluiced.fleet.search.command import search
from tests.campaigns.bench.search.corpus import write_projects
from tests.campaigns.bench.search.labelled import NOTES, QUERIES


def quality(top):
    projects = list(write_projects(top, ([note] for note in NOTES)))
    files = [str(project / ".agents/memory/0.md") for project in projects]
    fleet = Fleet([str(top / "projects")])
    meaning.load(os.environ.get("SLUICE_FLEET_MODEL", ""))  # While the cache is still the user's, which has the model.

    def grep(text):
        return subprocess.run(["grep", "-ilF", "--", text, *files], capture_output=True, text=True).stdout.splitlines()

    def grep_words(query):
        found = Counter(file for word in words.terms(query) for file in grep(word.strip('"')))
        return [file for file, _ in found.most_common()]

    ways = {
        "grep -i, the query": grep,
        "grep -i, word by word": grep_words,
        "keyword": lambda query: [hit["path"] for hit in search(fleet, query)["hits"]],
        "fused": lambda query: [hit["path"] for hit in search(fleet, query, semantic=True)["hits"]],
    }
    yield f"quality, on {len(NOTES)} notes and {sum(map(len, QUERIES.values()))} model-labelled queries"
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(top / "cache")):
        for kind, queries in QUERIES.items():
            for name, way in ways.items():
                found = [(file, way(query)) for file, query in zip(files, queries, strict=True)]
                first, five = (sum(file in ranking[:depth] for file, ranking in found) for depth in (1, 5))
                yield f"  {kind:<10} {name:<22} first {first:>2}, in the first five {five:>2}, of {len(queries)}"
