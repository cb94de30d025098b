"""Products, convolutions and recurrences with an extent of 0, in constant and dynamic operands."""

import math

import numpy as np
import pytest
from open_node import Constant, Fixed, open_model

from harness import check

F32, U8 = np.float32, np.uint8
SCALE, ZERO_POINT = Constant(1, F32), Constant(0, U8)
# The sizes of the batch, of the inputs that are summed, and of the outputs.
SIZES = [(2, 4, 0), (2, 0, 4), (0, 4, 4), (2, 0, 0)]
each_size = pytest.mark.parametrize(("batch", "inputs", "outputs"), SIZES)
# How the data and the weights are declared. np.asarray leaves all dimensions dynamic.
each_form = pytest.mark.parametrize(
    "marks",
    [(np.asarray, Constant), (Fixed, Constant), (np.asarray, Fixed), (np.asarray, np.asarray)],
    ids=["dynamic", "fixed", "fed_weights", "dynamic_weights"],
)


def check_filled(op, operands, shape, value, dtype=F32, **attributes):
    proto, feeds = open_model(op, [operands], **attributes)
    check(proto, *feeds, expected=lambda _: [np.full(shape, value, dtype)])


def make_operands(marks, dtype, *shapes):
    return [mark(np.ones(shape, dtype)) for mark, shape in zip(marks, shapes, strict=True)]


def check_quantized(float_op, x, w, shape, total):
    check_filled(f"{float_op}Integer", [x, w], shape, total, np.int32)
    operands = [x, SCALE, ZERO_POINT, w, *[SCALE, ZERO_POINT] * 2]
    check_filled(f"QLinear{float_op}", operands, shape, total, U8)


@each_form
@each_size
def test_matrix_products(batch, inputs, outputs, marks):
    shapes, shape = [(batch, inputs), (inputs, outputs)], (batch, outputs)
    x, w = make_operands(marks, F32, *shapes)
    check_filled("MatMul", [x, w], shape, inputs)
    check_filled("Gemm", [x, w, Constant(np.ones(outputs, F32))], shape, inputs + 1)
    check_quantized("MatMul", *make_operands(marks, U8, *shapes), shape, inputs)


@each_form
@each_size
@pytest.mark.parametrize(("window", "groups"), [((3,), 2), ((3, 3), 1), ((1, 1, 1), 1)])
def test_convolutions(batch, inputs, outputs, window, groups, marks):
    bias = Constant(np.ones(outputs, F32))
    shapes = (batch, inputs, *window), (outputs, inputs // groups, *window)
    shape, total = (batch, outputs, *[1] * len(window)), inputs // groups * math.prod(window)
    check_filled(
        "Conv", [*make_operands(marks, F32, *shapes), bias], shape, total + 1, group=groups
    )
    if len(window) == 2:
        check_quantized("Conv", *make_operands(marks, U8, *shapes), shape, total)

    shapes = (batch, inputs, *[1] * len(window)), (inputs, outputs // groups, *window)
    operands, shape = [*make_operands(marks, F32, *shapes), bias], (batch, outputs, *window)
    attributes = {"group": groups, "strides": [2] * len(window)}
    check_filled("ConvTranspose", operands, shape, inputs // groups + 1, **attributes)


@each_size
@pytest.mark.parametrize("mark", [np.asarray, Fixed])
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrences(op, gates, batch, inputs, outputs, mark):
    w, r = (Constant(np.zeros((1, gates * outputs, n), F32)) for n in (inputs, outputs))
    operands = [mark(np.ones((3, batch, inputs), F32)), w, r]
    check_filled(op, operands, (3, 1, batch, outputs), 0, hidden_size=outputs)


@each_size
@pytest.mark.parametrize("mark", [np.asarray, Fixed])
def test_microsoft_quantized_forms(batch, inputs, outputs, mark):
    x, shape = mark(np.ones((batch, inputs), F32)), (batch, outputs)
    w = Constant(np.ones((inputs, outputs), U8))
    check_filled("com.microsoft::DynamicQuantizeMatMul", [x, w, SCALE], shape, inputs)

    blocks = -(-inputs // 16)
    packed = Constant(np.full((outputs, blocks, 8), 0x99, U8))
    operands = [x, packed, Constant(np.ones(outputs * blocks, F32))]
    sizes = {"K": inputs, "N": outputs, "block_size": 16}
    check_filled("com.microsoft::MatMulNBits", operands, shape, inputs, **sizes)

    w, r = (Constant(np.zeros((1, n, 4 * outputs), U8)) for n in (inputs, outputs))
    parameters = [Constant([1], F32), Constant([0], U8)] * 2
    operands = [mark(np.ones((3, batch, inputs), F32)), w, r, *[None] * 5, *parameters]
    check_filled(
        "com.microsoft::DynamicQuantizeLSTM", operands, (3, 1, *shape), 0, hidden_size=outputs
    )
