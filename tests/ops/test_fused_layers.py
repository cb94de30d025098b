"""The operators into which ONNX Runtime's optimiser fuses standard ones."""

import numpy as np
import pytest
from single_node import assert_refused, check_node, integers

from harness import random

MS = "com.microsoft::"
SIZES = [(1, 5), (3, 2)]
WIDTH = 20


def vector(seed):
    return random(WIDTH, seed=seed)


@pytest.mark.parametrize(
    ("op", "bias", "attributes"),
    [
        ("Gelu", [], {}),
        ("BiasGelu", [vector(1)], {}),
        ("FastGelu", [], {}),
        ("FastGelu", [vector(1)], {}),
        ("QuickGelu", [], {}),
        ("QuickGelu", [], {"alpha": 1.0}),
    ],
)
def test_gelu(op, bias, attributes):
    check_node(MS + op, [[random(*size, WIDTH) * 3, *bias] for size in SIZES], **attributes)


@pytest.mark.parametrize(
    ("left", "right", "attributes"),
    [
        ("bnk", "km", {"alpha": 0.3}),
        ("bkn", "bmk", {"transA": 1, "transB": 1}),
        ("nbck", "kbcm", {"transBatchA": 1, "transBatchB": 1}),
        ("kbn", "mbk", {"transBatchA": 1, "transBatchB": 1, "transA": 1, "transB": 1}),
        ("k", "mk", {"transA": 1, "transB": 1}),
    ],
)
def test_fused_matmul(left, right, attributes):
    sizes = [{"b": b, "n": n, "c": 2, "k": 7 + n, "m": 9} for b, n in SIZES]
    cases = [[random(*map(size.get, axes)) for axes in (left, right)] for size in sizes]
    check_node(MS + "FusedMatMul", cases, **attributes)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", {}),
        ("Softplus", {}),
        ("LeakyRelu", {"alpha": 0.2}),
        ("ThresholdedRelu", {"alpha": 0.7}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("Selu", {"alpha": 1.3, "gamma": 0.8}),
        ("ParametricSoftplus", {"alpha": 1.3, "beta": 0.8}),
    ],
)
def test_fused_gemm(activation, parameters):
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    cases = [[random(n, 7), random(WIDTH, 7), vector(1)] for n in (1, 6)]
    attributes |= {"alpha": 0.5, "beta": 2.0, "transB": 1}
    check_node(MS + "FusedGemm", cases, activation=activation, **attributes)


@pytest.mark.parametrize(
    ("residual", "attributes"),
    [
        (False, {}),
        (True, {"activation": "Relu"}),
        (False, {"activation": "Clip", "activation_params": [-0.5, 2.0]}),
        (True, {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]}),
        (False, {"activation": "LeakyRelu", "activation_params": [0.1]}),
    ],
)
def test_fused_conv(residual, attributes):
    cases = [
        [
            random(n, 4, h, 6),
            random(6, 2, 3, 3),
            random(6),
            random(n, 6, h, 3) if residual else None,
        ]
        for n, h in SIZES
    ]
    check_node(MS + "FusedConv", cases, group=2, pads=[1] * 4, strides=[1, 2], **attributes)


@pytest.mark.parametrize(
    ("op", "count"), [("LayerNormalization", 3), ("SimplifiedLayerNormalization", 2)]
)
@pytest.mark.parametrize("shape", [(WIDTH,), (2, WIDTH)])
def test_norms_in_old_opsets(op, count, shape):
    rest = [random(*shape, seed=seed) for seed in range(1, count)]
    cases = [[random(*size, *shape), *rest] for size in SIZES]
    check_node(op, cases, outputs=count, version=12, axis=-len(shape), epsilon=0.01)


@pytest.mark.parametrize(
    ("op", "count"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
@pytest.mark.parametrize("optional", [False, True])
def test_skip_norms(op, count, optional):
    rest = [vector(seed) for seed in range(count if optional else 1)]
    cases = [
        [random(b, n, WIDTH), random(*((b, n) if optional else (n,)), WIDTH, seed=1), *rest]
        for b, n in SIZES
    ]
    outputs = ["y", "mean", "inverse", "sum"] if optional else 1
    check_node(MS + op, cases, outputs=outputs, epsilon=0.01)


@pytest.mark.parametrize("optional", [False, True])
def test_embed_layer_normalization(optional):
    def case(batch, tokens):
        def ids(rows, count, seed):
            return integers(np.int32, rows, tokens, low=0, high=count - 1, seed=seed)

        segments, table, mask, positions = [None] * 4
        if optional:
            segments, table, positions = ids(batch, 2, 1), random(2, WIDTH), ids(1, 8, 2)
            mask = np.int32(np.arange(tokens) <= np.arange(batch)[:, None])
        tables = [random(30, WIDTH), random(8, WIDTH), table]
        return [ids(batch, 30, 0), segments, *tables, vector(1), vector(2), mask, positions]

    check_node(
        MS + "EmbedLayerNormalization", [case(*size) for size in SIZES], outputs=2 + optional
    )


def test_refusals():
    assert_refused("'Cube'", MS + "FusedGemm", [random(2, 2)] * 2, activation="Cube")
    assert_refused("the bias must have shape", MS + "BiasGelu", [random(2, 3), random(2)])
