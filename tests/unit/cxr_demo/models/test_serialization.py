import json
import shutil

import pytest

from cxr_demo.errors import WeightsError
from cxr_demo.models.config import GateConfig
from cxr_demo.models.serialization import (
    BUNDLED_WEIGHTS_DIRECTORY,
    SavedModel,
    compute_format1_version,
    compute_version,
    load_models,
)
from tests.support.helpers import FORMAT1_DIRECTORY


def edit_config(directory, **fields):
    path = directory / "wnet/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda path: (path / "unet/model.safetensors").unlink(), "is missing"),
        (lambda path: (path / "wnet/model.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda path: shutil.copy(path / "unet/model.safetensors", path / "wnet"), "do not fit"),
        (lambda path: edit_config(path, classes=["a", "b", "c"]), "do not fit"),
        (lambda path: edit_config(path, classes=["a", "b"]), "differ in classes"),
        (lambda path: edit_config(path, classes=["a", "a"]), "duplicate"),
        (lambda path: edit_config(path, temperature=0), "temperature"),
        (lambda path: edit_config(path, format_version=3), "Upgrade"),
        (lambda path: (path / "wnet/config.json").write_text("[]"), "not a cxr-demo model config"),
    ],
)
def test_invalid_weights_raise_an_error_with_the_cause(corrupt, expected_message, tmp_path):
    corrupt(shutil.copytree(FORMAT1_DIRECTORY, tmp_path / "weights"))
    with pytest.raises(WeightsError, match=expected_message):
        load_models(tmp_path / "weights")


def test_format1_config_is_migrated_whole():
    stored = json.loads((FORMAT1_DIRECTORY / "wnet/config.json").read_text())
    config = load_models(FORMAT1_DIRECTORY)["wnet"].config
    assert (config.classes, config.image_size) == (stored["classes"], stored["film_size"])
    assert config.stage_logit_weights == [0.5, 0.5]
    assert config.logit_offsets == {"pneumonia": 0.3}
    assert config.temperature == stored["temperature"]
    assert config.confidence_threshold == stored["inconclusive_below"]
    assert config.training.hyperparameters == stored["training"]["recipe"]
    assert config.training.image_counts == stored["training"]["films"]


def test_format1_version_equals_the_one_in_stored_metrics():
    stored = json.loads((FORMAT1_DIRECTORY / "metrics.json").read_text())
    assert compute_format1_version(load_models(FORMAT1_DIRECTORY)) == stored["version"]


def test_version_changes_with_every_field_that_affects_a_result():
    models = load_models(FORMAT1_DIRECTORY)
    unet, config = models["unet"], models["unet"].config

    def compute_version_with(**fields):
        edited = SavedModel(unet.directory, config.model_copy(update=fields), unet.stages)
        return compute_version(models | {"unet": edited})

    versions = [
        compute_version(models),
        compute_version_with(image_size=96),
        compute_version_with(stages=[config.stages[0].model_copy(update={"input_size": 96})]),
        compute_version_with(temperature=9.0),
        compute_version_with(gate=GateConfig(min_upright_probability=0.1)),
    ]
    assert len(set(versions)) == len(versions)
    record = config.training.model_copy(update={"run_digest": "other"})
    assert compute_version_with(training=record) == versions[0]


def test_both_bundled_weight_sets_total_under_40_mb():
    paths = BUNDLED_WEIGHTS_DIRECTORY.parent.glob("*weights/**/*")
    assert 10e6 < sum(path.stat().st_size for path in paths) < 40e6
