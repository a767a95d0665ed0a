import pytest

from tests.support.models import make_batch, make_sample
from train.randomness import seed_everything
from train.transforms.synthetic_lesions import synthesize_lesions


@pytest.mark.parametrize("seed", range(3))
def test_lesions_are_bright_inside_the_lungs_and_under_their_mask(seed):
    seed_everything(seed)
    batch = make_batch(*[make_sample()] * 6)
    images, lesion_masks = synthesize_lesions(batch.image, batch.lung_mask)
    added = images - batch.image
    assert added.min() >= 0
    assert not added[batch.lung_mask == 0].any()
    assert (lesion_masks.amax((1, 2, 3)) > 0.5).all()
    assert added[lesion_masks > 0.5].mean() > 20 * added[lesion_masks < 0.1].mean()
