"""Retake the README's screenshot: `python -m benchmarks.screenshot [--examples DIR]`."""

import argparse
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.app import ROOT, launch_chromium, start_app

_TIMEOUT_MS = 120_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--examples", help="a directory of the images in ui/examples.toml (default: download them)"
    )
    parser.add_argument("--index", type=int, default=0, help="the example to show, from 0")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "assets" / "page.png", help="the PNG file to replace"
    )
    args = parser.parse_args()
    options = ["--examples", str(Path(args.examples).resolve())] if args.examples else []
    expect.set_options(timeout=_TIMEOUT_MS)
    with start_app(*options) as app, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(app.url, timeout=_TIMEOUT_MS)
        expect(page.locator(".example").first).to_be_visible()
        expect(page.locator("#example-status")).to_be_hidden()
        # Only the catalog's images are licensed for publication, and only they have a credit.
        expect(page.locator(".example:not([title*='Credit:'])")).to_have_count(0, timeout=1)
        page.locator(".example").nth(args.index).click()
        expect(page.locator("#viewer")).to_be_visible()
        page.screenshot(path=args.out)


if __name__ == "__main__":
    main()
