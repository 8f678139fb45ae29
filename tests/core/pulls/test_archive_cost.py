"""What `Depends-On` costs does not grow with the archive."""

from msgspec.structs import replace

from sluice_core.model.archive import Archive, page_path
from sluice_core.model.codec import encode_page
from sluice_core.undo import undoing
from tests.core.pulls.forge import Forge


class Files(dict):
    """An archive's files, which counts the reads of its pages."""

    pages_read = 0

    def get(self, path, default=None):
        self.pages_read += "/pages/" in path
        return super().get(path, default)


def with_an_undo_and_dependents(waiting, pages):
    """One depends on what is being undone, and the others on one that has never landed."""
    forge = Forge("approvals = 1")
    landed = forge.open("a").review().label()
    forge.run()
    draft = forge.open("draft", draft=True)
    pulls = [forge.open(f"b{n}", body=f"Depends-On: #{draft.number if n else 1}").label() for n in range(waiting)]
    landed.say("/sluice undo")
    forge.run()
    old = replace(landed.submission, pull_request=None)
    files = Files(
        {
            page_path(page + 1): encode_page(replace(old, id=f"old{page}x{n}") for n in range(32))
            for page in range(pages)
        }
    )
    return replace(forge.records, archive=Archive(files, {})).with_history(pages=pages), files, pulls[0].submission.id


def test_finding_who_waits_for_an_undo_reads_no_page():
    records, files, dependent = with_an_undo_and_dependents(waiting=3, pages=2)
    assert undoing.held_back(records) == {dependent} and not files.pages_read
