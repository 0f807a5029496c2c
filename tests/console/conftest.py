"""A browser for each test, which fails the test if a page logs an error or loads anything from elsewhere."""

import pytest
from console.visitors import Tab
from harness.browser import chromium
from playwright.sync_api import expect

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


# Playwright keeps an event loop running in this thread, which must be gone before the tests of other folders.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(browser):
    """new_tab(caller, **options): a browser of its own, at the caller's server. The options are Playwright's."""
    tabs = []

    def open_tab(caller, **options):
        context = browser.new_context(base_url=caller.url, **options)
        context.set_default_timeout(PATIENCE_MS)
        tabs.append(Tab(context.new_page(), caller))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(new_tab, agent):
    """Signed in as `agent`."""
    return new_tab(agent).sign_in()
