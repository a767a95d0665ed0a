import torch

from tests.support.models import make_batch, make_lung_mask, make_sample
from train.config import IntensityConfig
from train.randomness import seed_everything
from train.transforms.intensity import augment_intensity


def test_intensity_transforms_change_pixels_and_preserve_anatomy():
    seed_everything(0)
    batch = make_batch(*[make_sample()] * 32)
    images = augment_intensity(batch.image, batch.text_mask, IntensityConfig())
    assert images.min() >= 0 and images.max() <= 1
    assert len({round(image.mean().item(), 4) for image in images}) > 24
    for image in images:
        pair = torch.stack([image.flatten(), make_lung_mask().flatten()])
        assert torch.corrcoef(pair)[0, 1] < -0.7
