"""Operators that must stay right where a plain sum would overflow or vanish."""

from fractions import Fraction

import numpy as np
import pytest
from single_node import check_node, given_results, integers

from harness import random, reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_cum_sum_exp(dtype):
    inf, most = np.inf, np.finfo(dtype).max
    edges = [[-inf, -inf, -900, 0, 900], [1, inf, 2, -inf, inf], [-most, 0, most, np.nan, 1]]
    inputs = [x.astype(dtype) for x in (np.array(edges), 300 * random(7, 500), random(2, 0))]
    results = [[np.logaddexp.accumulate(x.astype(float), 1).astype(dtype)] for x in inputs]
    check_node("LogCumSumExp", [[x] for x in inputs], given_results(results), version=29, axis=-1)


def test_log_softmax():
    inf, half = np.inf, np.log(0.5)
    x = np.float32([[0, -30, -inf], [5, 5, -inf], [1, inf, 2], [1, np.nan, 2]])
    y = [[-np.exp(-30), -30, -inf], [half, half, -inf], [-inf, np.nan, -inf], [np.nan] * 3]
    check_node("LogSoftmax", [[x]], given_results([[np.float32(y)]]), atol=0)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64, np.float16, np.float64])
def test_scatter_mean(dtype):
    def values(*shape):
        if np.issubdtype(dtype, np.integer):
            return integers(dtype, *shape)
        return (np.finfo(dtype).max * np.tanh(abs(random(*shape)), dtype=float)).astype(dtype)

    options = {"version": 29, "reduction": "mean", "rtol": 1e-3}
    sizes = [(5, 19), (9, 3)]
    cases = [
        [values(n, 3), integers(np.int32, m, 3, low=-n, high=n - 1), values(m, 3)] for n, m in sizes
    ]
    check_node("ScatterElements", cases, reference, **options)
    cases = [[x, indices[:, :1], updates] for x, indices, updates in cases]
    check_node("ScatterND", cases, reference, **options)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integer_mean_is_exact_and_rounds_toward_zero(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [[most] * 3, [least] * 3, [least, most, 0], [most, most, most - 1], [least, least, 1]]
    if least < 0:
        edges += [
            [-7, 0, 0],
            [most // 2 + 1, -1, 0],
            [-(2**30) * 3 // 2] * 2 + [1],
            [most, -most, -1],
        ]
    inputs = [np.array(edges, dtype), integers(dtype, 40, 37), integers(dtype, 2, 1)]
    results = [
        [np.array([[int(Fraction(sum(row), len(row)))] for row in x.tolist()], dtype)]
        for x in inputs
    ]
    check_node("ReduceMean", [[x, np.int64([1])] for x in inputs], given_results(results))
    # The same operand twice is a weight, whose mean is folded.
    check_node("ReduceMean", [[inputs[0], np.int64([1])]] * 2, given_results(results[:1] * 2))
