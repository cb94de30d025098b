"""RNN, GRU, LSTM and DynamicQuantizeLSTM."""

import numpy as np
import onnxruntime
import pytest
from single_node import assert_refused, check_node, given_results, integers, node_model

from harness import ort, random

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
INPUTS, HIDDEN = 7, 19
SIZES = [(5, 3), (1, 1), (8, 2)]


def operands(op, steps, batch, directions, optional=True):
    rows = GATES[op] * HIDDEN
    case = [random(steps, batch, INPUTS)]
    case += [random(directions, rows, width) * 0.3 for width in (INPUTS, HIDDEN)]
    if optional:
        lengths = np.int32([steps, steps // 2, 0][:batch])
        case += [random(directions, 2 * rows), lengths, random(directions, batch, HIDDEN)]
    if optional and op == "LSTM":
        case += [random(directions, batch, HIDDEN, seed=1), random(directions, 3 * HIDDEN)]
    return case


def check_layer(op, direction="forward", optional=True, **options):
    directions = 2 if direction == "bidirectional" else 1
    cases = [operands(op, *size, directions, optional) for size in SIZES]
    options.setdefault("outputs", 3 if op == "LSTM" else 2)
    check_node(op, cases, hidden_size=HIDDEN, direction=direction, **options)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(
    ("direction", "optional"), [("forward", False), ("reverse", True), ("bidirectional", True)]
)
def test_directions(op, direction, optional):
    check_layer(op, direction, optional)


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("RNN", {"clip": 0.4}),
        ("RNN", {"activations": ["Relu"], "version": 7}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.9}),
        ("GRU", {"outputs": ["", "last"], "open_shapes": True}),
        ("LSTM", {"input_forget": 1, "clip": 0.8}),
        ("LSTM", {"open_shapes": True}),
        (
            "LSTM",
            {
                "direction": "bidirectional",
                "activations": [
                    "HardSigmoid",
                    "Softsign",
                    "Affine",
                    "Sigmoid",
                    "ScaledTanh",
                    "Elu",
                ],
                "activation_alpha": [0.3, 0.5, 0.9, 0.7],
                "activation_beta": [0.4, 0.1, 1.2],
            },
        ),
        ("GRU", {"activations": ["Sigmoid", "LeakyRelu"], "activation_alpha": [0.2]}),
    ],
)
def test_attributes(op, options):
    check_layer(op, **options)


@pytest.mark.parametrize("op", GATES)
def test_batch_first(op):
    """ONNX Runtime has only layout 0, so its inputs and outputs are transposed here."""
    options = {"hidden_size": HIDDEN, "direction": "bidirectional", "outputs": 2}
    cases = [operands(op, *size, 2) for size in SIZES]
    proto, feeds = node_model(op, cases, **options)
    results = [[y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)] for y, h in map(ort(proto), feeds)]
    cases = [[x.swapaxes(0, 1) if n in (0, 5, 6) else x for n, x in enumerate(c)] for c in cases]
    check_node(op, cases, given_results(results), layout=1, **options)


def test_no_steps_keep_the_initial_state():
    x, w, r, bias, _, state = operands("GRU", 0, 2, 1)
    oracle = given_results([[np.zeros((0, 1, 2, HIDDEN), np.float32), state]])
    check_node("GRU", [[x, w, r, bias, None, state]], oracle, outputs=2, open_shapes=True)


def ort_on_one_thread(proto):
    """With more, each thread quantises its own rows of the state, and the results change."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    engine = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return lambda feed: engine.run(None, feed)


@pytest.mark.parametrize(("dtype", "columns"), [(np.uint8, ()), (np.int8, (4 * HIDDEN,))])
def test_dynamic_quantize_lstm(dtype, columns):
    low = 0 if dtype == np.uint8 else -64
    w, r = (integers(dtype, 2, n, 4 * HIDDEN, low=low, high=low + 127) for n in (INPUTS, HIDDEN))
    parameters = [abs(random(2, *columns)) * 0.004, np.full((2, *columns), low + 64, dtype)]
    cases = []
    for size in SIZES:
        x, _, _, bias, _, *rest = operands("LSTM", *size, 2)
        cases.append([x, w, r, bias, None, *rest, *parameters, *parameters])
    options = {"outputs": 3, "hidden_size": HIDDEN, "direction": "bidirectional"}
    check_node("com.microsoft::DynamicQuantizeLSTM", cases, ort_on_one_thread, **options)


@pytest.mark.parametrize("outputs", [["y", "h", "c"], ["", "h", "c"]])
def test_dynamic_quantize_lstm_with_padding(outputs):
    w, r = (integers(np.int8, 2, n, 4 * HIDDEN, low=-64, high=63) for n in (INPUTS, HIDDEN))
    parameters = [np.float32([0.004, 0.003]), np.zeros(2, np.int8)]
    cases = []
    for steps, lengths in [(6, [4]), (7, [5, 1, 3]), (4, [2, 4])]:
        x, _, _, bias, _, *rest = operands("LSTM", steps, len(lengths), 2)
        x[max(lengths) :] = 1000
        cases.append([x, w, r, bias, np.int32(lengths), *rest, *parameters, *parameters])
    options = {"outputs": outputs, "hidden_size": HIDDEN, "direction": "bidirectional"}
    check_node("com.microsoft::DynamicQuantizeLSTM", cases, ort_on_one_thread, **options)


@pytest.mark.parametrize(
    ("message", "attributes"),
    [
        ("no direction 'up'", {"direction": "up"}),
        ("W must have shape", {"direction": "bidirectional"}),
        ("W must have shape", {"hidden_size": 5}),
        ("activation 'Cube'", {"activations": ["Cube", "Tanh"]}),
        ("expected 2 activations", {"activations": ["Tanh"]}),
    ],
)
def test_refusals(message, attributes):
    assert_refused(message, "GRU", operands("GRU", 2, 2, 1), **attributes)


@pytest.mark.parametrize("length", [-1, 3])
def test_lengths_are_checked(length):
    case = [*operands("RNN", 2, 1, 1)[:4], np.int32([length])]
    assert_refused("sequence_lens must be from 0 to 2", "RNN", case)
