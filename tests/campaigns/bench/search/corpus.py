"""Projects that hold the scaffolder's descriptor and the notes that they are given."""

import shutil

from tests.support.scaffold import edit, scaffold


def write_projects(top, notes_of_each):
    """Each project's notes are numbered in order; the even ones are in its memory, the odd in its vault."""
    descriptor = scaffold(top / "template", 1) / ".agents/config.yaml"
    for number, notes in enumerate(notes_of_each):
        project = top / f"projects/p{number:03}"
        homes = [project / ".agents/memory", project / ".agents/vault"]
        for home in homes:
            home.mkdir(parents=True)
        shutil.copy(descriptor, project / ".agents")
        edit(project, 'name: "template"', f'name: "{project.name}"')
        for index, note in enumerate(notes):
            (homes[index % 2] / f"{index}.md").write_text(note)
        yield project
