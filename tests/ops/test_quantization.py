"""Quantisation, integer products, packed weights and the QLinear family."""

import ml_dtypes
import numpy as np
import pytest
from single_node import assert_refused, check_node, given_results, integers, node_model

from harness import ort, random, reference

f32, i8, u8, i32 = np.float32, np.int8, np.uint8, np.int32
MS = "com.microsoft::"
SIZES = [(1, 5), (2, 8)]


def scales(*shape):
    return np.asarray(abs(random(*shape)) * 0.02 + 0.01, f32)


def weights(dtype, *shape):
    """ONNX Runtime saturates sums of unsigned times signed bytes, unless one has only 7 bits."""
    return integers(dtype, *shape, low=-64, high=63) if dtype == i8 else integers(dtype, *shape)


@pytest.mark.parametrize(
    "dtype", [u8, i8, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint2], ids=str
)
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((3,), {"axis": -2}), ((2, 3, 5), {"axis": 2, "block_size": 8})],
    ids=["tensor", "axis", "blocked"],
)
def test_quantize_and_back(dtype, shape, attributes):
    zero = integers(u8, *shape, high=3).astype(dtype)
    options = {"oracle": reference, "open_shapes": True, "version": 25, **attributes}
    x = random(2, 3, 37) * 3
    check_node("QuantizeLinear", [[x, scales(*shape), zero]], **options)
    steps = integers(np.int16, 2, 3, 37).astype(dtype)
    check_node("DequantizeLinear", [[steps, scales(*shape), zero]], **options)


def test_quantize_rounds_to_even_and_saturates():
    x = f32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf])
    wanted = i8([1, 3, 3, 1, -1, 127, -128, 127, -128])
    check_node("QuantizeLinear", [[x, f32(1), i8(1)]], given_results([[wanted]]))


@pytest.mark.parametrize("dtype", [i8, np.uint16])
@pytest.mark.parametrize(("shape", "attributes"), [((), {}), ((5,), {"axis": 2}), ((3,), {})])
def test_microsoft_quantize(dtype, shape, attributes):
    parameters = [scales(*shape), integers(dtype, *shape)]
    cases = [[random(n, 3, 5), *parameters] for n in (1, 4)]
    check_node(MS + "QuantizeLinear", cases, **attributes)
    cases = [[integers(dtype, n, 3, 5), *parameters] for n in (1, 4)]
    check_node(MS + "DequantizeLinear", cases, **attributes)


def test_dynamic_quantize():
    inputs = [random(3, 50), abs(random(1, 7)), -abs(random(2, 2)), np.zeros((2, 3), f32)]
    check_node("DynamicQuantizeLinear", [[x] for x in inputs], outputs=3)


@pytest.mark.parametrize(("left", "right"), [(u8, i8), (i8, u8)])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_matmul_integer_is_exact_with_row_and_column_zero_points(left, right, batch):
    w, column_zeros = integers(right, *batch, 70, 19), integers(right, *batch, 1, 19)
    cases, results = [], []
    for rows in (1, 19):
        x, row_zeros = integers(left, *batch, rows, 70), integers(left, *batch, rows, 1)
        zeros = [z if batch else z.ravel() for z in (row_zeros, column_zeros)]
        cases.append([x, w, *zeros])
        results.append([(x.astype(i32) - row_zeros) @ (w.astype(i32) - column_zeros)])
    check_node("MatMulInteger", cases, given_results(results))


CONVOLUTION = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}


def test_conv_integer():
    cases = [[integers(u8, n, 4, h, 9), weights(u8, 6, 2, 3, 3), u8(7), u8(130)] for n, h in SIZES]
    check_node("ConvInteger", cases, **CONVOLUTION)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("QLinearConv", {}), (MS + "QLinearConv", {}), (MS + "QLinearConv", {"channels_last": 1})],
)
def test_qlinear_conv(op, attributes):
    rest = [f32(0.02), u8(120), weights(i8, 6, 2, 3, 3), scales(6), np.zeros(6, i8), f32(0.07)]
    rest += [u8(100), integers(i32, 6, low=-999, high=999)]
    shapes = [(n, h, 9, 4) if attributes else (n, 4, h, 9) for n, h in SIZES]
    check_node(op, [[integers(u8, *s), *rest] for s in shapes], **CONVOLUTION, **attributes)


def test_qlinear_matmul_per_column():
    rest = [f32(0.02), u8(120), weights(u8, 33, 7), scales(7), integers(u8, 7), f32(0.3), u8(99)]
    check_node("QLinearMatMul", [[integers(u8, n, m, 33), *rest] for n, m in SIZES], version=13)


@pytest.mark.parametrize("dtype", [u8, i8])
@pytest.mark.parametrize("columns", [(), (7,)])
def test_integer_products_to_float(dtype, columns):
    w, scale, zero = weights(dtype, 33, 7), scales(*columns), weights(dtype, *columns)
    bias = random(7) if columns else None
    cases = [[integers(u8, n, m, 33), w, f32(0.1), scale, u8(3), zero, bias] for n, m in SIZES]
    check_node(MS + "MatMulIntegerToFloat", cases)
    cases = [[random(n, m, 33), w, scale, zero, bias] for n, m in SIZES]
    check_node(MS + "DynamicQuantizeMatMul", cases)


@pytest.mark.parametrize("output", [[], [f32(0.31), u8(128)]], ids=["float", "quantised"])
@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm(output, transposed):
    w = weights(i8, 7, 33) if transposed else weights(i8, 33, 7)
    rest = [f32(0.02), u8(9), w, scales(7), np.zeros(7, i8), integers(i32, 7, low=-999, high=999)]
    cases = [[integers(u8, *((33, m) if transposed else (m, 33))), *rest, *output] for m in (1, 6)]
    check_node(MS + "QGemm", cases, alpha=0.7, transA=transposed, transB=transposed)


