"""Write docs/explore.png: `schemaplanner explore` on the examples. Needs the extra `dev` and Chromium on PATH."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", default="what is the carrier and estimated delivery of the shipment for order 1042")
    parser.add_argument("--hit", type=int, default=1, help="the hit to show in detail")
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "explore.png")
    options = parser.parse_args()
    command = [sys.executable, "-m", "schemaplanner", "explore", "--from", ROOT / "examples" / "sources"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 600}, device_scale_factor=1.5)
            page.goto(url)
            page.fill("#query", options.query)
            page.locator("#hits button").nth(options.hit - 1).click()
            page.locator("#detail").get_by_text(re.compile(f"rank {options.hit}$")).wait_for()
            page.screenshot(path=options.output, full_page=True)
        finally:
            server.terminate()
    print(options.output)


if __name__ == "__main__":
    main()
