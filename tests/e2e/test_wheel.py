"""The installed package, run from a directory that is not a checkout."""

import shutil

import pytest

from tests.support.processes import ROOT, run_python
from train.export.space import collect_space_files

STRAY_FILE_NAMES = ["cxr_demo/weights/predictions.csv", "cxr_demo/weights/report.html"]
NEW_FILE_NAMES = ["cxr_demo/new/__init__.py", "cxr_demo/new/static/icons/a.svg"]


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    for name in ("cxr_demo", "train"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__py*", ".*"))
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    for name in STRAY_FILE_NAMES + NEW_FILE_NAMES:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return directory


@pytest.fixture(scope="module")
def site_directory(source_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    process = run_python("-m", "pip", "install", *options, "--target", directory, source_directory)
    assert process.returncode == 0, process.stderr
    return directory


@pytest.fixture
def run_installed_command(site_directory, tmp_path):
    def run_command(name, *arguments):
        env = {"PYTHONPATH": str(site_directory), "HF_HUB_OFFLINE": "1"}
        process = run_python(site_directory / "bin" / name, *arguments, env=env, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_command


def list_files(directory, package_name):
    paths = (directory / package_name).rglob("*")
    return {
        path.relative_to(directory).as_posix()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_wheel_and_space_have_every_package_file(source_directory, site_directory):
    expected = list_files(source_directory, "cxr_demo") - set(STRAY_FILE_NAMES)
    assert list_files(site_directory, "cxr_demo") == expected
    space_files = {name for name in collect_space_files("bundled") if name.startswith("cxr_demo/")}
    assert space_files == expected - set(NEW_FILE_NAMES)


def test_training_package_is_installed_under_its_own_name(source_directory, site_directory):
    expected = {f"cxr_{name}" for name in list_files(source_directory, "train")}
    assert list_files(site_directory, "cxr_train") == expected
    assert not (site_directory / "train").exists()


def test_predict_writes_a_report(run_installed_command, chest_image_path, tmp_path):
    run_installed_command("cxr-demo", "predict", chest_image_path, "--reports", "reports")
    assert "W-Net" in (tmp_path / "reports/chest.png.html").read_text("utf-8")


def test_training_commands_run(run_installed_command, custom_dataset_directory, tmp_path):
    assert run_installed_command("cxr-train", "--help").startswith("usage: cxr-train")
    run_installed_command("cxr-train", "import", custom_dataset_directory)
    assert (tmp_path / "runs/data/manifest.csv").is_file()
    upload_plan = run_installed_command("cxr-train", "deploy", "lab/space", "--dry-run")
    assert "  requirements.txt  " in upload_plan and "  LICENSE  " in upload_plan
    assert "  0 bytes" not in upload_plan.partition("  cxr_demo/")[0]
