"""Folding constants changes no result, also where the weights take several batches."""

import ml_dtypes
import numpy as np
import pytest

import nicolo
from harness import assert_same, check, model, random, session

WIDTH = 2048


def test_weights_narrow_while_others_are_still_folded(tmp_path):
    """The first weight also feeds the last, after the batch in which it was packed."""
    narrow = (random(WIDTH, WIDTH) / 64).astype(ml_dtypes.bfloat16).astype(np.float32)
    weights = {f"w{i}": np.roll(narrow, i, 0) for i in range(5)}
    layers = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(6))
    graph = f"g (float[n,{WIDTH}] x0) => (float[n,{WIDTH}] x6) {{ w5 = Neg(w0) {layers} }}"
    library = nicolo.compile(model(graph, **weights), tmp_path / "lib.so")
    assert library.stat().st_size < 0.6 * 6 * narrow.nbytes
    expected = x = random(3, WIDTH)
    for w in *weights.values(), -narrow:
        expected = expected @ w
    assert_same(session(library).run(None, {"x0": x}), [expected])


def check_exactly(nodes, x, expected, **constants):
    proto = model(f"g (float[n, {x.shape[1]}] x) => (float[] y) {{ {nodes} }}", **constants)
    check(proto, {"x": x}, expected=lambda _: [expected.astype(np.float32)], rtol=0, atol=0)


@pytest.mark.parametrize("scale", [np.inf, -np.inf, np.nan, 2.0**125, 2.0**-145])
def test_an_extreme_scale_is_not_folded(scale):
    weights, scales = np.rint(9 * random(64, 8)), np.float32([1, 2, 3, scale, 5, 6, 7, 8])
    x = np.full((1, 64), 2.0**-10 if scale > 1 else 2.0**30, np.float32)
    weights /= 1 if scale > 1 else 1024
    nodes = "product = MatMul(x, w) y = Mul(product, scales)"
    check_exactly(nodes, x, x @ weights * scales, w=weights, scales=scales)


OBSERVERS = {
    "y = Floor(scaled)": np.floor,
    "y = Ceil(scaled)": np.ceil,
    "y = Round(scaled)": np.rint,
    "whole = Cast<to=7>(scaled) y = Cast<to=1>(whole)": np.trunc,
    "same = Equal(scaled, three) y = Cast<to=1>(same)": lambda x: x == 3,
    "moved = Transpose(scaled) raised = Add(moved, three) y = Floor(raised)": (
        lambda x: np.floor(x.T + np.float32(3))
    ),
}


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize("operator", ["Mul", "Div"])
def test_a_step_function_sees_the_rounding_as_written(observer, operator):
    generator = np.random.default_rng(0)
    x, weights = (generator.integers(0, 5, shape).astype("f") for shape in [(500, 24), (24, 16)])
    constant = np.float32(41) if operator == "Div" else 1 / np.arange(26, 42, dtype=np.float32)
    scaled = x @ weights / constant if operator == "Div" else x @ weights * constant
    nodes = f"product = MatMul(x, w) scaled = {operator}(product, c) {observer}"
    expected = OBSERVERS[observer](scaled)
    check_exactly(nodes, x, expected, w=weights, c=constant, three=np.float32(3))


QUANTIZED_SUM = """g (uint8[n] a, uint8[n] b) => ({}[n] y)
    <float s = {{0.1}}, float t = {{0.3}}, float u = {{0.2}}, uint8 z = {{128}}> {{
    p = DequantizeLinear(a, s, z) q = DequantizeLinear(b, t, z) sum = Add(p, q) {}
}}"""


def generate_byte_pairs():
    """Returns a feed of all pairs, and their dequantized sums over the scale u."""
    a, b = (grid.ravel().astype(np.uint8) for grid in np.meshgrid(range(256), range(256)))
    total = (a.astype("f") - 128) * np.float32(0.1) + (b.astype("f") - 128) * np.float32(0.3)
    return {"a": a, "b": b}, total / np.float32(0.2)


def test_the_portable_provider_quantizes_as_written():
    feed, steps = generate_byte_pairs()
    proto = model(QUANTIZED_SUM.format("uint8", "y = QuantizeLinear(sum, u, z)"))
    expected = np.clip(np.rint(steps) + 128, 0, 255).astype(np.uint8)
    assert_same(session(proto, provider="portable").run(None, feed), [expected])


def test_only_a_quantization_folds_its_divisor():
    feed, steps = generate_byte_pairs()
    proto = model(QUANTIZED_SUM.format("float", "steps = Div(sum, u) y = Floor(steps)"))
    check(proto, feed, expected=lambda _: [np.floor(steps)], rtol=0, atol=0)
