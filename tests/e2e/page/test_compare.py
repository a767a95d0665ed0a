import re
from datetime import date

import pytest
from playwright.sync_api import expect

from cxr_demo.io import limits
from tests.support.browser import (
    MARKUP_NAME,
    PHONE_OPTIONS,
    dispatch_transfer,
    list_attributes,
    open_tab,
    show_stub_result,
    upload_image,
    wait_for_result,
)
from tests.support.helpers import get_probabilities, get_sample_dicom_path
from tests.support.stub_results import create_analyzer, create_result

COVID = (0.8, 0.1, 0.05, 0.05)
NORMAL = (0.05, 0.05, 0.1, 0.8)
TUBERCULOSIS = (0.09, 0.1, 0.8, 0.01)


def expect_all_in_viewport(page, selector, expected_count):
    expect(page.locator(selector)).to_have_count(expected_count)
    for element in page.locator(selector).all():
        expect(element).to_be_in_viewport(ratio=0.99)


def test_answer_is_on_the_first_screen(page, chest_image_path, analyzer):
    expect(page.locator("#welcome h2")).to_be_in_viewport()
    upload_image(page, chest_image_path, MARKUP_NAME)
    assert page.evaluate("scrollY") == 0
    for selector in (".scene", ".verdict", ".probabilities"):
        expect_all_in_viewport(page, f"#viewer {selector}", 2)
    probabilities = list_attributes(page, "#viewer [data-probability]", "data-probability")
    expected_probabilities = get_probabilities(analyzer.analyze(chest_image_path)).flatten()
    assert list(map(float, probabilities)) == pytest.approx(expected_probabilities, abs=1e-4)


def test_phone_scrolls_to_both_heatmaps_and_their_controls(open_page):
    page = open_page(**PHONE_OPTIONS)
    page.get_by_role("button", name="Try an example").click()
    wait_for_result(page)
    expect_all_in_viewport(page, "#viewer .scene", 2)
    expect_all_in_viewport(page, "#viewer .toolbar", 2)


def test_failed_example_download_is_reported(open_page):
    listing = {"examples": [], "message": "The examples could not be downloaded.", "complete": True}
    page = open_page(
        before_load=lambda page: page.route(
            "**/page/examples", lambda route: route.fulfill(json=listing)
        )
    )
    expect(page.locator("#example-status")).to_have_text(listing["message"])
    expect(page.get_by_role("button", name="Try an example")).to_have_count(0)


def test_each_panel_starts_on_its_own_class_and_controls_send_no_request(page):
    result = create_result(COVID, NORMAL, findings={"effusion": 0.6})
    show_stub_result(page, result, create_analyzer(finding_thresholds={"effusion": 0.3}))
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    captions = page.locator("#viewer .legend-caption")
    expect(captions).to_have_text(["Grad-CAM for COVID-19", "Grad-CAM for Normal"])
    expect(page.locator(".agreement")).to_contain_text("The models disagree")
    expect(page.locator(".findings .flagged")).to_contain_text("Effusion")
    expect(page.locator(".opaque-fractions").first).to_contain_text("34%")

    page.get_by_role("combobox", name="Class").select_option("pneumonia")
    expect(captions).to_have_text(["Grad-CAM for Other pneumonia"] * 2)
    page.get_by_label("Lesion map").check()
    expect(captions).to_contain_text(["Lesion map"] * 2)
    assert all(list_attributes(page, "#viewer .lesion-boxes", "d"))
    page.locator("#viewer [data-label=covid]").last.click()
    expect(captions).to_have_text(["Grad-CAM for COVID-19"] * 2)
    page.get_by_label("Opacity").fill("0.2")
    expect(page.locator("#viewer .overlay").first).to_have_css("opacity", "0.2")
    assert all(list_attributes(page, "#viewer .lung-outline", "d"))
    page.get_by_label("Lung outline").uncheck()
    assert not any(list_attributes(page, "#viewer .lung-outline", "d"))
    page.get_by_label("None").check()
    expect(page.locator("#viewer .overlay:visible")).to_have_count(0)
    page.get_by_role("radio", name="Two classes").check()
    expect(page.locator("#viewer [data-model=wnet] dt")).to_have_text(["COVID-19", "Normal"])
    assert not [url for url in requested_urls if "/page/" in url]


def test_task_does_not_force_an_excluded_class_into_another(page):
    show_stub_result(page, create_result(TUBERCULOSIS))
    expect(page.locator("#viewer .verdict")).to_have_text(["Other finding 80%"] * 2)
    expect(page.locator(".agreement")).to_contain_text("Not independent opinions")
    page.get_by_role("combobox", name="Class").select_option("other")
    page.get_by_role("radio", name="Two classes").check()
    expect(page.locator("#viewer .verdict")).to_have_text(["Inconclusive"] * 2)
    expect(page.locator(".agreement")).to_contain_text("90% on classes that this task leaves out")
    expect(page.get_by_role("combobox", name="Class")).to_have_value("")


