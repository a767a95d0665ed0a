from itertools import pairwise

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE_OPTIONS,
    create_file_payload,
    open_tab,
    show_stub_result,
    upload_image,
)
from tests.support.stub_results import create_analyzer, create_result


def find_layout_problems(page):
    """Return axe-core's serious violations, and any horizontal overflow of the page."""
    problems = [
        (violation["id"], node["target"], node["failureSummary"])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    width = page.evaluate("document.documentElement.scrollWidth")
    return problems + [("overflow", width)] * (width > page.viewport_size["width"])


@pytest.mark.parametrize(
    "options",
    [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE_OPTIONS}],
    ids=["light-laptop", "dark-phone"],
)
def test_no_tab_has_a_serious_violation(options, open_page, chest_image_path):
    page = open_page(**options)
    expect(page.locator(".example")).to_be_visible()
    problems = find_layout_problems(page)
    result = create_result((0.4, 0.3, 0.2, 0.1), (0.1, 0.1, 0.1, 0.7), findings={"effusion": 0.6})
    show_stub_result(page, result, create_analyzer(finding_thresholds={"effusion": 0.3}))
    problems += find_layout_problems(page)

    upload_image(page, chest_image_path)
    open_tab(page, "Paper")
    expect(page.locator(".pipeline")).to_be_visible()
    problems += find_layout_problems(page)

    open_tab(page, "Batch")
    payloads = [
        create_file_payload("a.png", chest_image_path.read_bytes()),
        create_file_payload("b"),
    ]
    page.set_input_files("#batch-input", payloads)
    expect(page.locator("#batch-status")).to_have_text("Done: 2 of 2")
    problems += find_layout_problems(page)

    open_tab(page, "Evidence")
    page.locator("#evidence-tab details").evaluate_all("all => all.forEach((d) => (d.open = true))")
    problems += find_layout_problems(page)
    page.get_by_role("button", name="Use via API").click()
    assert problems + find_layout_problems(page) == []


def test_tab_order_follows_the_visual_order(page):
    expect(page.locator(".example")).to_be_visible()
    show_stub_result(page, create_result((0.8, 0.1, 0.05, 0.05)))
    page.get_by_role("tab", name="Compare").focus()
    script = """() => {
        const element = document.activeElement.closest("label") ?? document.activeElement;
        const {left, right, top, bottom} = element.getBoundingClientRect();
        const text = element.textContent;
        return {left, right, top: top + scrollY, bottom: bottom + scrollY, text};
    }"""
    boxes = [page.evaluate(script)]
    while boxes[-1]["text"] != "Use via API" and len(boxes) < 50:
        page.keyboard.press("Tab")
        boxes.append(page.evaluate(script))
    assert 15 < len(boxes) < 50
    for previous, current in pairwise(boxes):
        is_below = current["top"] >= previous["bottom"] - 1
        assert is_below or current["left"] >= previous["right"] - 1, (previous, current)


def test_arrow_keys_move_between_tabs(page):
    page.get_by_role("tab", name="Compare").press("ArrowLeft")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Evidence")
    expect(page.get_by_role("tabpanel", name="Evidence")).to_be_visible()
