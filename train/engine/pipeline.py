"""Train and calibrate the U-Net and the W-Net on a manifest's rows."""

import copy
import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from cxr_demo.errors import CxrError
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models.config import ModelConfig, TrainingRecord
from cxr_demo.models.factory import Network, get_stages, load_network
from cxr_demo.models.functional import resize
from cxr_demo.models.serialization import (
    BUNDLED_WEIGHTS_DIRECTORY,
    SavedModel,
    hash_tensors,
    load_saved_model,
)

from ..config import DEFAULT_INPUT_SIZE, TrainingConfig
from ..datasets.dataset import ChestXrayDataset
from ..datasets.image_cache import ImageCache, choose_image_size
from ..datasets.manifest import NOT_FRONTAL_LABEL, ManifestRow
from ..export.weights import convert_to_saved_model
from ..losses import ModelLoss
from ..randomness import seed_everything
from ..transforms.pipeline import BatchTransform
from .calibration import calibrate_classes, calibrate_findings
from .checkpoint import (
    Checkpoint,
    Format1Checkpoint,
    History,
    get_checkpoint_path,
    load_checkpoint,
)
from .initialization import (
    adopt_first_stage,
    build_model_config,
    initialize_network,
    load_format1_checkpoint,
)
from .optimizer import freeze_layers
from .trainer import Trainer
from .validation import run_validation

_PROGRESS_VALIDATION_IMAGE_COUNT = 240

logger = logging.getLogger(__name__)


