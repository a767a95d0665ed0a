"""The direction and the cost of imports."""

import re

import pytest

from tests.support.processes import ROOT, run_python

HEAVY_PACKAGES = {"torch", "gradio", "onnxruntime", "cv2", "matplotlib", "sklearn", "scipy"}


def test_imports_follow_the_layers_and_have_no_cycle():
    code = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    process = run_python("-c", code, "--no-cache")
    assert process.returncode == 0, process.stdout + process.stderr
    assert "0 broken" in process.stdout


@pytest.mark.parametrize("package", ["cxr_demo", "train"])
def test_package_has_at_most_seven_top_level_modules(package):
    assert len(list((ROOT / package).glob("[!_]*.py"))) <= 7


@pytest.mark.parametrize("package", ["cxr_demo", "train"])
def test_help_imports_no_heavy_package(package):
    process = run_python("-X", "importtime", "-m", package, "--help")
    assert process.returncode == 0, process.stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "argparse" in imported_modules
    assert not imported_modules & HEAVY_PACKAGES


def test_training_package_does_not_import_itself_by_name():
    """A wheel installs it as `cxr_train`, so only a relative import works under both names."""
    pattern = re.compile(r"^\s*(from train[\w.]* import|import train\b)", re.MULTILINE)
    paths = (ROOT / "train").rglob("*.py")
    assert [path for path in paths if pattern.search(path.read_text("utf-8"))] == []
