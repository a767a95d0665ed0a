"""Render HTML. Templates escape every value, so that file and class names stay text."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.reporting import messages

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_environment(*template_directories: Path) -> jinja2.Environment:
    """Return an environment that searches `template_directories`, then this package's files."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(
            [*template_directories, TEMPLATE_DIRECTORY, STATIC_DIRECTORY]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"messages": messages, "model_titles": MODEL_DISPLAY_NAMES}
    return environment


_environment = create_environment()


def render_template(template_name: str, **values: object) -> str:
    """Render one of this package's templates."""
    return _environment.get_template(template_name).render(values)


def encode_data_url(image: Image.Image) -> str:
    """Return a data URL: PNG for a mode P `image`, which has transparency, and otherwise JPEG."""
    stream = io.BytesIO()
    if image.mode == "P":
        image.save(stream, image_format := "png", compress_level=1)
    else:
        image.save(stream, image_format := "jpeg", quality=85)
    return f"data:image/{image_format};base64,{base64.b64encode(stream.getvalue()).decode()}"
