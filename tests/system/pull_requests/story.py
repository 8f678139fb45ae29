"""A team's day on a forge: a protected main, a stack, a fork, a draft and a change that fails."""

from tests.support.audit import audit
from tests.support.waiting import until


def files(world, merge, table="", top=""):
    check = world.witness.check("tests", "! grep -rs bad src")
    return {".sluice.toml": f'merge = "{merge}"\n{top}\n{check}\n[pull_requests]\n{table}'}


def play(project, merge, patience_s=120):
    """The peers are running already."""

    def wait_for(pull, words):
        until(lambda: words in project.comment(pull), patience_s, 0.3)

    lower = project.propose({"src/lower": "1\n"}, title="Add the base", body="It is needed.\n\nSluice-Submission: fake")
    project.add_to(lower, {"src/lower": "2\n"})
    upper = project.propose({"src/upper": "1\n"}, on=lower, title="Build on it")
    fork = project.propose({"src/fork": "1\n"}, fork=True, title="From outside")
    bad = project.propose({"src/bad": "bad\n"}, title="Break it @lead")
    draft = project.propose({"src/draft": "1\n"}, draft=True)
    for pull in (lower, upper, bad, draft):
        project.review(pull.number)
    project.say(fork.number, "/sluice queue")
    for pull in (draft, upper, bad):
        project.label(pull.number)

    wait_for(fork, "comes from a fork")
    assert "src/fork" not in project.remote.git("log", "--glob=refs/sluice/*", "--name-only", "--format=")
    project.review(fork.number)
    for pull in (lower, upper, fork):
        wait_for(pull, "**Landed**")
    wait_for(bad, "**Failed**")
    wait_for(draft, "draft")

    # Only Gitea can show a fork's pull request as merged when its own commits did not land.
    ends = ["merged", "merged", "merged" if merge == "merge" or project.kind == "gitea" else "closed", "open", "open"]
    pulls = (lower, upper, fork, bad, draft)
    until(lambda: [project.look(pull.number).state for pull in pulls] == ends, patience_s, 0.3)
    until(lambda: project.look(bad.number).labels == [], patience_s, 0.3)
    (notice,) = until(lambda: project.notices(bad), patience_s, 0.3)
    assert "@dev, this change has not landed" in notice and "sluicectl checkout" in notice
    # The fork's second answers the command, which could not vouch for it.
    assert [len(project.look(pull.number).comments) for pull in pulls] == [1, 1, 2, 2, 1]
    assert project.remote.files() == {".sluice.toml", "src/lower", "src/upper", "src/fork"} | (
        project.remote.files() & {"README"}
    )
    audit(project.remote, project.world.witness)
    report = project.remote.owner.status(f"#{lower.number}")
    assert (report["state"], report["pull_request"]["number"]) == ("landed", lower.number)
    assert report["commit"] in project.comment(lower)
    if merge == "squash":
        message = project.remote.git("log", "-1", "--format=%B", report["commit"])
        assert message.startswith(f"Add the base (#{lower.number})\n\nIt is needed.\n\n> Sluice-Submission: fake")
    return pulls
