import pytest
from playwright.sync_api import Locator, expect, sync_playwright

from tests.programs import program
from tests.serving import PATIENCE


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, request):
    """A fresh tab, which lists its `requests`. A script error, or a breach of the page's policy, fails the test.

    It is a laptop's, or a phone's if the test's parameter is "touch". `press_on` clicks or taps to suit.
    """
    touch = getattr(request, "param", "mouse") == "touch"
    size = {"width": 360, "height": 740} if touch else {"width": 1280, "height": 800}
    context = browser.new_context(viewport=size, has_touch=touch, is_mobile=touch)
    context.set_default_timeout(1000 * PATIENCE)
    page, faults = context.new_page(), []
    page.requests, page.touch, page.press_on = [], touch, Locator.tap if touch else Locator.click
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults
