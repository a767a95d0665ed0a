import pytest
from playwright.sync_api import expect

from cxr_demo import Analyzer
from cxr_demo.reporting.metric_summary import summarize_paper_scores
from tests.support.browser import list_attributes, open_tab
from tests.support.helpers import get_probabilities


def test_image_runs_through_both_weight_sets(page, analyzer, chest_image_path):
    open_tab(page, "Paper")
    expect(page.get_by_role("img", name="no healthy adult")).to_be_visible()
    page.get_by_role("button", name="Try an example").click()
    expect(page.locator(".weight-set .overlay:visible")).to_have_count(4)

    paper_analyzer = Analyzer.load("bundled-paper", "cpu")
    for name, expected_analyzer in {"paper": paper_analyzer, "reference": analyzer}.items():
        selector = f"[data-weights={name}]"
        probabilities = list_attributes(page, f"{selector} [data-probability]", "data-probability")
        expected = get_probabilities(expected_analyzer.analyze(chest_image_path)).flatten()
        assert list(map(float, probabilities)) == pytest.approx(expected, abs=1e-3)
        scores = summarize_paper_scores(expected_analyzer.metrics, "wnet")
        assert scores
        expect(page.locator(f"{selector} td:last-child")).to_have_text([text for _, text in scores])
        expect(page.locator(f"{selector} h3 .badge")).to_have_count(int(name == "paper"))
    expect(page.locator(".pipeline strong")).to_have_text(
        ["Input", "Lung mask", "Crop", "Lesion map", "Class"]
    )

    page.get_by_role("combobox", name="Heatmap").select_option("GradCAMPlusPlus")
    expect(page.locator(".weight-set .legend-caption")).to_contain_text(["Encoder Grad-CAM++"] * 4)
