"""What the page draws, from the core's own stories."""

from sluice_core.report.stats import stats
from sluice_core.report.trials import trial_reports
from tests.support.story import Queue, ids


def trials(queue):
    return {tuple(report["members"]): report for report in trial_reports(queue.records, lambda run: {"host": run.host})}


def test_the_suspects_shrink_as_probes_end():
    queue = Queue(hosts=1, slots=1)
    sent = [queue.submit(name, bad=name == "a") for name in "abcd"]
    queue.rounds()
    (running,) = trials(queue).values()
    assert (running["state"], running["suspects"], running["case"], len(running["runs"])) == ("open", [], None, 1)

    queue.finish(*sent)
    red = trials(queue)[tuple(ids(*sent))]
    (probed,) = queue.testing
    assert (red["state"], red["suspects"], red["case"]) == ("red", list(ids(*sent)), red["id"])
    assert red["checks"][0]["run"] and not red["runs"]
    assert trials(queue)[probed]["case"] == red["id"]

    queue.finish(*sent[: len(probed)])
    assert {id for trial in trials(queue).values() for id in trial["suspects"]} == set(probed) < set(ids(*sent))


def test_the_chart_has_a_point_for_each_landed_submission_oldest_first():
    queue = Queue()
    first, _ = queue.submit("a"), queue.submit("b", bad=True)
    queue.settle()
    second = queue.submit("c")
    queue.settle()
    assert [point["id"] for point in stats(queue.records)["landings"]] == [first.id, second.id]
