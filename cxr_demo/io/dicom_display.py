"""The DICOM grayscale pipeline (PS3.3 C.11): modality transform, VOI transform and polarity.

pydicom's own functions unpack only 16-bit LUT data, and raise on malformed tags.
"""

import numpy as np
from pydicom import Dataset, Sequence

from cxr_demo.io.dicom_tags import get_code, get_integer, get_numbers, get_value, has_value
from cxr_demo.io.intensity import TransferFunction

# A VOI transform is unusable if it saturates more than these fractions of the image's center.
_MAX_FRACTION_AT_ONE_END = 0.3
_MAX_FRACTION_AT_BOTH_ENDS = 0.5
_MIN_LEVEL_COUNT = 32


def build_transfer_function(
    dataset: Dataset, values: np.ndarray
) -> tuple[TransferFunction, list[str]]:
    """Return the function from stored values to brightness, and a note for each ignored tag.

    Args:
        dataset: The file's elements.
        values: Its stored values, of shape (H, W), on which each VOI transform is tested.
    """
    notes = []
    modality_transform = _build_lut(dataset, "ModalityLUTSequence")
    if modality_transform is None and has_value(dataset, "ModalityLUTSequence"):
        notes.append("The DICOM ModalityLUTSequence is invalid and was ignored.")
    apply_modality = modality_transform or _build_rescale(dataset)

    height, width = values.shape
    stride = max(1, min(height, width) // 64)
    center = values[height // 5 : -height // 5 : stride, width // 5 : -width // 5 : stride]
    sample = apply_modality(center[np.isfinite(center)].astype(np.float32))
    apply_voi: TransferFunction = np.asarray
    ignored_tags, replacement = [], "the full pixel range"
    for keyword, name, transform in (
        ("VOILUTSequence", "VOI LUT", _build_lut(dataset, "VOILUTSequence")),
        ("WindowWidth", "window", _build_window(dataset)),
    ):
        if transform and not _saturates_image(transform, sample):
            apply_voi, replacement = transform, f"the {name}"
            break
        if has_value(dataset, keyword):
            ignored_tags.append(f"{name} {'saturates the image' if transform else 'is invalid'}")
    if ignored_tags:
        notes.append(f"The DICOM {' and the '.join(ignored_tags)}, so {replacement} was used.")

    sign = -1 if is_inverted(dataset) else 1
    return lambda stored: sign * apply_voi(apply_modality(stored)), notes


def is_inverted(dataset: Dataset) -> bool:
    """Whether high values are dark. A file with both tags is inverted only once."""
    return (
        get_code(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or get_code(dataset, "PresentationLUTShape") == "INVERSE"
    )


def _build_rescale(dataset: Dataset) -> TransferFunction:
    slope = next(iter(get_numbers(dataset, "RescaleSlope")), 1) or 1
    intercept = next(iter(get_numbers(dataset, "RescaleIntercept")), 0)
    return lambda values: values * slope + intercept


def _build_lut(dataset: Dataset, keyword: str) -> TransferFunction | None:
    """Return the sequence's first lookup table, or None if it is absent, empty or short."""
    sequence = get_value(dataset, keyword)
    if not isinstance(sequence, Sequence) or not sequence:
        return None
    descriptor = get_numbers(sequence[0], "LUTDescriptor")
    if len(descriptor) != 3:
        return None
    entry_count, first_input, bit_depth = (int(number) for number in descriptor)
    entry_count = entry_count % 2**16 or 2**16
    if get_integer(dataset, "PixelRepresentation") == 1 and first_input >= 2**15:
        first_input -= 2**16
    data = get_value(sequence[0], "LUTData")
    if isinstance(data, bytes):
        is_big_endian = dataset.original_encoding[1] is False
        words = np.frombuffer(data, ">u2" if is_big_endian else "<u2", len(data) // 2)
    else:
        words = np.array(get_numbers(sequence[0], "LUTData"))
    if bit_depth <= 8 and len(words) == (entry_count + 1) // 2:  # two entries in each word
        words = words.astype("<u2").view(np.uint8)
    if len(words) < entry_count:
        return None
    table = words[:entry_count].astype(np.float32)
    return lambda values: table.take(
        (values.round() - first_input).clip(0, entry_count).astype(np.intp), mode="clip"
    )


def _build_window(dataset: Dataset) -> TransferFunction | None:
    """Return the first window, with outputs from 0 to 1, or None if it is absent or invalid."""
    # A comma may also separate several windows, so it is not read as a decimal point.
    centers = get_numbers(dataset, "WindowCenter", allow_decimal_comma=False)
    widths = get_numbers(dataset, "WindowWidth", allow_decimal_comma=False)
    if not centers or not widths:
        return None
    center, width, function = centers[0], widths[0], get_code(dataset, "VOILUTFunction")
    if function not in ("SIGMOID", "LINEAR_EXACT"):
        center, width = center - 0.5, width - 1
    if width <= 0:
        return None
    if function == "SIGMOID":
        return lambda values: 0.5 + np.tanh(2 * (values - center) / width) / 2
    return lambda values: ((values - center) / width + 0.5).clip(0, 1)


def _saturates_image(transform: TransferFunction, sample: np.ndarray) -> bool:
    """Whether `transform` flattens much of `sample`, or leaves it only a few gray levels."""
    if not sample.size:
        return False
    # Pixels that are already at an extreme, such as a border, are no fault of the transform.
    sample = sample[(sample > sample.min()) & (sample < sample.max())]
    if not sample.size:
        return False
    outputs = transform(sample)
    tolerance = np.ptp(outputs) / 500
    dark_fraction = np.mean(outputs <= outputs.min() + tolerance)
    bright_fraction = np.mean(outputs >= outputs.max() - tolerance)
    return bool(
        max(dark_fraction, bright_fraction) > _MAX_FRACTION_AT_ONE_END
        or dark_fraction + bright_fraction > _MAX_FRACTION_AT_BOTH_ENDS
        or len(np.unique(outputs)) < min(_MIN_LEVEL_COUNT, len(np.unique(sample)) // 2)
    )
