"""Operators that read or write at positions which another tensor gives."""

import numpy as np
import pytest
from open_node import Constant, Fixed, assert_refused, check_node

from harness import random, reference

X = random(3, 4, 21)
WORDS = np.array([["a", "", "ccc"], ["d", "é", "f"]], object)


def integers(limit, *shape):
    return np.random.default_rng(shape).integers(-limit, limit, shape)


def test_gather_elements():
    runs = [[X, integers(4, 2, 9, 21)], [X, integers(4, 3, 0, 2)]]
    check_node("GatherElements", *runs, axis=1)
    check_node("GatherElements", [WORDS, integers(3, 2, 5).astype(np.int32)], axis=-1)


def test_gather_nd():
    check_node("GatherND", [X, Fixed(integers(3, 5, 2, 2))], [X[..., :1], integers(3, 5, 2, 2)])
    check_node("GatherND", [X, Fixed(integers(4, 3, 7, 1))], batch_dims=1)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max"])
def test_repeated_positions_are_updated_in_order(reduction):
    indices = integers(4, 3, 9, 21)
    runs = [[X, indices, random(3, 9, 21)], [X, indices[:0], random(0, 9, 21)]]
    check_node("ScatterElements", *runs, axis=1, reduction=reduction)
    inputs = [X, Fixed(integers(3, 30, 2)), random(30, 21)]
    check_node("ScatterND", inputs, reduction=reduction, oracle=reference)


def test_scatter_other_types():
    check_node("ScatterND", [WORDS, Fixed([[1, 0]]), np.array(["new"], object)])
    flags = [np.array([True, False, False]), np.array([0, 1, 1]), np.array([True, True, False])]
    check_node("ScatterElements", flags, reduction="add")


@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 2, 1]), ("circular", [3, 9, 0])])
def test_tensor_scatter(mode, starts):
    runs = [[X, random(3, length, 21), np.array(starts)] for length in (2, 0)]
    check_node("TensorScatter", *runs, mode=mode, opset=24, oracle=reference)


def test_selections():
    check_node("ReverseSequence", [X, np.array([1, 3, 2, 3])])
    masks = [np.array([True, False, True]), np.zeros(4, bool)]
    check_node("Compress", *([X, mask] for mask in masks), axis=1)
    runs = [[integers(9, 3, 5), Fixed(depth), Constant([2, 7], np.float32)] for depth in (6, 1)]
    check_node("OneHot", *runs, axis=1)


def test_refusals():
    four = np.full((1, 1, 1), 4)
    assert_refused("index 4 is out of range", "GatherElements", [X, four], axis=1)
    assert_refused("larger on axis 0", "GatherElements", [X, np.zeros((4, 1, 1), int)], axis=1)
    assert_refused("empty axis 0", "GatherElements", [X[:0], four])
    assert_refused("index -4 is out of range", "GatherND", [X, Fixed([[-4]])])
    assert_refused("index 3 is out of range", "ScatterND", [X, Fixed([[3]]), X[:1]])
    assert_refused("the updates must have shape", "ScatterND", [X, Fixed([[0]]), X])
    assert_refused("no reduction 'sub'", "ScatterElements", [X, four, X], reduction="sub")
    assert_refused("from 0 to 3, not -1", "ReverseSequence", [X, np.array([1, -1, 1, 1])])
    assert_refused("from 0 to 2, not 3", "TensorScatter", [X, X[:, :2], [0, 3, 0]], opset=24)
    assert_refused("index 3 is out of range", "Compress", [X, np.ones(4, bool)], axis=0)