@dataclass
class TrainingPipeline:
    """Decodes the `train` and `val` rows once, and trains either model on them.

    Args:
        output_directory: Receives the checkpoints.
        initial_models: The weights to fine-tune. None starts from ImageNet or from scratch.
        overwrite: Whether to discard a checkpoint of a different run.
    """

    rows: Sequence[ManifestRow]
    classes: list[str]
    config: TrainingConfig
    output_directory: Path
    accelerator: Accelerator
    initial_models: dict[str, SavedModel] | None = None
    left_out_sources: Sequence[str] = ()
    overwrite: bool = False
    is_demonstration: bool = False

    def __post_init__(self) -> None:
        self.rows = select_training_rows(self.rows, self.classes, self.left_out_sources)
        self._train_rows = [row for row in self.rows if row.split == "train"]
        chest_rows = [row for row in self._train_rows if row.label != NOT_FRONTAL_LABEL]
        # Fine-tuning without negatives would degrade the gate, so it is frozen with its encoder.
        self._freezes_gate = bool(self.initial_models) and len(chest_rows) == len(self._train_rows)
        if self.initial_models and (
            self.initial_models["wnet"].config.stage_link == "pooled_features"
        ):
            self.config = replace(self.config, stage_link="pooled_features")
        if self._freezes_gate:
            self.config = replace(self.config, gate=None)
        self._finding_names = sorted(
            {
                name
                for row in chest_rows
                for name, is_positive in row.findings.items()
                if is_positive
            }
        )
        self.cache = ImageCache(self.rows, self._choose_image_size(chest_rows))

    def _choose_image_size(self, rows: Sequence[ManifestRow]) -> int:
        """Return the cache's image size. Fine-tuning never reduces it, so the ROI keeps detail."""
        input_size = self.config.input_size
        if not self.initial_models:
            return choose_image_size(rows, input_size or DEFAULT_INPUT_SIZE)
        initial_size = self.initial_models["unet"].config.image_size
        return max(initial_size, choose_image_size(rows, input_size) if input_size else 0)

    def get_settings(self, name: str, unet: SavedModel | None = None) -> dict[str, Any]:
        """Return everything that determines the weights of the model `name`."""
        initial_stages = self.initial_models[name].stages if self.initial_models else []
        return asdict(self.config) | {
            "classes": self.classes,
            "process_count": self.accelerator.num_processes,
            "training_data_digest": self.cache.digest,
            "initial_weights_digest": [hash_tensors(stage.tensors) for stage in initial_stages],
            "unet_digest": hash_tensors(unet.stages[0].tensors) if unet else None,
        }

    def compute_run_digest(self, name: str, unet: SavedModel | None = None) -> str:
        """Return the hash of `get_settings`, which a finished model's config stores."""
        return hashlib.sha256(repr(self.get_settings(name, unet)).encode()).hexdigest()

    def check_wnet_checkpoint(self) -> None:
        """Raise `CxrError` if the W-Net's checkpoint cannot resume, before a U-Net is trained."""
        settings = self.get_settings("wnet")
        del settings["unet_digest"]
        load_checkpoint(
            get_checkpoint_path(self.output_directory, "wnet"), settings, self.overwrite
        )

    def train_model(self, name: str, unet: SavedModel | None = None) -> tuple[SavedModel, History]:
        """Train and calibrate one model, continuing its checkpoint if there is one.

        Args:
            name: "unet" or "wnet".
            unet: The trained U-Net, for a W-Net. It becomes the frozen first stage, unless
                `config.stage_link` makes the W-Net train its own.
        """
        settings = self.get_settings(name, unet)
        checkpoint_path = get_checkpoint_path(self.output_directory, name)
        checkpoint = load_checkpoint(checkpoint_path, settings, self.overwrite)
        shared_unet = unet if self.config.stage_link == "roi_features" else None
        seed_everything(self.config.seed, MODEL_NAMES.index(name))
        initial_model = self.initial_models[name] if self.initial_models else None
        model_config = build_model_config(
            name,
            self.config,
            self.classes,
            self._finding_names,
            self.cache.image_size,
            initial_model.config if initial_model else None,
        )
        if shared_unet:
            model_config = adopt_first_stage(model_config, shared_unet)
        network = initialize_network(model_config, self.config, initial_model, shared_unet)
        freeze_layers(network, self.config, bool(shared_unet), self._freezes_gate)
        if isinstance(checkpoint, Format1Checkpoint):
            load_format1_checkpoint(network, model_config, checkpoint, checkpoint_path)
        # A frozen first stage has no losses, so no gate samples are drawn for it.
        config = replace(self.config, gate=None) if shared_unet else self.config

        def validate() -> dict[str, float]:
            outputs = run_validation(network, self.cache, _PROGRESS_VALIDATION_IMAGE_COUNT)
            return outputs.summarize(self.classes)

        trainer = Trainer(
            network,
            ChestXrayDataset(self.cache, model_config, config),
            self._create_transform(network, model_config, config, bool(shared_unet)),
            ModelLoss(model_config, config, trains_first_stage=not shared_unet),
            validate,
            config,
            self.accelerator,
            checkpoint_path,
            settings,
        )
        history = trainer.run(checkpoint if isinstance(checkpoint, Checkpoint) else None)
        record = self._create_record(name, unet)
        model = convert_to_saved_model(
            network,
            model_config.model_copy(update={"training": record}),
            self.output_directory / name,
        )
        return self._calibrate(model), history

    def _create_transform(
        self, network: Network, model_config: ModelConfig, config: TrainingConfig, is_frozen: bool
    ) -> BatchTransform:
        """Choose the lung segmenter: the first stage itself, or a teacher if masks are scarce."""
        first_stage = segmenter = get_stages(network)[0]
        mask_count = sum(bool(row.lung_mask) for row in self._train_rows)
        if not is_frozen and self.initial_models and mask_count < config.min_lung_mask_count:
            segmenter = copy.deepcopy(first_stage)
        elif not is_frozen and not mask_count:
            logger.info("The manifest has no lung masks, so the bundled U-Net predicts them.")
            segmenter = get_stages(
                load_network(load_saved_model(BUNDLED_WEIGHTS_DIRECTORY / "unet"))
            )[0]
        segmenter.to(self.accelerator.device).eval()

        @torch.no_grad()
        def segment_lungs(images: Tensor) -> Tensor:
            with self.accelerator.autocast():
                return resize(segmenter(images).lung_logits, images.shape[-1]).sigmoid()

        has_teacher = segmenter is not first_stage
        return BatchTransform(
            config,
            model_config,
            segment_lungs,
            distills_masks=has_teacher,
            has_trained_segmenter=has_teacher or is_frozen or bool(self.initial_models),
        )

    def _create_record(self, name: str, unet: SavedModel | None) -> TrainingRecord:
        image_counts = Counter(row.source for row in self._train_rows)
        inherited_counts: Counter[str] = Counter()
        for model in (self.initial_models or {}).values():
            record = model.config.training
            inherited_counts |= Counter(record.image_counts) | Counter(
                record.inherited_image_counts
            )
        if unet:
            inherited_counts |= Counter(unet.config.training.inherited_image_counts)
            inherited_counts |= Counter(unet.config.training.image_counts) - image_counts
        return TrainingRecord(
            hyperparameters=asdict(self.config),
            image_counts=image_counts,
            inherited_image_counts=inherited_counts,
            left_out_sources=list(self.left_out_sources),
            run_digest=self.compute_run_digest(name, unet),
            is_demonstration=self.is_demonstration,
        )

    def _calibrate(self, model: SavedModel) -> SavedModel:
        """Calibrate the half-precision weights, which are the ones that will be served."""
        network = load_network(model).to(self.accelerator.device)
        outputs = run_validation(network, self.cache)
        config = calibrate_classes(model.config, outputs)
        if config.stage_link:
            config = calibrate_findings(config, outputs, config.finding_names)
        return replace(model, config=config)


def select_training_rows(
    rows: Sequence[ManifestRow], classes: list[str], left_out_sources: Sequence[str]
) -> list[ManifestRow]:
    """Return the `train` and `val` rows outside `left_out_sources`, or raise `CxrError`."""
    rows = [r for r in rows if r.split in ("train", "val") and r.source not in left_out_sources]
    if len(classes) < 2:
        raise CxrError("Training needs two or more classes.")
    if missing_classes := set(classes) - {row.label for row in rows if row.split == "train"}:
        raise CxrError(
            f"No `train` image is labelled {', '.join(sorted(missing_classes))}. "
            "Add some, or name the classes to learn with --classes."
        )
    if not any(row.split == "val" and row.label in classes for row in rows):
        raise CxrError("The manifest has no `val` images, which calibration needs.")
    return rows
