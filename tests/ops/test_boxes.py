"""RoiAlign, MaxRoiPool and NonMaxSuppression."""

import numpy as np
import pytest
from open_node import assert_refused, check_node

from harness import random

IMAGES = random(2, 5, 9, 12)
BOXES = np.float32([[1, 2, 17, 9], [-9, -6, 8, 30], [5, 5, 5.5, 5], [40, 40, 50, 50]])
OWNERS = np.array([1, 0, 1, 0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sampling_ratio": 2, "coordinate_transformation_mode": "output_half_pixel"},
        {"sampling_ratio": 1, "mode": "max"},
    ],
)
def test_roi_align(options):
    runs = [[IMAGES, BOXES[:count], OWNERS[:count]] for count in (4, 0)]
    check_node("RoiAlign", *runs, output_height=3, output_width=2, spatial_scale=0.5, **options)


def test_max_roi_pool():
    rows = np.float32(np.column_stack([OWNERS, BOXES]))
    check_node("MaxRoiPool", [IMAGES, rows], pooled_shape=[3, 2], spatial_scale=0.5)


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred):
    boxes, scores = abs(random(2, 200, 4)), random(2, 3, 200).round(1)
    limits = [(2**63 - 1, 0.3, -0.5), (4, 0.0, 0.5), (0, 0.5, 0), (5, 0.5, 99)]
    runs = [[boxes, scores, most, *map(np.float32, bounds)] for most, *bounds in limits]
    check_node("NonMaxSuppression", *runs, center_point_box=centred)


def test_refusals():
    assert_refused("image 2 of a batch of 2", "RoiAlign", [IMAGES, BOXES, OWNERS + 1])
    assert_refused("corners must be numbers", "RoiAlign", [IMAGES, BOXES * np.nan, OWNERS])
    assert_refused("the boxes must have shape", "RoiAlign", [IMAGES, BOXES, OWNERS[:2]])
    assert_refused("the pooled size", "RoiAlign", [IMAGES, BOXES, OWNERS], output_width=0)
    assert_refused("the boxes must have shape", "NonMaxSuppression", [BOXES[None], IMAGES[0]])
