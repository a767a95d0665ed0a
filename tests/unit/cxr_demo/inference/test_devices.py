import threading

import pytest
import torch

from cxr_demo.errors import CxrError
from cxr_demo.inference.devices import (
    ACCELERATOR_LOCK,
    count_busy_threads,
    mark_thread_busy,
    resolve_device,
)
from cxr_demo.inference.torch_backend import TorchBackend


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected"),
    [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")],
)
def test_auto_prefers_cuda_then_mps(has_cuda, has_mps, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert resolve_device("auto") == expected


def test_absent_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(CxrError, match="no cuda device"):
        resolve_device("cuda")


@pytest.mark.parametrize(("device", "is_serialized"), [("mps", True), ("cpu", False)])
def test_accelerator_calls_exclude_other_threads(device, is_serialized):
    is_blocked = []

    def try_lock():
        is_acquired = ACCELERATOR_LOCK.acquire(blocking=False)
        is_blocked.append(not is_acquired)
        if is_acquired:
            ACCELERATOR_LOCK.release()

    with TorchBackend(device).enter_inference():
        (thread := threading.Thread(target=try_lock)).start()
        thread.join()
    assert is_blocked == [is_serialized]


def test_busy_threads_are_counted_once_each():
    counts = []
    thread = threading.Thread(
        target=mark_thread_busy()(lambda: counts.append(count_busy_threads()))
    )
    with mark_thread_busy(), mark_thread_busy():
        thread.start()
        thread.join()
        counts.append(count_busy_threads())
    assert [*counts, count_busy_threads()] == [2, 1, 0]
