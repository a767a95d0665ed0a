"""Run stages in PyTorch, on a CPU or an accelerator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from cxr_demo.inference.devices import ACCELERATOR_LOCK
from cxr_demo.models.factory import get_stages, load_network
from cxr_demo.models.serialization import SavedModel


class TorchBackend:
    """The backend whose arrays are tensors on `device`."""

    name = "torch"

    def __init__(self, device: str) -> None:
        self._device = device
        self._lock = nullcontext() if device == "cpu" else ACCELERATOR_LOCK

    def load_stage(self, model: SavedModel, stage_index: int) -> Callable[..., Any]:
        """Return the stage's module on the device."""
        stage = get_stages(load_network(model))[stage_index]
        with self._lock:
            return stage.to(self._device)

    @contextmanager
    def enter_inference(self) -> Iterator[None]:
        """Disable gradients, and serialize access to an accelerator."""
        with self._lock, torch.no_grad():
            yield

    def convert_input(self, images: np.ndarray) -> torch.Tensor:
        """Convert uint8 (B, S, S) to float32 (B, 1, S, S) in [0, 1] on the device."""
        return torch.tensor(images[:, None]).to(self._device) / 255

    def convert_output(self, tensor: torch.Tensor) -> np.ndarray:
        """Copy `tensor` to a NumPy array."""
        return tensor.cpu().numpy()
