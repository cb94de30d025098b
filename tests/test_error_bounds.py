"""The oracle of the random graphs, whose bounds must admit rounding and nothing more."""

import numpy as np
import pytest

from harness import random
from random_graphs.case import describe_difference
from random_graphs.control import build_subgraph
from random_graphs.graph import Graph
from random_graphs.values import FEEDS, Expectation, Rejected


@pytest.fixture
def g():
    graph = Graph(0)
    graph.opset = 21
    return graph


def feed(g, array):
    return g.feed([array] * FEEDS)


def test_a_product_is_bounded_by_its_own_terms(g):
    x, w = random(3, 50) * np.float32([[1e9], [1], [0]]), random(50, 4)
    y = g.op("MatMul", feed(g, x), g.constant(w, np.float32)).expectations[0]
    terms = abs(x) @ abs(w)
    assert np.all((1e-4 * terms * 0.999 <= y.bound) & (y.bound <= 2e-4 * terms))
    assert not y.is_exact
    actual = y.item + np.float32([[0], [0], [1e-12]])
    assert "4 of (3, 4) differ" in describe_difference(actual, y.item, y.bound, actual.dtype)


def test_only_an_exact_product_may_be_rounded_to_an_integer(g):
    w = g.constant(np.rint(random(50, 4)), np.float32)
    quotient = g.op("Div", g.op("MatMul", feed(g, np.rint(random(3, 50))), w), g.constant(3, "f"))
    assert quotient.expectations[0].may_be_folded
    assert g.op("Floor", quotient).expectations[0].bound is None
    with pytest.raises(Rejected):
        g.op("Floor", g.op("MatMul", feed(g, random(3, 50)), w))


def test_f16_rounds_only_at_a_cast_or_an_output(g):
    x = feed(g, np.float16([400]))
    square = g.op("Mul", x, x)
    assert square.get_declared_item(0) == np.inf
    assert g.op("Div", square, x).get_declared_item(0) == 400
    assert g.op("Cast", feed(g, np.float32([2049])), to=10).arrays[0] == 2048


def test_rounding_inside_a_subgraph_is_counted(g):
    """The difference is 0, and must not hide the rounding of its large operands."""
    carried = g.make_placeholder(feed(g, np.float32([0])))
    body = build_subgraph(g, lambda: g.op("Sub", *[g.op("Exp", carried)] * 2), carried)
    result = body.predict([], Expectation(np.float32([20])))
    assert result.item == 0
    assert result.bound >= np.spacing(np.exp(np.float32(20)))


def test_hard_swish_keeps_the_precision_of_f64(g):
    y = g.op("HardSwish", feed(g, np.float64([1])))
    np.testing.assert_allclose(y.arrays[0], [2 / 3], rtol=1e-15)
