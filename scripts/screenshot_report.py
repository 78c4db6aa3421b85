"""Takes the README's picture of a report: python scripts/screenshot_report.py .cudamatrix docs/report.png"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory of a run")
    parser.add_argument("picture", type=Path)
    asked = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1320, "height": 800}, device_scale_factor=1.5)
        page.goto((asked.directory / "report.html").resolve().as_uri())
        # From the top to the end of the second cause, or of the grid when there are fewer.
        last = page.locator("#grids, #causes > .card:nth-of-type(-n + 2)").last
        height = last.evaluate("part => part.getBoundingClientRect().bottom") + 6
        page.screenshot(
            path=asked.picture, full_page=True, clip={"x": 0, "y": 0, "width": 1320, "height": height}
        )


if __name__ == "__main__":
    main()
