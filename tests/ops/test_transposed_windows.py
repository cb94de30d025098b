"""ConvTranspose, Col2Im and MaxUnpool."""

import numpy as np
import pytest
from open_node import Constant, Fixed, assert_refused, check_node

from harness import random


@pytest.mark.parametrize(
    ("filter_shape", "options"),
    [
        ((6, 5, 16), {"strides": [8], "pads": [4, 4]}),
        ((6, 1, 3), {"strides": [2], "pads": [1, 1], "output_padding": [1], "group": 6}),
        ((6, 19, 2, 2), {"strides": [2, 2]}),
        ((6, 2, 3, 2), {"strides": [2, 1], "dilations": [3, 2], "pads": [5, 0, 1, 2], "group": 3}),
        ((6, 4, 1, 3), {"strides": [3, 2], "output_padding": [2, 0]}),
        ((6, 4, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
        ((6, 2, 2, 3, 2), {"strides": [1, 2, 2]}),
    ],
)
def test_conv_transpose(filter_shape, options):
    rank = len(filter_shape) - 2
    bias = Constant(random(filter_shape[1] * options.get("group", 1)))
    shapes = [(2, 6, *[5, 4, 3][:rank]), (1, 6, *[1] * rank)]
    runs = [[random(*shape), Constant(random(*filter_shape)), bias] for shape in shapes]
    check_node("ConvTranspose", *runs, **options)


def test_conv_transpose_with_a_filter_at_run_time():
    runs = [[random(1, 4, 5), random(4, 3, 5)], [random(2, 2, 3), random(2, 1, 2)]]
    check_node("ConvTranspose", *runs, strides=[2])


def test_col2im():
    runs = [[random(2, 12, 36), Fixed([6, 19]), Fixed([3, 2])]]
    check_node("Col2Im", *runs, strides=[1, 2], pads=[0, 0, 0, 1], dilations=[1, 2])


def test_max_unpool():
    indices = np.arange(12).reshape(2, 2, 3) * 2 + 1
    check_node("MaxUnpool", [random(2, 2, 3), indices], kernel_shape=[2], strides=[2])
    case = [random(2, 2, 3), indices + 2, np.array([2, 2, 7])]
    check_node("MaxUnpool", case, kernel_shape=[2], strides=[2])


def test_refusals():
    x = random(1, 2, 3)
    assert_refused("cannot convolve", "ConvTranspose", [x, Constant(random(3, 1, 2))])
    assert_refused("cannot be -", "ConvTranspose", [x, Constant(random(2, 1, 2))], pads=[4, 4])
    assert_refused("the columns must have shape", "Col2Im", [x, Fixed([9]), Fixed([2])])
    assert_refused("index 8 is out of", "MaxUnpool", [x, np.full(x.shape, 8)], kernel_shape=[2])
