from cxr_demo.models.serialization import WEIGHTS_FILE_NAMES
from train.export.space import collect_space_files, find_source_files, find_weights_files


def create_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return {directory / name for name in names}


def test_source_files_include_new_subpackages_and_exclude_stray_files(tmp_path):
    expected = create_files(
        tmp_path, ["new/a.py", "new/static/icons/a.svg", "new/templates/a.html"]
    )
    stray_names = ["patient.png", "weights/report.html", "ui/static/.env", "__pycache__/a.pyc"]
    create_files(tmp_path, stray_names)
    assert set(find_source_files(tmp_path)) == expected


def test_weights_files_exclude_unknown_names(tmp_path):
    create_files(tmp_path, [*WEIGHTS_FILE_NAMES[1:], "predictions.csv", "unet/patient.png"])
    assert set(find_weights_files(tmp_path)) == set(WEIGHTS_FILE_NAMES[1:])


def test_default_weights_are_uploaded_only_if_the_space_serves_them():
    assert "cxr_demo/weights/unet/config.json" in collect_space_files("bundled")
    assert "cxr_demo/weights/unet/config.json" not in collect_space_files("lab/models")


def test_weights_are_a_string_literal_in_the_generated_app():
    weights = "lab/models@it's{a}\"revision"
    code = compile(collect_space_files(weights)["app.py"], "app.py", "exec")
    assert weights in code.co_consts
