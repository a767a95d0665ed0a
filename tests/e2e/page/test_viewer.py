import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import PHONE_OPTIONS, list_attributes, show_stub_result
from tests.support.stub_results import IMAGE_SIZE, create_result

RESULT = create_result((0.8, 0.1, 0.05, 0.05))


@pytest.fixture
def page(page):
    show_stub_result(page, RESULT)
    return page


def get_linked_view_box(page):
    unet_view_box, wnet_view_box = list_attributes(page, "#viewer .scene", "viewBox")
    assert unet_view_box == wnet_view_box
    return [float(value) for value in unet_view_box.split()]


def get_screen_point(page, x_fraction):
    """Return a point on the horizontal midline of the W-Net's scene."""
    box = page.locator("#viewer .scene").last.bounding_box()
    return round(box["x"] + x_fraction * box["width"]), round(box["y"] + box["height"] / 2)


def convert_to_image_point(page, screen_point):
    script = """(scene, [x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(scene.getScreenCTM().inverse());
        return [point.x, point.y];
    }"""
    return page.locator("#viewer .scene").last.evaluate(script, list(screen_point))


def get_gray_level(page):
    """Return the displayed gray level of a point that no layer covers."""
    x, y = get_screen_point(page, 0.9)
    screenshot = page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
    return Image.open(io.BytesIO(screenshot)).convert("L").getpixel((0, 0))


def test_wheel_and_keyboard_zoom_at_the_pointer_and_drag_pans(page):
    pointer = get_screen_point(page, 0.8)
    image_point = convert_to_image_point(page, pointer)
    page.mouse.move(*pointer)
    page.mouse.wheel(0, -600)
    expect(page.locator("#zoom-level")).to_have_text("400%")
    assert convert_to_image_point(page, pointer) == pytest.approx(image_point, abs=0.5)
    page.keyboard.press("+")
    expect(page.locator("#zoom-level")).to_have_text("560%")
    assert convert_to_image_point(page, pointer) == pytest.approx(image_point, abs=0.5)

    destination = (pointer[0] - 60, pointer[1] + 30)
    page.mouse.down()
    page.mouse.move(*destination)
    page.mouse.up()
    assert convert_to_image_point(page, destination) == pytest.approx(image_point, abs=0.5)
    left = get_linked_view_box(page)[0]
    page.keyboard.press("ArrowLeft")
    zoomed_view_box = get_linked_view_box(page)
    assert zoomed_view_box[0] < left

    page.get_by_label("Lesion map").check()
    page.get_by_role("radio", name="Three classes").check()
    expect(page.locator("#viewer .legend-caption")).to_contain_text(["Lesion map"] * 2)
    assert get_linked_view_box(page) == zoomed_view_box
    page.get_by_role("button", name="Reset").click()
    assert get_linked_view_box(page) == [0, 0, *IMAGE_SIZE]


def test_pinch_zooms_at_its_center(open_page):
    page = open_page(**PHONE_OPTIONS)
    show_stub_result(page, RESULT)
    x, y = get_screen_point(page, 0.6)
    image_point = convert_to_image_point(page, (x, y))
    session = page.context.new_cdp_session(page)
    for event_type, offset in [("touchStart", 20), ("touchMove", 40), ("touchMove", 60)]:
        points = [{"x": x - offset, "y": y, "id": 0}, {"x": x + offset, "y": y, "id": 1}]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    expect(page.locator("#zoom-level")).to_have_text("300%")
    assert get_linked_view_box(page)[2] == pytest.approx(IMAGE_SIZE[0] / 3)
    assert convert_to_image_point(page, (x, y)) == pytest.approx(image_point, abs=3)


def test_window_and_level_map_gray_levels_linearly(page):
    assert get_gray_level(page) == pytest.approx(100, abs=2)
    page.get_by_label("Window").fill("100")
    page.get_by_label("Level").fill("75")
    assert get_gray_level(page) == pytest.approx(255 * (0.5 + (100 - 75) / 100), abs=4)
    x, y = get_screen_point(page, 0.5)
    page.mouse.move(x, y)
    page.mouse.down(button="right")
    page.mouse.move(x + 10, y + 25)
    page.mouse.up(button="right")
    expect(page.get_by_label("Window")).to_have_value("110")
    assert get_gray_level(page) == pytest.approx(128, abs=4)
    page.keyboard.press("0")
    assert get_gray_level(page) == pytest.approx(100, abs=2)


def test_full_screen_keeps_the_controls_and_enter_closes_it(page):
    button = page.get_by_role("button", name="Full screen")
    button.press("Enter")
    page.wait_for_function("document.fullscreenElement?.id === 'viewer'")
    page.get_by_role("button", name="Zoom in").click()
    page.get_by_role("combobox", name="Class").select_option("normal")
    expect(page.locator("#viewer .legend-caption")).to_have_text(["Grad-CAM for Normal"] * 2)
    assert get_linked_view_box(page)[2] < IMAGE_SIZE[0]
    button.press("Enter")
    page.wait_for_function("!document.fullscreenElement")
    expect(button).to_have_attribute("aria-pressed", "false")
