import pytest

from sluiced.fleet.context import Fleet
from sluiced.fleet.search.searching import search
from sluiced.system.errors import BadInput, Unreachable
from tests.support.scaffold import scaffold

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    """Of wider scope than `fleet`, so that the model is sought in the user's own cache."""
    meaning = pytest.importorskip("sluiced.fleet.search.meaning", exc_type=ImportError)
    try:
        meaning.load("")
    except Unreachable as error:
        pytest.skip(error.message)


def test_a_question_finds_a_note_that_shares_no_word_with_it(model, fleet, tmp_path):
    note = scaffold(tmp_path / "a", 1) / ".agents/memory/fact.md"
    note.write_text("\nNewsletters landed in junk folders until DKIM was set up.\n")
    view, question = Fleet([str(tmp_path / "a")]), "email marked as spam"
    assert str(note) not in [hit["path"] for hit in search(view, question)["hits"]]
    found = {hit["path"]: hit for hit in search(view, question, semantic=True, limit=3)["hits"]}
    assert (found[str(note)]["line"], found[str(note)]["via"]) == (2, "memory+embeddings")
    note.write_text("Store money as integer cents.\n")
    assert str(note) not in [hit["path"] for hit in search(view, question, semantic=True)["hits"]]


def test_a_folder_without_the_model_is_named(model, fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("SLUICE_FLEET_MODEL", str(tmp_path))
    with pytest.raises(BadInput, match=str(tmp_path)):
        search(Fleet([str(tmp_path)]), "anything", semantic=True)
