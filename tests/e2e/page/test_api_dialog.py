import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect


def test_snippets_run_as_printed(page, chest_image_path, analyzer, tmp_path):
    shutil.copy(chest_image_path, tmp_path / "chest.png")
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": search_path, "HF_HUB_DISABLE_TELEMETRY": "1"}
    expected_label = analyzer.analyze(chest_image_path).models["wnet"].label
    page.get_by_role("button", name="Use via API").click()
    for title, interpreter in [("Python", sys.executable), ("Command line", "sh"), ("cURL", "sh")]:
        snippet = page.get_by_role("region", name=title).locator("code").inner_text()
        process = subprocess.run(
            [interpreter, "-c", snippet], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        output = process.stdout.replace("'", '"').replace(" ", "")
        assert f'"label":"{expected_label}"' in output, title


def test_enter_on_close_closes_the_dialog(page):
    page.get_by_role("button", name="API", exact=True).press("Enter")
    page.get_by_role("button", name="Close").press("Enter")
    expect(page.get_by_role("button", name="API", exact=True)).to_be_focused()
    expect(page.get_by_role("dialog")).to_be_hidden()
