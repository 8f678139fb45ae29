"""What is taken from a repair on the host. The contract has the cases that differ by place."""

from tests.sluiced.places.repairs import repair, taken


def test_a_file_that_git_ignores_is_taken_if_it_is_staged(host):
    files = taken(host, repair(host, "git mv src/tool src/tool.bak; echo junk > src/other.bak"))
    assert {"src/tool", "src/tool.bak", "src/other.bak"} & files.keys() == {"src/tool.bak"}


def test_a_file_in_the_place_of_a_folder_does_not_remove_what_may_not_be_changed(host):
    ended = repair(host, "rm -r src/d; echo file > src/d", paths=("src/*", "!src/d/f"))
    assert ended.verdict == "failed" and "would remove src/d/f" in ended.reason


def test_one_secret_may_not_take_the_place_of_another(host):
    host.secrets = {"KEY": "hunter22", "WORD": "theirs"}
    ended = repair(host, 'echo "$KEY" > src/log', secrets=("KEY", "WORD"))
    assert ended.verdict == "failed" and "contains a secret" in ended.reason


def test_a_conflict_in_a_file_that_lfs_keeps_is_never_taken_for_mended(host):
    host.project.commit({".gitattributes": "src/old filter=lfs\n"})
    ended = repair(host, "git rm -q src/old; echo both > src/log")
    assert ended.verdict == "failed" and "conflict in Git LFS" in ended.reason


def test_an_edit_that_is_carried_to_a_file_which_may_not_be_changed_is_not_lost(host):
    ended = repair(host, "echo theirs >> README; git checkout --ours src/log")
    assert ended.verdict == "failed" and "gave up the change to src/log, and README" in ended.reason


def test_nor_is_one_that_is_ported_in_other_words(host):
    ended = repair(host, "echo ported > new; git add new; git checkout --ours src/log")
    assert ended.verdict == "failed" and "gave up the change to src/log, and new" in ended.reason


def test_one_side_may_be_chosen_beside_files_that_were_only_left_lying(host):
    script = "echo said > agent.log; cp src/log src/copy.bak; git checkout --ours src/log; echo mine > src/tool"
    assert taken(host, repair(host, script))["src/log"][1] == "ours"


def test_backups_and_notes_are_left_and_spoil_nothing(host):
    script = (
        "cp src/log seen; echo theirs > src/log.bak; printf 'I kept\\nnot\\ntheirs\\n' > notes; echo both > src/log"
    )
    assert {"seen", "src/log.bak", "notes"}.isdisjoint(taken(host, repair(host, script)))
