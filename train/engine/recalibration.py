"""`python -m train calibrate`: change the calibration of saved models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.io.filesystem import write_atomically
from cxr_demo.labels import MODEL_DISPLAY_NAMES, NORMAL_LABEL
from cxr_demo.models.config import ModelConfig, serialize_config
from cxr_demo.models.factory import load_network
from cxr_demo.models.serialization import CONFIG_FILE_NAME, load_models

from ..datasets.image_cache import ImageCache
from ..datasets.manifest import ManifestRow
from .calibration import calibrate_classes, calibrate_findings, find_operating_point
from .validation import run_validation


@dataclass(frozen=True)
class CalibrationOptions:
    """What to change. None, or a class absent from `offsets`, keeps the stored value."""

    offsets: Mapping[str, float]  # added to the class logits
    sensitivity: float | None  # reached on `val` through the normal class's offset
    finding_names: Sequence[str] | None  # the findings to serve
    min_upright_probability: float | None
    lung_logit_threshold: float | None


def recalibrate_models(
    directory: Path,
    model_names: Sequence[str],
    rows: Sequence[ManifestRow],
    options: CalibrationOptions,
) -> None:
    """Apply `options` to the named models, calibrate on the `val` rows, and update the configs."""
    offsets, sensitivity, finding_names = (
        options.offsets,
        options.sensitivity,
        options.finding_names,
    )
    models = load_models(directory)
    wnet_config = models["wnet"].config
    required_classes = [*offsets, *([NORMAL_LABEL] if sensitivity else [])]
    _check_names("class", required_classes, wnet_config.classes)
    _check_names("finding", finding_names or [], wnet_config.finding_names)
    if sensitivity and NORMAL_LABEL in offsets:
        raise CxrError(f"--sensitivity sets the offset of {NORMAL_LABEL}. Remove it from --offset.")
    if finding_names is not None and "wnet" not in model_names:
        raise CxrError("Findings are stored with the W-Net. Remove --model unet.")
    rows = [row for row in rows if row.split == "val" and row.label in wnet_config.classes]
    if not rows:
        raise CxrError("The manifest has no `val` images of the models' classes.")
    cache = ImageCache(rows, wnet_config.image_size)
    for name in model_names:
        model = models[name]
        outputs = run_validation(load_network(model), cache)
        config = _apply_options(model.config, options)
        if sensitivity:
            point = find_operating_point(config, outputs, sensitivity)
            config.logit_offsets[NORMAL_LABEL] = point.normal_offset
            print(
                f"{MODEL_DISPLAY_NAMES[name]}: sensitivity {point.sensitivity:.1%} and specificity "
                f"{point.specificity:.1%} on {len(rows)} `val` images, abnormal against normal."
            )
        config = calibrate_classes(config, outputs)
        if name == "wnet":
            served_names = config.served_findings if finding_names is None else finding_names
            config = calibrate_findings(config, outputs, list(served_names))
        with write_atomically(model.directory / CONFIG_FILE_NAME) as temporary_path:
            temporary_path.write_bytes(serialize_config(config))
        print(f"Calibrated {model.directory}, with the offsets {config.logit_offsets}.")


def _apply_options(config: ModelConfig, options: CalibrationOptions) -> ModelConfig:
    fields = config.model_dump()
    fields["logit_offsets"] |= options.offsets
    if options.min_upright_probability is not None:
        fields["gate"]["min_upright_probability"] = options.min_upright_probability
    if options.lung_logit_threshold is not None:
        fields["maps"]["lung_logit_threshold"] = options.lung_logit_threshold
    return ModelConfig.model_validate(fields)


def _check_names(kind: str, names: Iterable[str], known_names: Sequence[str]) -> None:
    if unknown_names := sorted(set(names) - set(known_names)):
        raise CxrError(
            f"The models have no {kind} {', '.join(unknown_names)}. "
            f"They have: {', '.join(known_names) or 'none'}."
        )
