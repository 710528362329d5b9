"""Opens the inspector in the system's Chromium, headless."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from tests.support.daemon import Daemon


@contextmanager
def open_inspector(
    daemon: Daemon, tenant: str, user: str, thread: str, scale: float = 1
) -> Iterator[Page]:
    """The page, once it shows the thread. A script error or a policy violation fails the caller."""
    errors: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 700}, device_scale_factor=scale)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: errors.extend([line.text] * ("Policy" in line.text)))
        page.goto(f"{daemon.url}/ui")
        typed = {"token": daemon.token or "", "tenant": tenant, "user": user, "thread": thread}
        for name, value in typed.items():
            page.fill(f"#{name}", value)
        page.click("#pick button")
        page.wait_for_selector(".call")
        yield page
        browser.close()
    assert not errors, errors
