"""Make the README's picture of a report: `python docs/screenshot.py REPORT_DIRECTORY`. Needs chromium on PATH."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="the directory that holds index.html")
    parser.add_argument("--row", type=int, default=1, help="which row of Entities to open; 0 for the overview")
    parser.add_argument("--reviews", action="store_true", help="open the reviews of the first key point")
    parser.add_argument("--height", type=int, default=1150)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("report.png"))
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1240, "height": options.height}, device_scale_factor=1.5)
        page.goto((options.report / "index.html").resolve().as_uri())
        page.wait_for_selector("h1")
        if options.row:
            if page.locator("nav a").count():
                page.get_by_role("link", name="Entities", exact=True).click()
                page.locator(".heat-map tbody a").nth(options.row - 1).click()
            page.wait_for_selector(".summary")
        if options.reviews:
            page.locator(".key-points button.count").first.click()
            page.wait_for_selector(".review")
        page.mouse.move(0, 0)
        page.screenshot(path=options.out)


if __name__ == "__main__":
    main()
