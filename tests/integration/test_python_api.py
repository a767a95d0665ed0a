import re
import runpy
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

import cxr_demo
from tests.support.helpers import ROOT


@pytest.fixture(scope="module", params=["unet", "wnet"])
def named_model(request):
    return request.param, cxr_demo.load_model(request.param)


def test_module_matches_the_analyzer(named_model, analyzer, chest_image):
    name, model = named_model
    page = ImageOps.expand(chest_image, 90, 255)
    images = [chest_image, page, ImageOps.invert(chest_image).rotate(90, expand=True)]
    batch = torch.stack([cxr_demo.preprocess_image(image) for image in images])
    assert (batch.shape, batch.dtype, model.training) == ((3, 1, 224, 224), torch.float32, False)
    with torch.no_grad():
        probabilities, embeddings = model(batch).softmax(1), model.embed(batch)
    for image, row in zip(images, probabilities.tolist(), strict=True):
        expected = analyzer.analyze(image).models[name].probabilities
        assert dict(zip(model.classes, row, strict=True)) == pytest.approx(expected, abs=0.01)
    assert embeddings.ndim == 2 and len(embeddings) == 3


def test_stock_grad_cam_works_on_the_first_convolution(named_model, chest_image):
    _, model = named_model
    layer = next(module for module in model.modules() if isinstance(module, torch.nn.Conv2d))
    batch = cxr_demo.preprocess_image(chest_image).expand(len(model.classes), 1, -1, -1)
    targets = [ClassifierOutputTarget(index) for index in range(len(batch))]
    with GradCAM(model, [layer]) as grad_cam:
        heatmaps = grad_cam(batch, targets)
    assert heatmaps.shape == (len(batch), 224, 224)
    assert heatmaps.max() > 0.9 and not np.allclose(heatmaps[0], heatmaps[-1])


def test_orientation_correction_can_be_disabled(chest_image):
    upside_down = chest_image.rotate(180)
    corrected = cxr_demo.preprocess_image(upside_down)
    assert torch.equal(corrected, cxr_demo.preprocess_image(chest_image))
    uncorrected = cxr_demo.preprocess_image(upside_down, correct_orientation=False)
    assert (uncorrected.flip(1, 2) - corrected).abs().mean() < 0.02


def test_rejected_image_is_preprocessed_with_a_warning(caplog):
    assert cxr_demo.preprocess_image(Image.radial_gradient("L")).shape == (1, 224, 224)
    assert "rejects this image" in caplog.text


def test_errors_name_the_cause():
    with pytest.raises(cxr_demo.CxrError, match="Unknown model name 'vnet'"):
        cxr_demo.load_model("vnet")
    with pytest.raises(cxr_demo.CxrError, match="empty"):
        cxr_demo.preprocess_image(b"")


def test_tutorial_runs(chest_image_path, chest_image, tmp_path, monkeypatch):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S
    )
    monkeypatch.chdir(tmp_path)
    shutil.copy(chest_image_path, "chest.png")
    (tmp_path / "tutorial.py").write_text("\n".join(blocks))
    variables = runpy.run_path("tutorial.py")
    assert Image.open("lungs.png").size == chest_image.size
    assert Image.open("comparison.png").mode == "RGB"
    expected = list(variables["prediction"].probabilities.values())
    assert variables["probabilities"][0].tolist() == pytest.approx(expected, abs=0.01)
    assert variables["encoder_cam"].max() > 0
