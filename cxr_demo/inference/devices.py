"""Select the device and the number of threads for inference."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cxr_demo.errors import CxrError

DEVICES = ("auto", "cpu", "cuda", "mps")
_MAX_WORKER_COUNT = 4  # networks this small cannot use more cores efficiently

# Held during every accelerator call: PyTorch's MPS backend aborts when threads call it at once.
ACCELERATOR_LOCK = threading.RLock()
_busy_thread_ids: list[int] = []  # a thread repeats if its calls are nested


def resolve_device(requested_device: str) -> str:
    """Return "cpu", "cuda" or "mps". "auto" prefers CUDA, then MPS."""
    if requested_device not in DEVICES:
        raise CxrError(f"Unknown device {requested_device!r}. Choose one of {', '.join(DEVICES)}.")
    if requested_device == "cpu" or (requested_device == "auto" and _lacks_gpu_driver()):
        return "cpu"
    import torch

    is_available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if requested_device == "auto":
        return next(filter(is_available.get, is_available), "cpu")
    if not is_available[requested_device]:
        raise CxrError(f"PyTorch finds no {requested_device} device. Use --device cpu or auto.")
    return requested_device


def get_worker_count() -> int:
    """Return the number of cores that this process may use, at most four."""
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), _MAX_WORKER_COUNT)
    return min(os.cpu_count() or 1, _MAX_WORKER_COUNT)


@contextmanager
def mark_thread_busy() -> Iterator[None]:
    """Count the calling thread as using a core, for `count_busy_threads`. Reentrant."""
    _busy_thread_ids.append(threading.get_ident())
    try:
        yield
    finally:
        _busy_thread_ids.remove(threading.get_ident())


def count_busy_threads() -> int:
    """Return how many of the process's threads are decoding an image or running a network."""
    return len(set(_busy_thread_ids))


def _lacks_gpu_driver() -> bool:
    """Detect Linux with no NVIDIA or AMD driver, without the seconds of importing torch."""
    if sys.platform != "linux" or "torch" in sys.modules or os.path.exists("/dev/kfd"):
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    return False
