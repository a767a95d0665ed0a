"""Analyze a chest X-ray with a U-Net and a W-Net. For research and teaching, not for diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING

from cxr_demo.errors import CxrError

if TYPE_CHECKING:
    from cxr_demo.analyzer import Analyzer
    from cxr_demo.research.pytorch import load_model, preprocess_image
    from cxr_demo.results import Prediction, Result

__all__ = ["Analyzer", "CxrError", "Prediction", "Result", "load_model", "preprocess_image"]

# These names are imported on first use, so that `--help` is fast and `Analyzer` needs no torch.
_LAZY_MODULE_NAMES = {
    "Analyzer": "analyzer",
    "Prediction": "results",
    "Result": "results",
    "load_model": "research.pytorch",
    "preprocess_image": "research.pytorch",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULE_NAMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
