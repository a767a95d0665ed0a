"""One training sample, and a batch of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

import torch
from torch import Tensor
from torch.utils.data import default_collate

from cxr_demo.labels import UPRIGHT_INDEX

IGNORE_INDEX = -100  # an unknown class or finding label; cross-entropy's default ignore_index
LESION_LABEL = "other"  # the class of a normal image with synthetic lesions


class LungEdit(IntEnum):
    """An edit that needs a lung mask, and so is applied on the device by `BatchTransform`."""

    NONE = 0
    LESIONS = auto()
    SINGLE_LUNG = auto()
    TRUNCATED_LUNGS = auto()
    BLANKED_LUNGS = auto()
    TIGHT_CROP = auto()
    OPAQUE_LUNG = auto()


@dataclass
class Sample:
    """One image before augmentation. Images and masks are uint8 (1, S, S)."""

    image: Tensor
    lung_mask: Tensor
    lesion_mask: Tensor
    text_mask: Tensor
    finding_labels: Tensor  # (finding_count,): 1, 0 or IGNORE_INDEX
    source_prior: Tensor  # (class_count,): p(label | source)
    label: int
    has_lung_mask: bool
    has_lesion_mask: bool
    gate_label: int = UPRIGHT_INDEX
    orientation_index: int = UPRIGHT_INDEX  # applied after augmentation
    lung_edit: int = LungEdit.NONE


@dataclass
class Batch:
    """The fields of `Sample` with a leading batch axis."""

    image: Tensor
    lung_mask: Tensor
    lesion_mask: Tensor
    text_mask: Tensor
    finding_labels: Tensor
    source_prior: Tensor
    label: Tensor
    has_lung_mask: Tensor
    has_lesion_mask: Tensor
    gate_label: Tensor
    orientation_index: Tensor
    lung_edit: Tensor

    def to(self, device: torch.device) -> "Batch":
        """Return a copy on `device`, with images and masks as float32 in [0, 1]."""
        tensors = {name: tensor.to(device) for name, tensor in vars(self).items()}
        return Batch(
            **{
                name: tensor / 255 if tensor.dtype == torch.uint8 else tensor
                for name, tensor in tensors.items()
            }
        )

    def remove_labels(self, index: int) -> None:
        """Exclude the sample at `index` from every loss but the gate's."""
        self.label[index] = IGNORE_INDEX
        self.finding_labels[index] = IGNORE_INDEX
        self.has_lung_mask[index] = False
        self.has_lesion_mask[index] = False


def collate_samples(samples: Sequence[Sample]) -> Batch:
    """Stack each field of `samples`."""
    return Batch(**default_collate([vars(sample) for sample in samples]))
