"""Opens a page in a real browser."""

import contextlib
import os
import shutil

import pytest


@contextlib.contextmanager
def chromium():
    """Keep it for a module at most: Playwright holds the event loop, which Orbax needs."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def opened(path):
    """Yields the page. It must cause no message in the console, and ask for nothing but itself."""
    complaints, requests = [], []
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(0)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def check_layout(page):
    """Every picture decodes, every inner link leads somewhere, and a phone shows it all."""
    assert page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.alt)") == []
    for link in page.locator("a[href^='#']").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
