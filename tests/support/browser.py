"""Actions on the page, shared by the browser tests."""

import base64

from playwright.sync_api import expect

from cxr_demo.ui.comparison import serialize_comparison
from tests.support.stub_results import create_analyzer

TIMEOUT_MS = 90_000
LAPTOP = {"width": 1280, "height": 800}
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}
MARKUP_NAME = '<img src=x onerror=alert(1)>"**b**".png'


def create_file_payload(name, content=b"placeholder"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def wait_for_result(page, caption=None):
    if caption:
        expect(page.locator("#image-caption")).to_have_text(caption)
    expect(page.locator("#viewer[data-state=ready]")).to_be_visible()


def upload_image(page, path, name="chest.png"):
    page.set_input_files("#image-input", create_file_payload(name, path.read_bytes()))
    wait_for_result(page, name)


def show_stub_result(page, result, analyzer=None, name="stub.png"):
    """Upload a placeholder, and answer the request with `result` in place of the server."""
    comparison = serialize_comparison(result, analyzer or create_analyzer())
    page.route("**/page/comparison", lambda route: route.fulfill(json=comparison), times=1)
    page.set_input_files("#image-input", create_file_payload(name))
    wait_for_result(page, name)


def list_attributes(page, selector, name):
    script = "(elements, name) => elements.map((element) => element.getAttribute(name))"
    return page.locator(selector).evaluate_all(script, name)


def dispatch_transfer(page, event_type, files=(), text=""):
    """Dispatch a "drop" or "paste" on the footer. Return whether its default was prevented."""
    return page.evaluate(
        """([eventType, files, text]) => {
            const data = new DataTransfer();
            if (text) data.setData("text/plain", text);
            for (const content of files) {
                const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt());
                data.items.add(new File([bytes], "transferred.png"));
            }
            const options = {bubbles: true, cancelable: true};
            const event = eventType === "paste"
                ? new ClipboardEvent("paste", {clipboardData: data, ...options})
                : new DragEvent("drop", {dataTransfer: data, ...options});
            return !document.querySelector(".page-footer").dispatchEvent(event);
        }""",
        [event_type, [base64.b64encode(content).decode() for content in files], text],
    )
