"""An X-ray with each model's layers, as a template draws it without any script."""

from collections.abc import Mapping
from dataclasses import dataclass

from cxr_demo.drawing.overlay import DEFAULT_OPACITY
from cxr_demo.reporting.html import encode_data_url
from cxr_demo.reporting.layers import Layer, format_outline_path
from cxr_demo.results import Result


@dataclass(frozen=True)
class Scene:
    """`layers` and `outline_paths` are keyed by model name. Sizes are in pixels."""

    image_url: str
    width: int
    height: int
    layers: Mapping[str, Layer]
    outline_paths: Mapping[str, str]
    opacity: float


def create_scene(
    result: Result,
    layers: Mapping[str, Layer],
    show_outline: bool = True,
    opacity: float = DEFAULT_OPACITY,
) -> Scene:
    """Return the scene of a `result` whose status is "ok"."""
    assert result.film
    outline_paths = {
        name: format_outline_path(prediction, result.film.size) if show_outline else ""
        for name, prediction in result.models.items()
    }
    return Scene(encode_data_url(result.film), *result.film.size, layers, outline_paths, opacity)
