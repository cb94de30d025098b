"""Operators whose axes arrive at run time."""

import numpy as np
from open_node import Fixed, assert_refused, check_node

from harness import random

X = random(2, 1, 3, 1, 5)


def test_unsqueeze_and_squeeze():
    check_node("Unsqueeze", [X, Fixed([-2, 0, 4])], [X[:0], [1, 2, 7]])
    check_node("Squeeze", [X, Fixed([-2])], [X[:1], [0]])


def test_reductions():
    check_node("ReduceSum", [X, Fixed([-1, 0])], [X[:0], [0, 2]], keepdims=0)
    check_node("CumSum", [X, -1], [X, 0], reverse=1, exclusive=1)


def test_split_has_as_many_sizes_as_outputs():
    check_node("Split", [X, [2, 3]], [X[..., 1:], [0, 4]], axis=-1, outputs=2)
    assert_refused("into 2 parts by 3 sizes", "Split", [X, [1, 1, 3]], axis=-1, outputs=2)


def test_slice_and_pad():
    check_node("Slice", [X, *map(Fixed, ([-1, 0], [-9, 1], [-1, 0], [-2, 1]))])
    check_node("Pad", [X, Fixed([1, 2, 0, 1]), None, Fixed([2, -1])], mode="reflect")


def test_refusals():
    x = np.zeros((1, 2), np.float32)
    assert_refused("axis 2 is out of range", "Squeeze", [x, Fixed([2])])
    assert_refused("axis 1 is given twice", "ReduceSum", [x, Fixed([1, -1])])
