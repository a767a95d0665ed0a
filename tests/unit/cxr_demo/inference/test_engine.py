import json
import shutil

import numpy as np
import pytest

from cxr_demo import Analyzer, CxrError
from tests.support.helpers import FORMAT1_DIRECTORY


@pytest.mark.parametrize(("fast", "backend_name"), [(True, "onnx"), (False, "torch")])
def test_format1_weights_give_the_released_probabilities(fast, backend_name):
    analyzer = Analyzer.load(FORMAT1_DIRECTORY, "cpu", fast)
    blocks = np.random.default_rng(0).integers(256, size=(3, 8, 8), dtype=np.uint8)
    actual = analyzer.predict_probabilities(blocks.repeat(8, 1).repeat(8, 2))
    assert analyzer.engine.backend.name == backend_name
    for name, expected in json.loads(
        (FORMAT1_DIRECTORY / "probabilities.json").read_text()
    ).items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-4)


def test_missing_graph_falls_back_to_pytorch_with_a_warning(tmp_path, caplog):
    directory = shutil.copytree(FORMAT1_DIRECTORY, tmp_path / "weights")
    (directory / "wnet/second_u.onnx").unlink()
    assert Analyzer.load(directory, "cpu").engine.backend.name == "torch"
    assert "second_u.onnx" in caplog.text


def test_config_with_another_encoder_is_an_error(tmp_path):
    path = shutil.copytree(FORMAT1_DIRECTORY, tmp_path / "weights") / "wnet/config.json"
    path.write_text(path.read_text().replace("test_efficientnet", "test_resnet"))
    with pytest.raises(CxrError, match="do not fit"):
        Analyzer.load(tmp_path / "weights", "cpu")
