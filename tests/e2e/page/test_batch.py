import re
import shutil

import pytest
from playwright.sync_api import expect

from cxr_demo.cli.parser import main
from cxr_demo.io.limits import MAX_BATCH_FILES
from cxr_demo.results import Result
from cxr_demo.ui.batch_rows import serialize_rows
from tests.support.browser import (
    MARKUP_NAME,
    create_file_payload,
    dispatch_transfer,
    open_tab,
    wait_for_result,
)
from tests.support.stub_results import create_analyzer, create_result

STUB_RESULTS = {
    "normal": create_result((0.01, 0.01, 0.01, 0.97)),
    "covid": create_result((0.7, 0.1, 0.1, 0.1)),
    "empty": Result("", "error", "The file is empty."),
    "disagree": create_result((0.1, 0.1, 0.1, 0.7), (0.6, 0.2, 0.1, 0.1)),
    "severe": create_result((0.9, 0.05, 0.03, 0.02)),
    "unclear": create_result((0.3, 0.3, 0.2, 0.2)),
}


@pytest.fixture
def page(page):
    open_tab(page, "Batch")
    return page


def fulfill_with_stub_rows(route):
    """Answer with the result that each file's name, without its digits, selects."""
    names = re.findall(rb'filename="([a-z]+)', route.request.post_data_buffer)
    results = [STUB_RESULTS[name.decode()] for name in names]
    route.fulfill(json=[serialize_rows(result, create_analyzer()) for result in results])


def select_files(page, names):
    page.set_input_files("#batch-input", [create_file_payload(name) for name in names])


def expect_file_names(page, names):
    expect(page.locator(".file-name:visible")).to_have_text(names)


def expect_status(page, status):
    expect(page.locator("#batch-status")).to_have_text(status)


def test_csv_equals_the_command_lines(page, chest_image_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (directory := tmp_path / "images").mkdir()
    names = [MARKUP_NAME, "=1+1.png", "bad.png", "胸 100%25.png"]
    for name in [*names, ".hidden.png"]:
        shutil.copy(chest_image_path, directory / name)
    (directory / "bad.png").write_text("not an image")
    page.set_input_files("#directory-input", directory)
    expect_file_names(page, [f"images/{name}" for name in names])
    for task in ("all", "two"):
        page.locator("#batch-controls [name=task]").select_option(task)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        main(["predict", "images", "--task", task, "--csv", f"{task}.csv"])
        assert download.value.path().read_bytes() == (tmp_path / f"{task}.csv").read_bytes()


def test_sort_holds_as_rows_arrive_and_filters_are_counted(page):
    pending_routes = []
    page.route("**/page/rows", lambda route: pending_routes.append(route))
    page.route("**/page/rows", fulfill_with_stub_rows, times=1)
    select_files(page, STUB_RESULTS)
    expect_status(page, "Analyzing: 4 of 6")
    page.get_by_role("button", name="W-Net COVID-19").click()
    expect_file_names(page, ["covid", "disagree", "normal", "empty"])
    fulfill_with_stub_rows(*pending_routes)
    expect_file_names(page, ["severe", "covid", "disagree", "unclear", "normal", "empty"])
    page.get_by_role("button", name="W-Net COVID-19").click()
    expect_file_names(page, ["normal", "unclear", "disagree", "covid", "severe", "empty"])

    for filter_name, expected_names in {
        "Models disagree 1": ["disagree"],
        "Errors 1": ["empty"],
        "Inconclusive 1": ["unclear"],
        "COVID-19 3": ["disagree", "covid", "severe"],
    }.items():
        page.get_by_role("radio", name=filter_name).check()
        expect_file_names(page, expected_names)
    page.get_by_label("Verdict of").select_option("unet")
    expect_file_names(page, ["covid", "severe"])


def test_results_survive_back_a_text_drag_and_a_dismissed_reload(page, chest_image_path):
    page.route("**/page/rows", fulfill_with_stub_rows)
    payloads = [create_file_payload(f"covid{index}") for index in range(40)]
    payloads[30]["buffer"] = chest_image_path.read_bytes()
    page.set_input_files("#batch-input", payloads)
    expect_status(page, "Done: 40 of 40")
    row_button = page.get_by_role("button", name="covid30")
    row_button.scroll_into_view_if_needed()
    scroll_top = page.locator("#batch-scroller").evaluate("scroller => scroller.scrollTop")
    assert scroll_top > 0
    row_button.click()
    wait_for_result(page, "covid30")

    page.go_back()
    expect(page.locator("tr[aria-current=true] .file-name:visible")).to_have_text("covid30")
    expect(page.locator("#batch-scroller")).to_have_js_property("scrollTop", scroll_top)
    expect(row_button).to_be_focused()

    dispatch_transfer(page, "drop", text="selected text")
    with page.expect_event("dialog") as dialog:
        page.evaluate("setTimeout(() => location.reload())")
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()
    expect(page.locator(".file-name")).to_have_count(40)


def test_vanished_file_is_one_error_row_and_a_network_cut_is_retried(
    page, chest_image_path, tmp_path
):
    paths = [shutil.copy(chest_image_path, tmp_path / f"{index}.png") for index in range(6)]

    def delete_file_and_abort(route):
        paths[4].unlink()
        route.abort()

    page.route("**/page/rows", delete_file_and_abort, times=1)
    page.set_input_files("#batch-input", paths)
    expect_status(page, "Done: 6 of 6")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("radio", name="Errors 1").check()
    expect(page.locator("#batch-table tbody tr:visible")).to_contain_text(
        re.compile("4.png.*moved or changed")
    )


def test_file_on_which_the_server_fails_is_one_error_row(page, chest_image_path):
    def fail_on_one_file(route):
        body = route.request.post_data_buffer
        if b'filename="fault' in body and b'name="error_0"' not in body:
            route.fulfill(status=500, json={"message": "Internal server error."})
        else:
            route.continue_()

    page.route("**/page/rows", fail_on_one_file)
    content = chest_image_path.read_bytes()
    page.set_input_files(
        "#batch-input", [create_file_payload(name, content) for name in ("first", "fault", "last")]
    )
    expect_status(page, "Done: 3 of 3")
    page.get_by_role("radio", name="Errors 1").check()
    expect(page.locator("#batch-table tbody tr:visible")).to_contain_text(
        re.compile("fault.*Internal server error")
    )


def test_batch_is_limited_and_resumes_after_a_cancel_or_a_quota_error(page):
    select_files(page, ["covid"] * (MAX_BATCH_FILES + 1))
    expect(page.get_by_role("alert")).to_contain_text(f"a batch takes {MAX_BATCH_FILES}")
    error = {"message": "The quota is used up."}
    page.route("**/page/rows", fulfill_with_stub_rows)
    page.route("**/page/rows", lambda route: route.fulfill(status=429, json=error), times=1)
    page.route("**/page/rows", lambda route: None, times=1)  # The request is never answered.
    with page.expect_request("**/page/rows"):
        select_files(page, ["covid", "normal"])
    page.get_by_role("button", name="Cancel").click()
    expect_status(page, "Cancelled: 0 of 2")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("alert")).to_have_text(error["message"])
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "Done: 2 of 2")
    expect(page.get_by_role("alert")).to_have_count(0)
