"""Ranges, triangles, diagonals and blocks."""

import numpy as np
import pytest
from open_node import Constant, Fixed, assert_refused, check_node, computed_by, run_node

from harness import check, model, random


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32])
def test_range(dtype):
    bounds = [(1, 40, 3), (10, -4, -3), (5, 5, 1), (5, 0, 2)]
    check_node("Range", *([dtype(bound) for bound in run] for run in bounds))
    assert_refused("delta cannot be 0", "Range", [dtype(0), dtype(3), dtype(0)])


INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
WIDE_BOUNDS = [
    (np.int64, 2**53 + 1, 2**53 + 8, 2),
    (np.int64, 1_700_000_000_000_000_001, 1_700_000_000_000_000_004, 1),
    (np.int64, INT64_MIN, INT64_MAX, 2**62),
    (np.int64, INT64_MAX, INT64_MIN, INT64_MIN),
    (np.int64, INT64_MAX, INT64_MIN, 1),
    (np.int64, INT64_MIN, INT64_MAX, -1),
    (np.int64, 0, INT64_MAX, INT64_MAX - 1),
    (np.int64, 5, 9, INT64_MAX),
    (np.int64, INT64_MAX - 3, INT64_MAX, 2),
    (np.int32, -(2**31), 2**31 - 1, 2**30),
    (np.int32, 2**31 - 1, -(2**31), -(2**31)),
    (np.int32, 2**31 - 1, -(2**31), 1),
    (np.int16, -(2**15), 2**15 - 1, 2**13),
]


@pytest.mark.parametrize("mark", [Fixed, Constant])
@pytest.mark.parametrize(("dtype", "start", "limit", "delta"), WIDE_BOUNDS)
def test_integer_range_is_exact(dtype, start, limit, delta, mark):
    (y,) = run_node("Range", [mark(bound, dtype) for bound in (start, limit, delta)])
    assert (y.dtype, y.tolist()) == (dtype, list(range(start, limit, delta)))


def test_float_range_whose_span_overflows():
    bounds = np.float64([-1.5e308, 1.5e308, 1e308])
    oracle = computed_by(lambda *_: [-1.5e308, -0.5e308, 0.5e308])
    check_node("Range", list(bounds), oracle=oracle)


@pytest.mark.parametrize("bounds", [np.int64([INT64_MIN, INT64_MAX, 1]), np.float32([0, 1e38, 1])])
def test_overlong_range_is_refused(bounds):
    assert_refused("too large", "Range", list(bounds))


def test_range_over_a_size():
    graph = """g (int64[n] x) => (int64[n] y) {
        size = Size(x)
        positions = Range(zero, size, one)
        y = Add(x, positions)
    }"""
    check(model(graph, zero=0, one=1), *({"x": np.arange(n)} for n in (0, 1, 19)))


@pytest.mark.parametrize("upper", [0, 1])
def test_trilu(upper):
    runs = [[random(2, 5, 19), -2], [random(1, 3, 1), 2**62], [random(2, 0, 3), 0]]
    check_node("Trilu", *runs, upper=upper)


def test_eye_like():
    check_node("EyeLike", [random(3, 19)], [random(0, 2)], k=-1, dtype=7)


def test_blocks():
    runs = [[random(2, 18, 3, 5)], [random(1, 9, 1, 1)]]
    check_node("DepthToSpace", *runs, blocksize=3, mode="CRD")
    check_node("SpaceToDepth", [random(2, 3, 4, 18)], blocksize=2)
    runs = [[random(2, 7, 4), Fixed(shape)] for shape in ([4, 9], [8, 1])]
    check_node("CenterCropPad", *runs, axes=[1, -1])


def test_refusals():
    assert_refused("takes matrices", "Trilu", [random(3)])
    assert_refused("do not make blocks of 2", "DepthToSpace", [random(1, 6, 2, 2)], blocksize=2)
    assert_refused("into blocks of 2", "SpaceToDepth", [random(1, 1, 3, 2)], blocksize=2)
    assert_refused("in blocks of 0", "SpaceToDepth", [random(1, 1, 2, 2)], blocksize=0)
