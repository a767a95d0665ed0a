"""A figure of titled images side by side, each above a bar chart of probabilities."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

PANEL_SIZE = 360  # the longer side of each image, in pixels
_GAP = 16
_LINE_HEIGHT = 24
_FONT_SIZE = 15
_TEXT_COLOR, _BAR_COLOR = "#1c2430", "#c5d9f1"


class Panel(NamedTuple):
    """One column of the figure. `image` is at most `PANEL_SIZE` on each side."""

    title: str
    image: Image.Image
    probabilities: Mapping[str, float]


def draw_figure(panels: Sequence[Panel], caption: str) -> Image.Image:
    """Return a mode "RGB" image of `panels` in a row, above one line of `caption`."""
    bars_top = 2 * _GAP + _LINE_HEIGHT + max(panel.image.height for panel in panels)
    caption_top = bars_top + _GAP + _LINE_HEIGHT * max(len(panel.probabilities) for panel in panels)
    size = (_GAP + len(panels) * (PANEL_SIZE + _GAP), caption_top + _LINE_HEIGHT + _GAP // 2)
    figure = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(figure), ImageFont.load_default(_FONT_SIZE)
    for index, panel in enumerate(panels):
        left = _GAP + index * (PANEL_SIZE + _GAP)
        draw.text((left, _GAP), panel.title, _TEXT_COLOR, font)
        figure.paste(panel.image, (left, _GAP + _LINE_HEIGHT))
        for row_index, (name, probability) in enumerate(panel.probabilities.items()):
            top = bars_top + row_index * _LINE_HEIGHT
            bar = (left, top, left + probability * PANEL_SIZE, top + _LINE_HEIGHT - 4)
            draw.rectangle(bar, _BAR_COLOR)
            draw.text((left + 4, top), name, _TEXT_COLOR, font)
            draw.text((left + PANEL_SIZE - 4, top), f"{probability:.1%}", _TEXT_COLOR, font, "ra")
    draw.text((_GAP, caption_top), caption, _TEXT_COLOR, font)
    return figure
