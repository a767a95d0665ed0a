"""The layers that a panel draws over an X-ray, as data URLs and SVG paths in image pixels."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from cxr_demo.drawing import overlay
from cxr_demo.reporting.html import encode_data_url
from cxr_demo.reporting.messages import get_class_display_name
from cxr_demo.results import Box, Prediction, Result

ImageSize = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Layer:
    """A translucent image that spans the X-ray, and its legend."""

    caption: str
    url: str = ""
    gradient: str = ""  # the palette, as a CSS image
    label: str | None = None  # the class, if the layer is a heatmap
    box_path: str = ""


EMPTY_LAYER = Layer("No overlay")


def create_heatmap_layer(
    heatmap: np.ndarray, label: str, classes: Collection[str], method_title: str = "Grad-CAM"
) -> Layer:
    """Return the layer of the class `label`'s float (h, w) `heatmap` in [0, 1]."""
    palette_name = overlay.select_palette(label, classes)
    return Layer(
        caption=f"{method_title} for {get_class_display_name(label, classes)}",
        url=encode_data_url(overlay.colorize_heatmap(heatmap, palette_name)),
        gradient=_format_gradient(palette_name),
        label=label,
    )


def create_default_layers(
    result: Result, classes: Collection[str], label: str | None = None
) -> dict[str, Layer]:
    """Return each model's Grad-CAM layer for `label`, or else for its own predicted class."""
    return {
        name: create_heatmap_layer(
            prediction.heatmaps[label or prediction.label], label or prediction.label, classes
        )
        for name, prediction in result.models.items()
    }


def create_lesion_layer(prediction: Prediction, image_size: ImageSize) -> Layer:
    """Return the layer of the lesion map, with a box around each lesion."""
    image = overlay.colorize_heatmap(prediction.lesion_map, "lesion")
    return Layer(
        caption="Lesion map: probability of an opacity",
        url=encode_data_url(image),
        gradient=_format_gradient("lesion"),
        box_path=format_box_path(prediction.lesion_boxes, image_size),
    )


def format_outline_path(prediction: Prediction, image_size: ImageSize) -> str:
    """Return the lung outline as SVG path data."""
    return _format_path(overlay.find_lung_contours(prediction.lung_mask), image_size)


def format_box_path(boxes: Iterable[Box], image_size: ImageSize) -> str:
    """Return `boxes`, given in fractions of the image, as SVG path data."""
    polygons = [
        np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        for left, top, right, bottom in boxes
    ]
    return _format_path(polygons, image_size)


def format_view_box(box: Box, image_size: ImageSize) -> str:
    """Return `box`, given in fractions of the image, as an SVG viewBox."""
    (left, top), (right, bottom) = np.reshape(box, (2, 2)) * image_size
    return f"{left:.1f} {top:.1f} {right - left:.1f} {bottom - top:.1f}"


def _format_path(polygons: Iterable[np.ndarray], image_size: ImageSize) -> str:
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in (polygon * image_size).tolist()) + "Z"
        for polygon in polygons
    )


@cache
def _format_gradient(palette_name: overlay.PaletteName) -> str:
    colors = overlay.build_palette(palette_name)[::17]
    return f"linear-gradient(90deg,{','.join(f'#{color.tobytes().hex()}' for color in colors)})"
