import shutil
from dataclasses import replace

import pytest

from cxr_demo.errors import WeightsError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.models.serialization import hash_tensors, load_models
from tests.support.models import make_model_config, make_saved_model
from train.export import weights


@pytest.fixture(autouse=True)
def failing_export(monkeypatch):
    def export_graph(model, stage_index):
        raise KeyError("unsupported operator")

    monkeypatch.setattr(weights, "export_graph", export_graph)


def save_pair(directory, seed):
    unet = make_saved_model(make_model_config("unet"), seed=seed)
    wnet = make_saved_model(make_model_config("wnet"))
    wnet = replace(wnet, stages=[unet.stages[0], wnet.stages[1]])
    weights.save_models({"unet": unet, "wnet": wnet}, unet, directory, OutputWriter("fit"))
    return unet


def test_export_error_does_not_lose_the_weights(tmp_path, caplog):
    unet = save_pair(tmp_path, seed=0)
    loaded_stage = load_models(tmp_path)["unet"].stages[0]
    assert hash_tensors(loaded_stage.tensors) == hash_tensors(unet.stages[0].tensors)
    assert "unsupported operator" in caplog.text


def test_shared_first_stage_is_stored_once_and_checked(tmp_path):
    save_pair(tmp_path / "a", seed=0)
    save_pair(tmp_path / "b", seed=1)
    assert b"segmentation_head" not in (tmp_path / "a/wnet/model.safetensors").read_bytes()
    assert "segmentation_head.bias" in load_models(tmp_path / "a")["wnet"].stages[0].tensors
    shutil.copy(tmp_path / "b/unet/model.safetensors", tmp_path / "a/unet")
    with pytest.raises(WeightsError, match="a different one"):
        load_models(tmp_path / "a")
