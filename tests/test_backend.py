"""ONNX's own backend suite, through nicolo.backend."""

import numpy as np
import onnx
import pytest

import nicolo.backend
from backend_suite import cpu_tests
from harness import assert_same, random


@pytest.mark.parametrize(
    "test", [t for tests in cpu_tests(nicolo.backend.Backend).values() for t in tests]
)
def test_backend(test):
    test(None)


def test_run_node():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["difference"])
    a, b = random(2, 3), random(3)
    assert_same(nicolo.backend.run_node(node, [a, b])["difference"], a - b)


def test_average_pool_does_not_count_what_overhangs_the_padding():
    """One test of the suite expects otherwise, against PyTorch and ONNX Runtime."""
    options = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    node = onnx.helper.make_node("AveragePool", ["x"], ["y"], pads=[1, 1], **options)
    (y,) = nicolo.backend.run_node(node, [np.float32([[[3, 6, 9, 12]]])])
    assert_same(y, np.float32([[[3, 9, 6]]]))
