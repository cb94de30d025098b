"""Sums of millions of f32 terms do not drift. Equal terms make the rounding errors add up."""

import numpy as np
import pytest

from harness import check, model

TERM = np.float32(0.1)


def check_sum(node, shapes, count_terms, declared=None, **initializers):
    """Feeds `x`, which is all TERM, and `z`, which is all 1, in `shapes`."""
    feed = {
        name: np.full(shape, value, np.float32)
        for name, value, shape in zip("xz", (TERM, 1), shapes, strict=False)
    }
    ports = ", ".join(
        f"float[{declared or ', '.join('?' * array.ndim)}] {name}" for name, array in feed.items()
    )
    proto = model(f"g ({ports}) => (float[] y) {{ {node} }}", **initializers)
    expected = (np.asarray(count_terms) * float(TERM)).astype(np.float32)
    check(proto, feed, expected=lambda _: [expected], rtol=5e-5, atol=0)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ([4_000_003], [0]),
        ([2, 2_000_003], [1]),
        ([1_000_003, 3], [0]),
        ([100_003, 40], [0]),
        ([1201, 1101, 3], [0, 1]),
        ([300_001, 2, 5], [0, 2]),
    ],
)
@pytest.mark.parametrize("is_static", [False, True])
def test_reduction(shape, axes, is_static):
    counts = np.ones(shape, np.int8).sum(tuple(axes), np.int64, keepdims=True)
    declared = ", ".join(map(str, shape)) if is_static else None
    check_sum("y = ReduceSum(x, axes)", [shape], counts, declared, axes=axes)


def test_softmax_of_a_long_row():
    x = np.tile(np.float32([0, -2.3]), (1, 2_000_000))
    powers = np.exp(x.astype(float))
    expected = (powers / powers.sum()).astype(np.float32)
    proto = model("g (float[m, n] x) => (float[m, n] y) { y = Softmax(x) }")
    check(proto, {"x": x}, expected=lambda _: [expected], rtol=5e-5, atol=0)


@pytest.mark.parametrize("shape", [[1_000_003, 1], [50_003, 70], [700, 4100]])
def test_running_sum(shape):
    check_sum("y = CumSum(x, axis)", [shape], np.ones(shape).cumsum(0), axis=np.int64(0))


@pytest.mark.parametrize("row_count", [1, 9])
@pytest.mark.parametrize("right", ["weight", "input", "transposed input"])
def test_matmul(row_count, right):
    depth = 500_003
    counts = np.full((row_count, 3), depth)
    if right == "weight":
        check_sum("y = MatMul(x, w)", [(row_count, depth)], counts, w=np.ones((depth, 3), "f"))
    elif right == "input":
        check_sum("y = MatMul(x, z)", [(row_count, depth), (depth, 3)], counts)
    else:
        check_sum("y = Gemm<transB=1>(x, z)", [(row_count, depth), (3, depth)], counts)
