"""`python -m train fit`: decide which models to train, and leave a loadable weights directory."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.models.serialization import (
    CONFIG_FILE_NAME,
    MODEL_FILE_NAMES,
    SavedModel,
    load_saved_model,
)

from ..datasets.manifest import ManifestRow
from ..export.weights import save_models
from .checkpoint import History
from .curves import render_curves
from .pipeline import TrainingPipeline

logger = logging.getLogger(__name__)


def check_sources(
    rows: Sequence[ManifestRow],
    weighted_sources: Sequence[str],
    left_out_sources: Sequence[str],
    initial_models: dict[str, SavedModel] | None,
) -> None:
    """Raise `CxrError` for an unknown source, or a left-out one that is not really unseen."""
    sources = {row.source for row in rows}
    for flag, names in (("--source-weight", weighted_sources), ("--leave-out", left_out_sources)):
        if unknown_sources := sorted(set(names) - sources):
            raise CxrError(
                f"{flag}: the manifest has no source {', '.join(unknown_sources)}. "
                f"Its sources are {', '.join(sorted(sources))}."
            )
    for model in (initial_models or {}).values():
        _check_unseen(model, left_out_sources)


def _check_unseen(model: SavedModel, left_out_sources: Sequence[str]) -> None:
    record = model.config.training
    trained_sources = {*record.image_counts, *record.inherited_image_counts}
    if leaked_sources := sorted(trained_sources.intersection(left_out_sources)):
        raise CxrError(
            f"--leave-out: the weights in {model.directory} were trained on "
            f"{', '.join(leaked_sources)}. Start from weights that were not, or from ImageNet."
        )


def get_output_paths(directory: Path, name: str) -> list[Path]:
    """Return the files that training the model `name` writes, except its checkpoint."""
    model_paths = [directory / name / file_name for file_name in MODEL_FILE_NAMES]
    return [_get_curves_path(directory, name), *model_paths]


def fit_models(pipeline: TrainingPipeline, names: Sequence[str], writer: OutputWriter) -> None:
    """Train the models `names`, and save them only when all have finished.

    A model that this same run has already saved is left as it is, with its later calibration.
    A W-Net is built on the output directory's U-Net, which is trained first if it is absent.
    """
    directory = pipeline.output_directory
    stored_unet = _load_if_present(directory / "unet")
    stored_wnet = _load_if_present(directory / "wnet", stored_unet)
    models: dict[str, SavedModel] = {}
    histories: dict[str, History] = {}
    unet = stored_unet
    if not unet or ("unet" in names and not _is_finished(pipeline, "unet", unet)):
        for name in {"unet", *names}:
            writer.check_paths(*get_output_paths(directory, name))
        if "wnet" in names:
            pipeline.check_wnet_checkpoint()
        elif stored_wnet:
            _check_compatible(stored_wnet, pipeline)
            if stored_wnet.config.shared_first_stage_sha256:
                models["wnet"] = stored_wnet  # saved again, with its own copy of the old U-Net
        unet, histories["unet"] = pipeline.train_model("unet")
        models["unet"] = unet
    if "wnet" in names and not _is_finished(pipeline, "wnet", stored_wnet, unet):
        writer.check_paths(*get_output_paths(directory, "wnet"))
        _check_unseen(unet, pipeline.left_out_sources)
        models["wnet"], histories["wnet"] = pipeline.train_model("wnet", unet)
    if pipeline.accelerator.is_main_process:
        save_models(models, unet, directory, writer)
        for name, history in histories.items():
            curves = render_curves(history, MODEL_DISPLAY_NAMES[name])
            writer.write_bytes(_get_curves_path(directory, name), curves)
            print(f"Saved {directory / name}")
        if not histories:
            print(f"{directory} already holds the result of this run. Nothing was changed.")
    pipeline.accelerator.wait_for_everyone()


def _get_curves_path(directory: Path, name: str) -> Path:
    return directory / f"curves_{name}.png"


def _load_if_present(directory: Path, unet: SavedModel | None = None) -> SavedModel | None:
    """Return None for an absent or unloadable model, which training may replace."""
    try:
        return load_saved_model(directory, unet)
    except CxrError as error:
        if (directory / CONFIG_FILE_NAME).exists():
            logger.warning("%s", error)
        return None


def _is_finished(
    pipeline: TrainingPipeline, name: str, model: SavedModel | None, unet: SavedModel | None = None
) -> bool:
    run_digest = pipeline.compute_run_digest(name, unet)
    return model is not None and model.config.training.run_digest == run_digest


def _check_compatible(wnet: SavedModel, pipeline: TrainingPipeline) -> None:
    config = wnet.config
    if (config.classes, config.image_size) != (pipeline.classes, pipeline.cache.image_size):
        raise CxrError(
            f"{wnet.directory} has other classes or another image size, so a new U-Net beside it "
            "could not be loaded. Train both models, or choose another --out."
        )
