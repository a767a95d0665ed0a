import numpy as np
import pytest

from train.evaluation import localization


def test_pointing_game_uses_the_peak_at_any_resolution():
    box_mask, heatmap = localization.rasterize_boxes([(0.5, 0, 1, 0.25)]), np.zeros((8, 8))
    heatmap[1, 6] = 0.5
    assert localization.is_peak_inside(heatmap, box_mask)
    heatmap[6, 1] = 0.6
    assert not localization.is_peak_inside(heatmap, box_mask)


def test_empty_heatmap_has_no_peak():
    assert not localization.is_peak_inside(np.zeros((8, 8)), np.ones((8, 8), bool))


def test_boxes_of_a_sideways_image_are_rotated_upright():
    """One counterclockwise turn moves the top right corner to the top left."""
    actual = localization.rasterize_boxes([(0, 0, 0.25, 0.5)], quarter_turns=1)
    assert np.array_equal(actual, localization.rasterize_boxes([(0.5, 0, 1, 0.25)]))


def test_coverage_counts_only_visible_values_inside_the_lungs():
    lung_mask, heatmap = np.zeros((16, 16), bool), np.full((8, 8), 0.05)
    lung_mask[:, :8] = True
    heatmap[:2] = heatmap[:, 4:] = 0.5
    assert localization.measure_coverage(heatmap, lung_mask) == pytest.approx(0.25)


def test_most_common_point_is_in_the_intersection():
    masks = [localization.rasterize_boxes([box]) for box in ((0, 0, 0.6, 0.3), (0.5, 0.2, 1, 1))]
    point = localization.find_most_common_point(masks)
    assert masks[0][point] and masks[1][point]