def test_report_matches_the_screen(page, open_page, analyzer):
    upload_image(page, get_sample_dicom_path("RG1_J2KI.dcm"))
    page.get_by_role("radio", name="Three classes").check()
    page.get_by_role("combobox", name="Class").select_option("pneumonia")
    page.get_by_label("Method").select_option("LayerCAM")
    expect(page.locator("#viewer .legend-caption")).to_contain_text(["Encoder LayerCAM for"] * 2)
    page.get_by_label("Opacity").fill("0.35")
    page.get_by_label("Lung outline").uncheck()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    html = download.value.path().read_text("utf-8")
    assert analyzer.version in html and "CompressedSamples" not in html

    report = open_page(**PHONE_OPTIONS)
    report.set_content(html)
    for selector, name in [(".overlay", "href"), (".overlay", "opacity"), (".lung-outline", "d")]:
        assert list_attributes(report, selector, name) == list_attributes(page, selector, name)
    for selector in (".legend-caption", ".verdict", ".panel dt"):
        expect(report.locator(selector)).to_have_text(page.locator(selector).all_inner_texts())
    expect(report.locator("time")).to_contain_text(date.today().isoformat())
    assert report.evaluate("document.documentElement.scrollWidth") == 390
    assert len(re.findall(rb"/Type /Page\b", report.pdf(format="A4"))) == 1


def test_paste_and_drop_anywhere(page, chest_image_path):
    content = chest_image_path.read_bytes()
    dispatch_transfer(page, "paste", [content])
    wait_for_result(page, "transferred.png")
    open_tab(page, "Evidence")
    assert dispatch_transfer(page, "drop", [content])
    wait_for_result(page)
    dispatch_transfer(page, "drop", [content] * 3)
    expect(page.locator("#batch-status:visible")).to_have_text("Done: 3 of 3")


def test_refusal_replaces_the_result_and_is_cleared_by_the_next(page, chest_image_path, tmp_path):
    upload_image(page, chest_image_path)
    page.set_input_files("#image-input", get_sample_dicom_path("693_UNCR.dcm"))
    expect(page.get_by_role("alert")).to_contain_text("chest X-ray")
    expect(page.locator("#viewer")).to_be_hidden()
    with (large_path := tmp_path / "large.png").open("wb") as stream:
        stream.truncate(limits.MAX_FILE_BYTES + 1)
    page.set_input_files("#image-input", large_path)
    expect(page.get_by_role("alert")).to_have_text(limits.TOO_MANY_BYTES)
    upload_image(page, chest_image_path)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_layer_controls_are_reset_for_the_next_image(page):
    show_stub_result(page, create_result(COVID))
    page.get_by_label("Opacity").fill("0")
    page.get_by_role("combobox", name="Class").select_option("other")
    show_stub_result(page, create_result(NORMAL), name="next.png")
    expect(page.locator("#viewer .overlay").first).to_have_css("opacity", "0.7")
    expect(page.locator("#viewer .legend-caption")).to_have_text(["Grad-CAM for Normal"] * 2)


def test_slow_example_does_not_replace_a_later_image(page):
    page.route("**/page/examples/0", lambda route: None)  # The request is never answered.
    with page.expect_request("**/page/examples/0") as example_request:
        page.locator(".example").click()
    expect(page.locator(".example")).to_have_attribute("aria-pressed", "true")
    with page.expect_event("requestfailed", lambda request: request == example_request.value):
        show_stub_result(page, create_result(COVID))
    expect(page.locator(".example")).to_have_attribute("aria-pressed", "false")


def test_example_reports_an_unreachable_server(page):
    show_stub_result(page, create_result(COVID))
    expect(page.locator(".example")).to_be_visible()
    page.context.set_offline(True)
    page.locator(".example").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.locator("#viewer")).to_be_hidden()
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    wait_for_result(page, "chest.png")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_failed_encoder_cam_falls_back_to_the_default_heatmap(page):
    show_stub_result(page, create_result(COVID))
    error = {"message": "The quota is used up."}
    page.route("**/page/encoder-cams*", lambda route: route.fulfill(status=429, json=error))
    page.get_by_label("Method").select_option("GradCAM")
    expect(page.get_by_role("alert")).to_have_text(error["message"])
    expect(page.locator("#viewer .legend-caption")).to_have_text(["Grad-CAM for COVID-19"] * 2)
    page.get_by_label("Lesion map").check()
    expect(page.get_by_role("alert")).to_have_count(0)
