"""Normalisations and losses."""

import numpy as np
import pytest
from open_node import Constant, assert_refused, check_node, computed_by, run_node

from harness import check, model, random, reference

IMAGES = [random(2, 6, 5, 7) + 3, random(1, 6, 1, 2)]


@pytest.mark.parametrize(("opset", "entries"), [(18, 3), (21, 6)])
def test_group_normalization(opset, entries):
    parameters = [Constant(random(entries, seed=seed)) for seed in (1, 2)]
    runs = [[x, *parameters] for x in IMAGES]
    check_node("GroupNormalization", *runs, num_groups=3, opset=opset, atol=1e-4)


def standardize(x, row_length, epsilon):
    rows = x.astype(np.longdouble).reshape(-1, row_length)
    rows = rows - rows[:, :1]
    rows = rows - rows.mean(1, keepdims=True)
    return (rows / np.sqrt((rows * rows).mean(1, keepdims=True) + epsilon)).reshape(x.shape)


def make_offset_inputs(dtype, *shape):
    """Constant tensors, and ones whose mean dwarfs their deviation."""
    large = 1e5 if dtype == np.float32 else 1e14
    constants = [np.full(shape, value, dtype) for value in (1013.3, -0.1, 1.1e37)]
    return [*constants, (large + random(*shape).astype(float)).astype(dtype)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("op", "parameter_length", "row_length", "attributes"),
    [
        ("LayerNormalization", 771, 771, {}),
        ("InstanceNormalization", 6, 771, {}),
        ("GroupNormalization", 6, 3 * 771, {"num_groups": 2}),
        ("MeanVarianceNormalization", 0, 771, {"axes": [2]}),
    ],
)
def test_large_means_cancel(op, parameter_length, row_length, attributes, dtype):
    parameters = [Constant(np.full(parameter_length, value), dtype) for value in (1, 0)]
    epsilon = 1e-5 if parameter_length else 1e-18
    runs = [[x, *parameters * bool(parameter_length)] for x in make_offset_inputs(dtype, 2, 6, 771)]
    oracle = computed_by(lambda x: standardize(x, row_length, epsilon).astype(dtype))
    check_node(op, *runs, oracle=oracle, **attributes)


@pytest.mark.parametrize("x", make_offset_inputs(np.float32, 1, 3, 768))
def test_large_means_cancel_in_fused_layers(x):
    expected, zeros = standardize(x, 768, 1e-12), np.zeros_like(x)
    affine = [Constant(np.full(768, value), np.float32) for value in (1, 0)]
    (y,) = run_node("com.microsoft::SkipLayerNormalization", [x, zeros, *affine])
    np.testing.assert_allclose(y, expected, 1e-4, 1e-5)
    operands = [np.int32([[0, 1, 2]]), None, x[0], zeros[0], None, *affine]
    y, _ = run_node("com.microsoft::EmbedLayerNormalization", operands, outputs=2)
    np.testing.assert_allclose(y, expected, 1e-4, 1e-5)


def test_large_means_cancel_in_a_training_batch():
    parameters = [Constant([value], np.float32) for value in (1, 0, 0, 1)]
    for x in make_offset_inputs(np.float32, 3, 1, 257):
        y, _, _ = run_node("BatchNormalization", [x, *parameters], outputs=3, training_mode=1)
        np.testing.assert_allclose(y, standardize(x, x.size, 1e-5), 1e-4, 1e-5)


def test_lrn():
    check_node("LRN", *([x] for x in IMAGES), size=5, alpha=0.5, beta=0.6)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization(p):
    check_node("LpNormalization", [IMAGES[0] - 3], [IMAGES[1] * 0], p=p, axis=1)


def test_mean_variance_normalization():
    check_node("MeanVarianceNormalization", [IMAGES[0]], axes=[0, 3])


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_losses(op):
    labels = np.array([[0, -100, 4], [2, 2, 1]])
    runs = [[random(n, 5, 3), labels[:n], abs(random(5))] for n in (2, 1)]
    check_node(op, *runs, ignore_index=-100, oracle=reference)
    assert_refused("index 7 is out of range", op, [random(1, 5), np.array([7])])


def test_refusals():
    x, ones = IMAGES[0], np.ones(6, np.float32)
    assert_refused("into 4 groups", "GroupNormalization", [x, ones, ones], num_groups=4)
    assert_refused("over 0 channels", "LRN", [x], size=0)
    assert_refused("p must be 1 or 2", "LpNormalization", [x], p=3)


@pytest.mark.parametrize("value", [1013.3, -0.1, 1.1e37])
def test_a_decomposed_norm_of_a_constant_row_is_zero(value):
    graph = """g (float[n, 771] x) => (float[n, 771] y) {
        mean = ReduceMean(x, axes) centered = Sub(x, mean) square = Mul(centered, centered)
        variance = ReduceMean(square, axes) shifted = Add(variance, epsilon) root = Sqrt(shifted)
        y = Div(centered, root)
    }"""
    proto, x = model(graph, axes=[-1], epsilon=np.float32(1e-12)), np.full((2, 771), value, "f")
    check(proto, {"x": x}, expected=lambda _: [np.zeros_like(x)], atol=0)