@pytest.mark.parametrize(
    ("bits", "zeros"),
    [(4, None), (4, "packed"), (4, "float"), (4, "grouped"), (8, None), (8, "packed"), (2, None)],
)
def test_matmul_nbits(bits, zeros):
    depth, columns, blocks = 80, 11, 3
    packed = integers(u8, columns, -(-blocks * bits // 8))
    zero = {"packed": packed, "float": random(columns, blocks) + 8}.get(zeros)
    groups = integers(i32, depth, low=0, high=blocks - 1) if zeros == "grouped" else None
    rest = [integers(u8, columns, blocks, 4 * bits), scales(columns, blocks), zero, groups]
    cases = [[random(n, m, depth), *rest, random(columns)] for n, m in SIZES]
    check_node(MS + "MatMulNBits", cases, atol=1e-4, K=depth, N=columns, bits=bits, block_size=32)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "gather_axis", "quantize_axis"),
    [
        (u8, 4, 0, 1),
        (u8, 8, 0, 1),
        (u8, 2, 0, 1),
        (ml_dtypes.int4, 4, 0, 1),
        (ml_dtypes.uint4, 4, 1, 1),
    ],
)
def test_gather_block_quantized(dtype, bits, gather_axis, quantize_axis, has_zeros):
    per_byte = 8 // bits if dtype == u8 else 1
    data = integers(u8, 20, 48 // per_byte).astype(dtype)
    zeros = integers(u8, 20, -(-3 // per_byte)).astype(dtype) if has_zeros else None
    indices = [integers(np.int64, n, m, low=-20, high=19) for n, m in SIZES] + [np.int64([[99]])]
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    cases = [[data, at, scales(20, 3), zeros] for at in indices]
    check_node(MS + "GatherBlockQuantized", cases, bits=bits, block_size=16, **axes)


def quantized(dtype, *shape, scale=0.0313, zero=11):
    return [integers(dtype, *shape), f32(scale), dtype(zero)]


@pytest.mark.parametrize("dtype", [u8, i8])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Sigmoid", {}),
        ("LeakyRelu", {"alpha": 0.3}),
        ("Softmax", {"opset": 13, "axis": 1}),
        ("Softmax", {"opset": 11, "axis": 2}),
        ("AveragePool", {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "count_include_pad": 1}),
        (
            "AveragePool",
            {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1},
        ),
        ("GlobalAveragePool", {}),
        ("GlobalAveragePool", {"channels_last": 1}),
    ],
)
def test_qlinear_unary(op, attributes, dtype):
    scale = f32(1 / 256 if op in ("Softmax", "Sigmoid") else 0.02917)
    cases = [[*quantized(dtype, n, 3, h, 5), scale, dtype(5)] for n, h in SIZES]
    check_node(MS + "QLinear" + op, cases, **attributes)


@pytest.mark.parametrize("dtype", [u8, i8])
def test_qlinear_operators_of_several_inputs(dtype):
    output = [f32(0.1731), dtype(20)]
    pairs = [(quantized(dtype, n, m, 5), quantized(dtype, n, 1, 5, scale=0.0771)) for n, m in SIZES]
    for op in ("QLinearAdd", "QLinearMul"):
        check_node(MS + op, [[*a, *b, *output] for a, b in pairs])
    check_node(MS + "QLinearConcat", [[*output, *a, *b] for a, b in pairs], axis=-2)
    check_node(MS + "QLinearWhere", [[random(*a[0].shape) > 0, *a, *b, *output] for a, b in pairs])


@pytest.mark.parametrize("keepdims", [0, 1])
def test_qlinear_reduce_mean(keepdims):
    """ONNX Runtime declares this operator but has no kernel, so its parts are the oracle."""

    def run(op, case, **attributes):
        proto, (feed,) = node_model(op, [case], **attributes)
        return ort(proto)(feed)

    output = [f32(0.0171), u8(3)]
    inputs = [quantized(u8, n, m, 5) for n, m in SIZES]
    reals = [run("DequantizeLinear", x) for x in inputs]
    means = [run("ReduceMean", [*x, np.int64([0, -1])], keepdims=keepdims) for x in reals]
    oracle = given_results([run("QuantizeLinear", [*x, *output]) for x in means])
    cases = [[*x, *output] for x in inputs]
    check_node(MS + "QLinearReduceMean", cases, oracle, axes=[0, -1], keepdims=keepdims)


NBITS = [random(1, 32), integers(u8, 2, 1, 16), scales(2, 1)]


@pytest.mark.parametrize(
    ("message", "op", "case", "attributes"),
    [
        ("along axis 1", "QuantizeLinear", [random(2, 3), scales(4)], {}),
        ("blocks of 2", "QuantizeLinear", [random(2, 6), scales(2, 2)], {"block_size": 2}),
        ("output_dtype", "QuantizeLinear", [random(2), f32(1)], {"output_dtype": 1}),
        ("weight_prepacked", MS + "MatMulNBits", NBITS, {"weight_prepacked": 1}),
        ("bits must be", MS + "MatMulNBits", NBITS, {"bits": 3}),
        ("B must have", MS + "MatMulNBits", NBITS, {"bits": 8}),
    ],
)
def test_refusals(message, op, case, attributes):
    sizes = {"K": 32, "N": 2, "block_size": 32} if case is NBITS else {}
    assert_refused(message, op, case, **sizes, **attributes)
