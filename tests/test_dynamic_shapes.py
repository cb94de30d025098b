"""Shapes that are known only at run time."""

import numpy as np
import pytest

import nicolo
from harness import assert_same, check, dense_layer, model, random, session


def test_one_library_serves_every_batch_size():
    proto, function = dense_layer()
    feeds = [{"x": random(batch, 19)} for batch in (1, 0, 2, 7, 64, 129, 1)]
    check(proto, *feeds, expected=lambda feed: [function(feed["x"])])


def test_nonzero_feeds_further_work():
    proto = model(
        """g (float[rows, columns] x) => (float[n, 3] y, float total, int64[2] shape) {
            kept = Relu(x)
            where = NonZero(kept)
            pairs = Transpose(where)
            values = GatherND(x, pairs)
            column = Unsqueeze(values, one)
            product = MatMul(column, w)
            y = Tanh(product)
            total = ReduceSum<keepdims = 0>(y)
            shape = Shape(pairs)
        }""",
        one=[1],
        w=random(1, 3),
    )

    def expected(feed):
        values = feed["x"][feed["x"] > 0]
        y = np.tanh(values[:, None] @ random(1, 3))
        return [y, y.sum(), np.array([len(values), 2])]

    inputs = random(5, 7), -np.abs(random(3, 3)), random(20, 33), np.abs(random(1, 1))
    check(proto, *({"x": x} for x in inputs), expected=expected, atol=1e-4)


@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize(
    ("operator", "function"),
    [("ReduceSum", np.sum), ("ReduceMax", np.max), ("ReduceMean", np.mean)],
)
@pytest.mark.parametrize("choices", [[[0], [1], [-1]], [[0, 1], [2, 0], [-1, -2]]], ids=len)
def test_reduction_with_axes_from_an_input(operator, function, keep, choices):
    proto = model(f"""g (float[a, b, c] x, int64[{len(choices[0])}] axes) => (float[] y) {{
        reduced = {operator}<keepdims = {keep}>(x, axes)
        y = Neg(reduced)
    }}""")
    feeds = [
        {"x": x, "axes": np.array(axes)}
        for x in (random(2, 3, 4), random(5, 1, 17))
        for axes in choices
    ]
    check(proto, *feeds, expected=lambda f: [-function(f["x"], tuple(f["axes"]), keepdims=keep)])


def test_reduction_refuses_an_axis_out_of_range():
    engine = session(
        model("g (float[a, b] x, int64[1] axes) => (float[] y) {y = ReduceSum(x, axes)}")
    )
    with pytest.raises(nicolo.CheckFailed):
        engine.run(None, {"x": random(2, 3), "axes": np.array([2])})


def test_fixed_dimension_is_enforced():
    proto, function = dense_layer()
    engine = session(proto, dims={"batch": 4})
    assert engine.get_inputs()[0].shape == [4, 19]
    assert_same(engine.run(None, {"x": random(4, 19)}), [function(random(4, 19))])
    with pytest.raises(nicolo.InvalidArgument, match="'x'"):
        engine.run(None, {"x": random(5, 19)})
