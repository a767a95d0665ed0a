import hashlib

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from cxr_demo.ui.examples import Examples
from cxr_demo.ui.page_routes import create_page_routes


@pytest.fixture(scope="module")
def client(analyzer, chest_image_path, tmp_path_factory):
    catalog_path = tmp_path_factory.mktemp("catalog") / "examples.toml"
    catalog_path.write_text(
        f'[[example]]\nlabel="covid"\nage_group="adult"\ncredit="A clinic, CC0"\n'
        f'url="unused/{chest_image_path.name}"\n'
        f'sha256="{hashlib.sha256(chest_image_path.read_bytes()).hexdigest()}"\n'
    )
    examples = Examples(chest_image_path.parent, catalog_path)
    examples.loader_thread.join()
    return TestClient(Starlette(routes=create_page_routes(analyzer, examples)))


def test_report_credits_an_example_and_renders_the_selected_layer(client, chest_image_path):
    content = chest_image_path.read_bytes()
    html = client.post("/page/report?example=0&layer=lesion", content=content).text
    assert "Credit: A clinic, CC0." in html
    assert "Lesion map" in html and "Grad-CAM for" not in html
    html = client.post("/page/report?layer=none", content=content).text
    assert "Credit" not in html and 'class="overlay"' not in html


@pytest.mark.parametrize(
    ("query", "expected_text"),
    [
        ("opacity=2", "opacity"),
        ("opacity=nan", "opacity"),
        ("layer=bones", "layer"),
        ("method=ScoreCAM", "ScoreCAM"),
        ("task=five", "five"),
        ("task=two&label=pneumonia", "pneumonia"),
    ],
)
def test_invalid_parameter_is_named(query, expected_text, client, chest_image_path):
    response = client.post(f"/page/report?{query}", content=chest_image_path.read_bytes())
    assert response.status_code == 400 and expected_text in response.json()["message"]


def test_unknown_example_returns_404(client):
    for path in ("/page/examples/1", "/page/examples/1/thumbnail"):
        assert client.get(path).status_code == 404


def test_scripts_are_revalidated(client):
    response = client.get("/page/static/main.js")
    assert (response.status_code, response.headers["cache-control"]) == (200, "no-cache")
