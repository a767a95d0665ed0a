"""Serve the page's scripts and stylesheets."""

from pathlib import Path

from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

STATIC_DIRECTORY = Path(__file__).with_name("static")
STATIC_URL_PATH = "page/static"

# In cascade order. The first three are in cxr_demo/reporting/static.
_STYLESHEET_NAMES = ("theme", "result", "evidence", "controls", "page", "viewer", "paper", "batch")


class _RevalidatedStaticFiles(StaticFiles):
    """Makes browsers revalidate each file, so that an upgrade never runs a cached script."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def create_static_route() -> Mount:
    """Return the route of the static files of `cxr_demo.ui` and `cxr_demo.reporting`."""
    packages: list[str | tuple[str, str]] = [
        ("cxr_demo.ui", "static"),
        ("cxr_demo.reporting", "static"),
    ]
    return Mount(f"/{STATIC_URL_PATH}", _RevalidatedStaticFiles(packages=packages))


def format_head_links() -> str:
    """Return `<link>` tags that load the stylesheets, and fetch all scripts in parallel."""
    links = [("stylesheet", f"{name}.css") for name in _STYLESHEET_NAMES]
    links += [("modulepreload", path.name) for path in sorted(STATIC_DIRECTORY.glob("*.js"))]
    return "".join(f'<link rel="{rel}" href="{STATIC_URL_PATH}/{name}">' for rel, name in links)
