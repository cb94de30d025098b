"""Graphs that a pass rewrites, and similar ones for which the rewrite would be wrong."""

import re

import numpy as np
import pytest

from harness import check, emitted, model, random


def test_a_divisor_that_widens_a_product():
    graph = """g (float[1, 8] x) => (float[] y) {
        product = MatMul(x, w)
        divisor = Expand(two, rows)
        y = Div(product, divisor)
    }"""
    check(model(graph, w=random(8, 50), two=np.float32(2), rows=[70, 1]), {"x": random(1, 8)})


def test_an_integer_product_is_divided_exactly():
    graph = "g (int8[n, 8] x) => (int32[] y) { p = MatMulInteger(x, w) \n y = Div(p, three) }"
    w, x = (np.int8(30 * random(*shape)) for shape in [(8, 20), (5, 8)])
    check(model(graph, w=w, three=np.int32(3)), {"x": x})


@pytest.mark.parametrize("axis", [0, 1])
def test_tiny_weights_survive_pairing(axis):
    w, x = random(512, 256), random(64, 512)
    np.moveaxis(w, axis, 0)[5] *= 1e-25
    scale = np.ones(256, np.float32)
    (x[:, 5:6] if axis == 0 else scale[5:6])[...] *= 1e25
    graph = "g (float[n, 512] x, float[256] s) => (float[] y) { p = MatMul(x, w) \n y = Mul(p, s) }"
    check(model(graph, w=w), {"x": x, "s": scale}, atol=1e-3)


def test_an_axis_that_is_always_empty():
    graph = "g (uint8[16, 8, n] x) => (uint8[] y) { all, y = Split<axis=1>(x, sizes) }"
    check(model(graph, sizes=[8, 0]), {"x": np.ones((16, 8, 4), np.uint8)})


def test_one_element_read_at_two_symbolic_positions():
    graph = """g (float[1] x, int64[1] step) => (float[] y) {
        squashed = Tanh(x)
        part = Slice(squashed, last, first, axes, step)
        mean = ReduceMean(part, axes)
        y = Add(part, mean)
    }"""
    proto = model(graph, last=[2**63 - 1], first=[1 - 2**63], axes=[0])
    check(proto, {"x": random(1), "step": np.array([-1])})


@pytest.mark.parametrize("inner", ["ReduceL1<keepdims=0>(p, last)", "GatherElements<axis=1>(p, i)"])
def test_a_sum_across_rows_that_are_each_read_twice(inner):
    graph = f"""g (float[n, 10] x, int64[n, 1] i) => (float[] y) {{
        t = Tanh(x)
        p = Softmax(t)
        r = {inner}
        y = ReduceSum(r, first)
    }}"""
    feeds = [{"x": random(n, 10), "i": np.arange(n)[:, None] % 10} for n in (1, 5, 63)]
    check(model(graph, first=[0], last=[1]), *feeds)


@pytest.mark.parametrize(
    ("size", "attributes"),
    [
        ((3, 3), "strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]"),
        ((1, 5), "strides=[2, 3], group=2"),
        ((3, 2), "strides=[2, 1], dilations=[2, 3], pads=[1, 0, 0, 2], group=2"),
        ((2, 3), "strides=[3, 3], dilations=[2, 2]"),
    ],
)
def test_a_transposed_convolution_keeps_infinity_and_nan_in_their_own_windows(size, attributes):
    graph = f"g (float[n, 4, h, w] x) => (float[] y) {{ y = ConvTranspose<{attributes}>(x, f, b) }}"
    x = random(2, 4, 9, 7)
    x[0, 1, 2, 3], x[0, 3, 7, 0], x[1, 0, 4, 4] = np.inf, -np.inf, np.nan
    check(
        model(graph, f=random(4, 3, *size), b=random(6 if "group" in attributes else 3)), {"x": x}
    )


@pytest.mark.parametrize(
    ("window", "options", "is_planar"),
    [
        ((1, 3, 3), "pads = [0, 1, 1, 0, 1, 1]", True),
        ((1, 3, 2), "strides = [1, 2, 1], group = 2", True),
        ((1, 1, 1), "pads = [1, 0, 0, 0, 0, 0]", True),
        ((3, 1, 1), "pads = [1, 0, 0, 1, 0, 0]", True),
        ((3, 1, 1), "strides = [2, 1, 1], dilations = [2, 1, 1]", True),
        ((3, 3, 3), "pads = [1, 1, 1, 1, 1, 1]", True),
        ((2, 3, 3), "pads = [2, 0, 1, 0, 1, 0], strides = [2, 1, 1], dilations = [3, 1, 1]", True),
        ((3, 1, 1), "pads = [0, 0, 0, 0, 0, 1]", False),
        ((3, 3, 3), "group = 2", False),
    ],
)
def test_a_volume_is_convolved_as_planes(window, options, is_planar, tmp_path):
    graph = f"g (float[n, 16, t, 7, 9] x) => (float[] y) {{ y = Conv<{options}>(x, w, b) }}"
    proto = model(graph, w=random(32, 8 if "group" in options else 16, *window) / 20, b=random(32))
    check(proto, {"x": random(2, 16, 6, 7, 9)}, atol=1e-4)
    conv = emitted(proto, "core", tmp_path).partition("core.conv")[2]
    assert (conv.partition("strides")[2].partition("]")[0].count(",") == 1) == is_planar


def test_a_product_of_weights_is_computed_when_compiling(tmp_path):
    graph = """g (float[n, 200] x) => (float[] y) {
        change = MatMul(down, up)
        adapted = Add(w, change)
        y = MatMul(x, adapted)
    }"""
    proto = model(graph, w=random(200, 150) / 20, down=random(3, 200, 70) / 99, up=random(70, 150))
    check(proto, {"x": random(5, 200)})
    assert emitted(proto, "fused", tmp_path).count("core.product") == 1


def test_channels_are_centred_where_they_are_read(tmp_path):
    graph = """g (float[n, 24] x) => (float[] y) {
        mean = ReduceMean(x, rows)
        centred = Sub(x, mean)
        spread = ReduceL2(centred, rows)
        y = Div(centred, spread)
    }"""
    proto = model(graph, rows=[0])
    check(proto, {"x": 5 + random(70, 24)})
    assert len(re.findall(r"core.yield .*f32\[s0,24\]", emitted(proto, "fused", tmp_path))) == 1


def test_a_transposed_convolution_of_half_floats_with_gaps():
    graph = "g (float16[n, 4, w] x) => (float16[] y) { y = ConvTranspose<strides=[2]>(x, f, b) }"
    x, f, b = (random(*shape).astype(np.float16) for shape in [(2, 4, 7), (4, 3, 1), (3,)])
    check(model(graph, f=f, b=b), {"x": x}, rtol=2e-3, atol=2e-3)
