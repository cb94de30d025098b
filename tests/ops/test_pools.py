"""Pools whose window is larger than their input."""

import numpy as np
import pytest
from open_node import Fixed, assert_refused, check_node, run_node

from harness import check, model, random

WINDOWS = [
    {"kernel_shape": [2], "strides": [2]},
    {"kernel_shape": [3], "strides": [2]},
    {"kernel_shape": [2], "strides": [5]},
    {"kernel_shape": [7], "strides": [3], "pads": [1, 2]},
    {"kernel_shape": [3], "strides": [3], "dilations": [2]},
    {"kernel_shape": [4], "strides": [3], "auto_pad": "VALID"},
    {"kernel_shape": [4], "strides": [3], "ceil_mode": 1},
    {"kernel_shape": [3, 3], "strides": [2, 3]},
]
POOLS = [
    ("MaxPool", {}),
    ("MaxPool", {"outputs": 2}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {}),
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize(("op", "options"), POOLS, ids=str)
def test_short_inputs_match_onnxruntime(op, options, window):
    rank = len(window["kernel_shape"])
    runs = [[random(2, 3, *[length] * rank)] for length in range(1, 9)]
    check_node(op, *runs, **window, **options)


def test_a_fixed_short_input():
    x = random(1, 2, 2)
    (y,) = run_node("MaxPool", [Fixed(x)], kernel_shape=[3], strides=[2])
    np.testing.assert_array_equal(y, x.max(2, keepdims=True))


def test_an_empty_axis_has_no_window():
    (y,) = run_node("MaxPool", [random(1, 2, 0)], kernel_shape=[2], strides=[3])
    assert y.shape == (1, 2, 0)


def test_a_much_shorter_input_is_refused():
    assert_refused("does not fit", "MaxPool", [random(1, 2, 1)], kernel_shape=[5], strides=[2])


def test_a_dilated_window_that_misses_the_input_averages_to_zero():
    check_node("AveragePool", [random(1, 2, 2)], kernel_shape=[2], dilations=[3], pads=[1, 1])


def test_successive_pools_stop_at_one_element():
    nodes = [f"x{n + 1} = MaxPool<kernel_shape=[2], strides=[2]>(x{n})" for n in range(6)]
    proto = model(f"g (float[1, 2, n] x0) => (float[1, 2, ?] x6) {{ {' '.join(nodes)} }}")
    check(proto, *({"x0": random(1, 2, length)} for length in (1, 2, 7, 63, 64, 200)))
