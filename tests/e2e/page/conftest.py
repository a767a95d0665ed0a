import pytest
from playwright.sync_api import expect

from benchmarks.app import launch_chromium
from tests.support.browser import LAPTOP, TIMEOUT_MS

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="package")
def browser():
    with launch_chromium() as started_browser:
        yield started_browser


@pytest.fixture
def open_page(browser, app):
    """Open the app. Every test also checks for script errors and for requests to other hosts."""
    contexts, script_errors, requested_urls, server_urls = [], [], [], []

    def open_url(url=app.url, before_load=None, **context_options):
        contexts.append(browser.new_context(**{"viewport": LAPTOP} | context_options))
        server_urls.append(url)
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("request", lambda request: requested_urls.append(request.url))
        page.on("pageerror", lambda error: script_errors.append(error))
        if before_load:
            before_load(page)
        page.goto(url)
        expect(page.locator("#cxr")).to_be_visible()
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not script_errors
    allowed_prefixes = (*server_urls, "data:", "blob:")
    assert not [url for url in requested_urls if not url.startswith(allowed_prefixes)]


@pytest.fixture
def page(open_page):
    return open_page()
