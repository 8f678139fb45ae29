import pytest
from playwright.sync_api import Error, expect

from tests.sluiced.page.browser import CHROMIUM, chromium, free_port, wait_for_listener
from tests.support.waiting import PATIENCE_S

MOST_LOADS = 4
NETWORK_CHANGED = "net::ERR_NETWORK_CHANGED"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_S * 1000 / 2)
    with chromium() as browser:
        yield browser


def despite_network_changes(page):
    """Chromium drops what it is loading whenever another test's container changes the machine's addresses."""
    goto, failures = page.goto, []
    page.on("requestfailed", lambda request: failures.append(request.failure))

    def load(url):
        for _ in range(MOST_LOADS - 1):
            failures.clear()
            try:
                response = goto(url)
            except Error as error:
                if NETWORK_CHANGED not in error.message:
                    raise
            else:
                if NETWORK_CHANGED not in failures:
                    return response
            goto("about:blank")
        return goto(url)

    return load


@pytest.fixture
def page(browser):
    """A tab. Its test fails if a script throws, or if anything breaks the content security policy."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000 / 2)
        context.expose_function("reportViolation", lambda what: faults.append(what))
        context.add_init_script(
            "addEventListener('securitypolicyviolation', e => reportViolation(e.violatedDirective))"
        )
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto = despite_network_changes(page)
        yield page
    assert not faults


@pytest.fixture
def serve(world):
    """Starts a daemon that listens, and gives it with the page's address."""

    def serve(remote, *flags, port=None, **options):
        port = port or free_port()
        daemon = world.daemon(remote, "--listen", f"127.0.0.1:{port}", *flags, **options)
        return daemon, wait_for_listener(port)

    return serve
