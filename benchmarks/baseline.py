"""The baseline: torchxrayvision's DenseNet-121, untrained, with pytorch-grad-cam.

`python -m benchmarks.baseline PATH DEVICE` classifies a directory in batches with no heatmaps, or
one file with its heatmap.
"""

import sys
from pathlib import Path

import numpy as np
import pydicom
import torch
from PIL import Image
from pytorch_grad_cam import GradCAM
from torchxrayvision.models import DenseNet


class Baseline:
    def __init__(self, device: str) -> None:
        self._device = device
        self._model = DenseNet().eval().to(device)

    def compute_heatmap(self, path: Path) -> np.ndarray:
        """Classify one file, and return the top class's Grad-CAM: float32 (1, 224, 224)."""
        with GradCAM(self._model, [self._model.features[-1]]) as cam:
            return cam(_load_tensor(path)[None], None)

    @torch.inference_mode()
    def classify_files(self, paths: list[Path], batch_size: int = 16) -> None:
        for start in range(0, len(paths), batch_size):
            images = torch.stack([_load_tensor(path) for path in paths[start : start + batch_size]])
            self._model(images.to(self._device)).cpu()


def _load_tensor(path: Path) -> torch.Tensor:
    """Return (1, 224, 224) in [-1024, 1024]. Pillow is faster than the documented scikit-image."""
    if path.suffix == ".dicom":
        image = Image.fromarray((pydicom.dcmread(path).pixel_array >> 4).astype(np.uint8))
    else:
        image = Image.open(path).convert("L")
    pixels = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR), np.float32)
    return torch.from_numpy(pixels / 255 * 2048 - 1024)[None]


if __name__ == "__main__":
    input_path, baseline = Path(sys.argv[1]), Baseline(sys.argv[2])
    if input_path.is_dir():
        baseline.classify_files(sorted(input_path.iterdir()))
    else:
        baseline.compute_heatmap(input_path)
