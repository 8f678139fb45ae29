"""The page in Chromium, against real daemons."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.suite import LISTED, names
from tests.support.witness import shell_wait

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
TRIALS_IF_THE_TIP_WERE_RED = """async () => {
  const [repo] = (await import("./static/feed.js")).known.repos;
  const branch = { ...repo.branches[0], held: { kind: "red" } };
  return (await import("./static/trials.js")).trialsPanel({ repo, branch, readAt: repo.readAt }).textContent;
}"""

GAP_AFTER_A_NUMBER = """async () => {
  const each = { id: "k3x9", submitter: "dev", pull_request: { number: 11, url: "https://git.example.com/11" } };
  const line = document.body.appendChild((await import("./static/parts.js")).byline(each));
  const [number, id] = [...line.children].map((part) => part.getBoundingClientRect());
  return id.left - number.right;
}"""


def row(page, panel, id):
    return page.locator(f".{panel} li[data-key='{id}']")


def button(within, name):
    return within.get_by_role("button", name=re.compile(f"^{name}"))


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(30):
        if target.evaluate("each => each === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def test_an_operator_runs_the_queue_from_the_keyboard(world, serve, page):
    remote = world.remote(world.witness.policy(tests=world.witness.gate))
    page.goto(serve(remote)[1])
    dialog = page.get_by_role("dialog")

    def press(target):
        tab_to(page, target)
        page.keyboard.press("Enter")

    press(button(page, "Pause"))
    page.keyboard.type("release day\n")
    expect(page.locator(".banner")).to_contain_text(["release day"])
    expect(page.locator(".way-out")).to_have_text("Way out: sluicectl resume --to main")
    expect(button(page, "Resume")).to_be_focused()

    id = remote.owner.offer({"a": "a"})
    tab_to(page, withdraw := button(row(page, "queue", id), "Withdraw"))
    urgent = remote.owner.offer({"b": "b"}, "--priority", "5")
    expect(page.locator(".queue li").first).to_have_attribute("data-key", urgent)
    expect(withdraw).to_be_focused()

    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(withdraw).to_be_focused()
    assert remote.states()[id] != "withdrawn"
    page.keyboard.press("Enter")
    press(button(dialog, "Withdraw"))
    expect(row(page, "outcomes", id).locator(".badge")).to_have_text("withdrawn")

    press(button(row(page, "outcomes", id), "Retry"))
    expect(page.locator(".queue li")).to_have_count(2)
    press(button(page, "Resume"))
    world.witness.open_gate()
    expect(page.locator(".chart rect")).to_have_count(2)
    assert {"a", "b"} <= remote.files()


def test_a_pause_names_those_it_allows_and_a_number_stands_apart_from_the_id(world, serve, page):
    remote = world.remote(world.witness.policy(tests=world.witness.gate))
    remote.owner.ctl("pause", "--allow", id := remote.owner.offer({"a": "a"}))
    page.goto(serve(remote)[1])
    expect(page.locator(".banner")).to_contain_text([f"allowing {id}"])
    assert page.evaluate(GAP_AFTER_A_NUMBER) > 4
    world.witness.open_gate()


@pytest.mark.long
def test_undo_asks_first_and_cascades_only_after_naming_the_dependents(world, serve, page):
    remote = world.remote(world.witness.policy(tests="true"))
    first = remote.owner.offer({"a": "a"})
    second = remote.owner.offer({"b": "b"}, "--after", first)
    page.goto(serve(remote)[1])
    dialog = page.get_by_role("dialog")
    expect(page.locator(".chart rect")).to_have_count(2)

    button(row(page, "outcomes", first), "Undo").click()
    expect(cascade := dialog.get_by_role("checkbox")).to_have_count(0)
    button(dialog, "Undo").click()
    expect(dialog.get_by_role("alert")).to_contain_text(second)
    expect(cascade).to_be_focused()
    assert remote.states() == {first: "landed", second: "landed"}

    page.keyboard.press("Space")
    button(dialog, "Undo").click()
    for id in (first, second):
        expect(row(page, "outcomes", id).locator(".badge")).to_have_text("undone")
    assert not remote.files() & {"a", "b"}


def test_a_failure_is_drawn_as_it_is_narrowed_and_its_text_stays_text(world, serve, page):
    failed_once = world.root / "failed-once"
    check = f"if test -e {failed_once}; then {shell_wait(world.root / 'gate')}; fi; "
    check += f"if test -e bad; then touch {failed_once}; cat bad; exit 1; fi"
    remote = world.remote(world.witness.policy(tests=check))
    for name in "ab":
        remote.owner.offer({name: name})
    bad = remote.owner.offer({"bad": f"\x1b[31m{MARKUP}\n"}, "--as", "<b>agent-1</b>", subject=MARKUP)
    page.goto(serve(remote, host="host-1")[1])

    case = page.locator(".trials .case")
    expect(case.locator("h4")).to_contain_text("tests failed with 3 together; 3 still suspected")
    expect(case.locator(".red .member.suspected")).to_have_count(3)
    expect(case.locator(".open .run")).to_contain_text("tests on host-1")
    expect(row(page, "queue", bad).locator(".subject")).to_have_text(MARKUP)
    expect(row(page, "queue", bad)).to_contain_text("<b>agent-1</b>")
    assert "On a failing tip" in page.evaluate(TRIALS_IF_THE_TIP_WERE_RED)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    button(case, "Log").click()
    expect(log := page.locator("dialog pre")).to_have_text(MARKUP)
    world.witness.open_gate()
    expect(row(page, "outcomes", bad).locator(".badge")).to_have_text("failed")
    expect(log).to_be_focused()
    page.keyboard.press("Escape")

    page.set_viewport_size({"width": 1280, "height": 700})
    assert row(page, "outcomes", bad).locator(".byline").evaluate("each => each.scrollWidth <= each.clientWidth")
    button(row(page, "outcomes", bad), "Log").click()
    expect(log).to_have_text(MARKUP)
    expect(page.locator("main img, dialog img, body script, body b")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_a_token_is_asked_for_and_its_role_decides_the_buttons(world, serve, page):
    remote = world.remote(world.witness.policy(tests="true"))
    (config := world.root / "sluiced.toml").write_text('[[token]]\nrole = "reader"\nvalue = "to-look"\n')
    page.goto(serve(remote, "--config", config, env={"SLUICE_TOKEN": "to-act"})[1])

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    sign_in("wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know")
    sign_in("to-look")
    expect(page.locator(".branch")).to_be_visible()
    expect(button(page, "Pause")).to_have_count(0)
    button(page, "Sign out").click()
    sign_in("to-act")
    expect(button(page, "Pause")).to_be_visible()
    assert not page.context.cookies()

    page.route("**/api/repos/*/*", lambda route: route.fulfill(status=502, body="a proxy with no daemon behind it"))
    page.reload()
    expect(page.locator(".link")).to_have_text("reconnecting")


@pytest.mark.long
def test_more_repositories_than_connections_stay_live_through_a_restart(world, serve, page):
    remotes = [world.remote(world.witness.policy(tests="true")) for _ in range(7)]
    flags = [word for remote in remotes[1:] for word in ("--repo", remote.path)]
    daemon, address = serve(remotes[0], *flags, host="host-1", poll="1s")
    page.goto(address)
    expect(page.locator(".branch")).to_have_count(7)
    page.get_by_role("link", name="remote-7 / main").click()
    expect(page.locator(".branch")).to_have_count(1)

    daemon.stop()
    expect(page.locator(".link")).to_have_text("reconnecting")
    serve(remotes[0], *flags, host="host-1", poll="1s", port=urlsplit(address).port)
    expect(page.locator(".link")).to_have_text("live")
    id = remotes[6].owner.offer({"a": "a"})
    expect(row(page, "outcomes", id).locator(".badge")).to_have_text("landed")


@pytest.mark.long
def test_the_history_leads_to_a_timeline_and_that_to_a_running_log(world, serve, page):
    remote = world.remote(world.witness.policy(tests=f"echo begun; test ! -e slow || {{ {world.witness.gate}; }}"))
    page.goto(serve(remote)[1])
    assert remote.outcomes(remote.owner.offer({"a": ""}, subject=MARKUP)) == ["landed"]
    button(page, "History").click()
    history = page.get_by_role("dialog", name="History of main")
    expect(history.locator("li")).to_contain_text(["landed", "host joined"])
    history.get_by_label("Event", exact=False).first.select_option("landed")
    expect(history.locator("li")).to_have_count(1)
    history.get_by_role("button", name=MARKUP).click()
    expect(page.locator(".timeline")).to_contain_text("tests on host-1")
    page.reload()

    slow = remote.owner.offer({"slow": ""})
    expect(row(page, "queue", slow)).to_contain_text("testing")
    button(row(page, "queue", slow), "Timeline").click()
    button(page.locator(".timeline"), "Log").click()
    expect(page.locator("dialog.logs")).to_contain_text("begun")
    world.witness.open_gate()
    expect(page.locator("dialog.logs")).to_contain_text("it has ended")
    assert page.evaluate("window.ran") is None


def test_an_outcome_tells_of_lost_tests(world, serve, page):
    remote = world.remote(LISTED, names(2, "doomed"))
    id = remote.owner.offer(names(2))
    page.goto(serve(remote)[1])
    expect(row(page, "outcomes", id).locator(".lost")).to_have_text("loses 1 test: doomed (removed)")
