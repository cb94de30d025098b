"""TopK and Unique."""

import numpy as np
import pytest
from open_node import Fixed, assert_refused, check_node, run_node

from harness import assert_same, random, reference


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_top_k_prefers_the_earliest_of_equals(dtype, largest):
    x = (random(3, 1000, 2) * 20).round().astype(dtype)
    runs = [[x, Fixed([k])] for k in (1, 7, 300, 1000, 0)]
    check_node("TopK", *runs, outputs=2, axis=1, largest=largest)


@pytest.mark.parametrize(
    ("x", "order"),
    [
        (np.float16([-0.0, np.inf, np.nan, 0, -np.inf]), [2, 1, 0, 3, 4]),
        (np.uint64([1, 2**63, 0]), [1, 0, 2]),
        (np.uint32([1, 2**31, 0]), [1, 0, 2]),
    ],
)
def test_top_k_of_extremes(x, order):
    assert_same(run_node("TopK", [x, Fixed([len(x)])], outputs=2), [x[order], np.array(order)])


def test_unique():
    x = random(2, 40, 1).round()
    check_node("Unique", [x], [x[:, :0]], outputs=4, axis=1, oracle=reference)
    words = np.array([["b", "", "ab"], ["a", "b", ""]], object)
    check_node("Unique", [words], outputs=4, sorted=0)


def test_refusals():
    assert_refused("cannot take 4 elements", "TopK", [random(3), Fixed([4])], outputs=2)
    assert_refused("cannot be -1", "TopK", [random(3), Fixed([-1])], outputs=2)
