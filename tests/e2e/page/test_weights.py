"""The page under weights other than the default ones."""

import shutil

from playwright.sync_api import expect

from benchmarks.app import start_app
from tests.support.browser import open_tab, upload_image
from tests.support.helpers import ROOT


def test_custom_classes_without_metrics_or_findings(open_page, chest_image_path, tmp_path):
    weights_directory = shutil.copytree(
        ROOT / "tests/fixtures/format1",
        tmp_path / "weights",
        ignore=shutil.ignore_patterns("metrics.json", "checkpoints"),
    )
    for config_path in weights_directory.glob("*/config.json"):
        config_path.write_text(config_path.read_text().replace('"normal"', '"<b>clear"'))
    options = ("--weights", str(weights_directory), "--examples", str(chest_image_path.parent))
    with start_app(*options) as app:
        page = open_page(app.url)
        upload_image(page, chest_image_path)
        expect(page.locator("#viewer [data-model=wnet] dt")).to_have_text(["<b>clear", "Pneumonia"])
        expect(page.locator("#task-controls")).to_be_hidden()
        expect(page.locator(".findings")).to_have_count(0)
        open_tab(page, "Paper")
        expect(page.locator("[data-weights=reference]")).to_contain_text("have no scores")
        open_tab(page, "Evidence")
        expect(page.locator("#evidence-tab")).to_contain_text("evaluate")
        page.set_input_files("#batch-input", chest_image_path)
        expect(page.locator("#batch-status")).to_have_text("Done: 1 of 1")
        expect(page.get_by_role("button", name="W-Net <b>clear")).to_be_visible()


def test_demonstration_weights_are_marked_wherever_they_answer(open_page, chest_image_path):
    options = ("--weights", "bundled-paper", "--examples", str(chest_image_path.parent))
    with start_app(*options) as app:
        page = open_page(app.url)
        upload_image(page, chest_image_path)
        expect(page.locator("#viewer .verdict")).to_contain_text(["Demonstration"] * 2)
        open_tab(page, "Batch")
        expect(page.locator("#demonstration-notice")).to_be_visible()
        open_tab(page, "Paper")
        expect(page.locator("[data-weights=paper] h3")).to_contain_text("Demonstration")
        expect(page.locator("[data-weights=reference]")).not_to_contain_text("Demonstration")
