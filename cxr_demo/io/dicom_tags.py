"""Access to DICOM elements that may be absent, empty or malformed."""

import math
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io.decoding import call_decoder


def get_value(dataset: Dataset, keyword: str) -> Any:
    """Return the element's value, or None if it is absent or pydicom cannot parse it."""
    try:
        return call_decoder("DICOM", dataset.get, keyword)
    except ImageDecodeError:
        return None


def get_numbers(dataset: Dataset, keyword: str, allow_decimal_comma: bool = True) -> list[float]:
    """Return the element's values, or an empty list unless all are finite numbers."""
    value = get_value(dataset, keyword)
    texts = map(str, value if isinstance(value, MultiValue | list) else [value])
    try:
        numbers = [float(text.replace(",", ".") if allow_decimal_comma else text) for text in texts]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def get_integer(dataset: Dataset, keyword: str, default: int = 0) -> int:
    """Return the element's first value, or `default` if it has no numeric value."""
    numbers = get_numbers(dataset, keyword)
    return int(numbers[0]) if numbers else default


def get_code(dataset: Dataset, keyword: str) -> str:
    """Return a code string in upper case, or "" if it is absent."""
    return str(get_value(dataset, keyword) or "").strip().upper()


def has_value(dataset: Dataset, keyword: str) -> bool:
    """Whether the element is present and not empty, even if it is malformed."""
    value = get_value(dataset, keyword)
    return value is not None and value not in ("", [])
