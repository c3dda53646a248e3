"""Debian's Chromium, with no network."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

WIDE, NARROW = 1280, 390
DEAD_LINKS = """[...document.querySelectorAll('a')].filter(a => {
    const to = a.getAttribute('href') || '';
    const targets = to[0] == '#' ? document.querySelectorAll(`[id="${to.slice(1)}"]`) : [];
    return a.download ? !to.startsWith('data:') : targets.length != 1;
}).map(a => a.outerHTML)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def in_browser(browser):
    @contextmanager
    def opened(html, *, unfolded=True):
        """Yield the page. Then check that it was quiet, has no dead link, and fits any screen."""
        noise, requests = [], []
        with browser.new_context(offline=True, viewport={"width": WIDE, "height": 800}) as context:
            page = context.new_page()
            for event in ("console", "pageerror", "dialog", "requestfailed"):
                page.on(event, lambda what: noise.append(what))
            page.on("request", lambda request: requests.append(request.url))
            page.set_default_timeout(300_000)
            page.goto(html.resolve().as_uri())
            unfold = "document.querySelectorAll('details').forEach(each => each.open = true)"
            if unfolded:
                page.evaluate(unfold)
            yield page
            page.evaluate(unfold)
            assert page.evaluate(DEAD_LINKS) == []
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            for width in (WIDE, NARROW):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not noise
        assert [url for url in requests if not url.startswith("data:")] == [html.resolve().as_uri()]

    return opened
