"""GridSample, AffineGrid and DeformConv."""

import numpy as np
import pytest
from open_node import Constant, Fixed, assert_refused, check_node, run_node

from harness import random, reference


@pytest.mark.parametrize(
    ("mode", "padding", "aligned"),
    [
        ("linear", "zeros", 0),
        ("linear", "reflection", 1),
        ("nearest", "border", 0),
        ("cubic", "reflection", 0),
    ],
)
def test_grid_sample(mode, padding, aligned):
    runs = [[random(2, 3, 5, 4), random(2, 3, 7, 2) * 2], [random(1, 1, 2, 2), random(1, 0, 3, 2)]]
    check_node("GridSample", *runs, mode=mode, padding_mode=padding, align_corners=aligned)


def test_wild_positions_read_nothing_outside():
    grid = np.float32([np.inf, -np.inf, 1e30, np.nan]).reshape(1, 4, 1)
    (y,) = run_node("GridSample", [np.full((1, 1, 3), np.inf, np.float32), grid])
    np.testing.assert_array_equal(y[0, 0, :3], 0)


def test_affine_grid():
    check_node("AffineGrid", [random(2, 2, 3), Fixed([2, 3, 4, 19])])


def test_deform_conv():
    inputs = [random(2, 4, 5, 4), Constant(random(6, 2, 2, 2)), random(2, 16, 3, 2)]
    inputs += [Constant(random(6)), random(2, 8, 3, 2)]
    options = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 0]}
    check_node("DeformConv", inputs, group=2, offset_group=2, oracle=reference, **options)


def test_refusals():
    x = random(1, 2, 3, 3)
    assert_refused("the grid must have shape", "GridSample", [x, random(2, 1, 1, 2)])
    assert_refused("sample the empty", "GridSample", [x[:, :, :0], random(1, 1, 1, 2)])
    assert_refused("theta must have shape", "AffineGrid", [random(1, 3, 3), Fixed([1, 1, 2, 2])])
    assert_refused("the offsets must have shape", "DeformConv", [x, Constant(x), x])
