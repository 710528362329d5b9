"""Takes docs/inspector.png: the inspector, open on the demo's conversation."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tests.demo.play import USER, converse
from tests.support.browser import open_inspector
from tests.support.daemon import ROOT, Daemon


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
        daemon.post(f"{USER}/facts", {"text": "Prefers trains to driving.", "pinned": True}).ok()
        list(converse(daemon))
        with open_inspector(daemon, "travel", "traveller", "portugal", scale=1.5) as page:
            page.fill("#text", "yellow tram")
            page.press("#text", "Enter")
            page.wait_for_selector(".verdict")
            page.wait_for_timeout(500)
            page.evaluate("document.activeElement.blur()")
            page.screenshot(path=ROOT / "docs/inspector.png", full_page=True)


if __name__ == "__main__":
    main()
