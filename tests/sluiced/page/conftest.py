import pytest
from playwright.sync_api import expect

from tests.sluiced.page.browser import CHROMIUM, chromium, free_port, wait_for_listener
from tests.support.waiting import PATIENCE_S


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_S * 1000 / 2)
    with chromium() as browser:
        yield browser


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
