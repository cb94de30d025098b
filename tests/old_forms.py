"""Nodes in the forms of older opsets, which the backend suite does not have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness import random


@dataclass
class Present:
    """An input of optional type."""

    value: np.ndarray


@dataclass
class Form:
    operators: str
    before: int  # the first version that it does not serve
    attributes: str
    inputs: list  # None is one that is left out
    function: Callable | None = None  # gives the results, where no engine has the form
    outputs: int = 1
    since: int = 1
    same_as: str | None = None  # the attributes that mean the same in opset 7, which engines have


def floats(*values):
    return np.array(values, np.float32)


def scalar(value, dtype=np.float32):
    return np.array(value, dtype)


X, MATRIX, VECTOR = random(2, 3, 4, 5), random(3, 4), random(3)
IMAGE, ROIS = random(1, 2, 6, 7), floats([0, 1, 4, 5], [1.5, 0.5, 6, 3])


def broadcasts():
    families = [
        ({"Add": np.add, "Div": np.divide, "Mul": np.multiply, "Sub": np.subtract}, np.positive),
        ({"Greater": np.greater, "Less": np.less}, np.positive),
        ({"Pow": np.power}, np.abs),
        ({"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}, np.signbit),
        ({"Equal": np.equal}, np.int32),
    ]
    for functions, convert in families:
        x, middle, last = map(convert, (X, MATRIX, random(4, 5)))
        for name, f in functions.items():
            at_axis = "broadcast=1, axis=1"
            yield Form(name, 7, at_axis, [x, middle], lambda a, b, f=f: [f(a, b[..., None])])
            yield Form(name, 7, "broadcast=1", [x, last], lambda a, b, f=f: [f(a, b)])
    yield Form("Add", 7, "broadcast=1, axis=2", [X, scalar(2)], lambda a, b: [a + b])
    yield Form("Add", 6, "consumed_inputs=[0, 0]", [X, X], lambda a, b: [a + b])
    yield Form("PRelu", 7, "", [X, VECTOR], lambda x, s: [np.where(x < 0, x * s[:, None, None], x)])
    yield Form("PRelu", 7, "", [X, floats(0.25)], lambda x, s: [np.where(x < 0, x * s, x)])
    yield Form(
        "Gemm",
        7,
        "broadcast=1, transA=1, alpha=2.0, beta=0.5",
        [MATRIX, random(3, 5), random(5)],
        lambda a, b, c: [2 * a.T @ b + c / 2],
    )


def normalized(x, scale, bias, mean, variance):
    """The parameters line up with the axis of channels."""
    scale, bias, mean, variance = (
        p.reshape(p.shape + (1,) * (x.ndim - 1 - p.ndim)) for p in (scale, bias, mean, variance)
    )
    return [(x - mean) / np.sqrt(variance + 1e-5) * scale + bias]


def trained(x, scale, bias, mean, variance):
    axes = (0, 2, 3) if scale.ndim == 1 else 0
    own = x.mean(axes), x.var(axes)
    running = 0.75 * mean + 0.25 * own[0], 0.75 * variance + 0.25 * own[1]
    return [*normalized(x, scale, bias, *own), *running, *own]


def per_group(x, scale, bias):
    groups = x.reshape(len(x), 2, -1)
    standard = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2)[..., None] + 1e-5)
    return [(standard * scale[:, None] + bias[:, None]).reshape(x.shape)]


def normalizations():
    name = "BatchNormalization"
    for spatial, shape in [(1, (3,)), (0, (3, 4, 5))]:
        inputs = [X, *(np.abs(random(*shape, seed=seed)) for seed in range(4))]
        testing = f"is_test=1, spatial={spatial}"
        yield Form(name, 6, f"{testing}, consumed_inputs=[0, 0, 0, 1, 1]", inputs, normalized)
        yield Form(name, 7, testing, inputs, normalized, since=6)
        yield Form(name, 9, f"spatial={spatial}", inputs, since=7)
        yield Form(name, 9, f"spatial={spatial}, momentum=0.75", inputs, trained, 5, since=6)
        if spatial:
            yield Form(name, 14, "momentum=0.75", inputs, trained, 5, since=9)
            yield Form(name, 15, "epsilon=0.5", inputs, since=9)
    parameters = [floats(2, 3), floats(-1, 1)]
    yield Form("GroupNormalization", 21, "num_groups=2", [random(2, 6, 5), *parameters], per_group)
    for attributes in ("", "axis=0", "axis=2", "axis=3"):
        yield Form("Hardmax LogSoftmax Softmax", 13, attributes, [X])
    yield Form("Hardmax LogSoftmax Softmax", 13, "axis=-2", [X], since=11)


def movements():
    yield Form("Concat", 4, "", [X, X], lambda *parts: [np.concatenate(parts, 1)])
    yield Form("Reshape", 5, "shape=[0, -1, 2]", [X], lambda x: [x.reshape(2, -1, 2)])
    yield Form("Slice", 10, "starts=[1, -3], ends=[1000, -1], axes=[3, 1]", [X])
    yield Form("Slice", 10, "starts=[1, 0], ends=[2, 2]", [X])
    yield Form("DepthToSpace", 11, "blocksize=2", [random(1, 8, 2, 3)])
    yield Form("Squeeze", 13, "axes=[0]", [IMAGE])
    yield Form("Unsqueeze", 13, "axes=[3, 0]", [MATRIX])
    yield Form("Unsqueeze", 13, "axes=[-1]", [MATRIX], since=11)
    yield Form("Tile", 6, "", [X, scalar(3), scalar(1)], lambda x, *_: [np.tile(x, (1, 3, 1, 1))])
    yield Form("TopK", 10, "k=2, axis=2", [X], outputs=2)
    yield Form("Split", 2, "axis=3", [X, floats(2, 3)], lambda x, _: np.split(x, [2], 3), 2)
    yield Form("Split", 13, "axis=3, split=[2, 3]", [X], lambda x: np.split(x, [2], 3), 2)
    yield Form("Split", 18, "", [X], lambda x: np.split(x, 2), 2)
    yield Form("Split", 18, "axis=-1", [X, np.array([4, 1])], outputs=2, since=13)
    for mode in ("constant", "reflect", "edge"):
        fill = {"constant_values": 1.5} if mode == "constant" else {}
        padded = np.pad(MATRIX, [(1, 0), (2, 3)], mode, **fill)
        rest = f'=[1, 2, 0, 3], mode="{mode}", value=1.5'
        yield Form("Pad", 2, "paddings" + rest, [MATRIX], lambda _, padded=padded: [padded])
        yield Form("Pad", 11, "pads" + rest, [MATRIX], since=2)
    yield Form("Pad", 11, "pads=[-1, 2, 0, -1]", [MATRIX.astype(float)], since=2)


def doubled_linearly(x):
    """The first Upsample samples at half the output's position, and repeats the edge."""
    positions = np.arange(2 * x.shape[-1]) / 2
    rows = np.apply_along_axis(lambda row: np.interp(positions, range(len(row)), row), -1, x)
    return [rows.astype(x.dtype)]


def samplings():
    scales = "height_scale=2.0, width_scale=3.0"
    yield Form("Upsample", 7, scales, [IMAGE], lambda x: [x.repeat(2, 2).repeat(3, 3)])
    scales = 'height_scale=1.0, width_scale=2.0, mode="bilinear"'
    yield Form("Upsample", 7, scales, [IMAGE], doubled_linearly)
    for mode in ('mode="nearest"', 'mode="linear"'):
        yield Form("Upsample", 9, f"{mode}, scales=[1.0, 1.0, 1.5, 2.0]", [IMAGE], since=7)
        yield Form("Upsample", 10, mode, [IMAGE, floats(1, 1, 2.5, 2)], since=9)
        yield Form("Resize", 11, mode, [IMAGE, floats(1, 1, 0.6, 1.75)])
        yield Form("Resize", 11, mode, [IMAGE, floats(1, 1, 2, 0.5)])
        yield Form("Resize", 13, mode, [IMAGE, floats(), floats(1, 1, 0.6, 2)], since=11)
    sizes = [IMAGE, floats(), floats(), np.array([1, 2, 4, 9])]
    for transformation in ("tf_half_pixel_for_nn", "align_corners"):
        attributes = f'coordinate_transformation_mode="{transformation}", nearest_mode="floor"'
        yield Form("Resize", 13, attributes, sizes, since=11)
    for mode in ("", 'mode="bilinear"', 'mode="bicubic"', 'mode="nearest", padding_mode="border"'):
        yield Form("GridSample", 20, mode, [IMAGE, random(1, 3, 4, 2)])
    for attributes in ("output_height=2, output_width=3", "spatial_scale=0.5, sampling_ratio=2"):
        yield Form("RoiAlign", 22, attributes, [IMAGE, ROIS, np.array([0, 0])])
    yield Form("MaxRoiPool", 22, "pooled_shape=[2, 2]", [IMAGE, floats([0, 1, 0, 5, 4])])
    for attributes in ("", "axis=2", "axis=-2, inverse=1"):
        yield Form("DFT", 20, attributes, [random(2, 4, 6, 2)])


def windows():
    def norm(x):
        return [(np.abs(x) ** 3).sum((2, 3), keepdims=True) ** (1 / 3)]

    yield Form("GlobalLpPool", 2, "p=3.0", [X], norm)
    yield Form("GlobalLpPool", 22, "p=3", [X], since=2)
    yield Form("LpPool", 2, "p=3.0, kernel_shape=[4, 5]", [X], norm)
    padded = "kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]"
    # The first AveragePool leaves the padding out of its count, but onnx.reference does not.
    yield Form("AveragePool", 7, padded, [IMAGE], same_as=f"{padded}, count_include_pad=0")
    yield Form("AveragePool", 22, padded, [IMAGE], since=7)
    yield Form("MaxPool", 22, padded, [IMAGE])
    yield Form("LpPool", 22, padded, [IMAGE], since=2)
    ceiling = "kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1"
    yield Form("AveragePool MaxPool", 22, ceiling, [IMAGE], since=10)
    yield Form("MaxPool", 22, f"{padded}, storage_order=1", [IMAGE], outputs=2, since=8)
    yield Form("MeanVarianceNormalization", 29, "axes=[0, 2]", [X])
    for reduction, since, before in ("", 11, 16), ('reduction="add"', 16, 29):
        rows = np.array([[2], [0]])
        yield Form("ScatterND", before, reduction, [MATRIX, rows, random(2, 4)], since=since)
        yield Form("ScatterElements", before, reduction, [MATRIX, rows, random(2, 1)], since=since)
    maxima = [random(1, 1, 2, 2), np.array([[[[5, 2], [8, 15]]]])]
    yield Form("MaxUnpool", 22, "kernel_shape=[2, 2], strides=[2, 2]", maxima)
    for rule in ("SAME_UPPER", "SAME_LOWER"):
        attributes = f'auto_pad="{rule}", strides=[2, 2]'
        yield Form("Conv ConvTranspose", 22, attributes, [IMAGE, random(2, 2, 3, 3)])
    attributes = "output_shape=[12, 14], strides=[2, 2]"
    yield Form("ConvTranspose", 22, attributes, [IMAGE, random(2, 2, 3, 3)])


def elements():
    extremes = floats(-np.inf, -2, 0.25, 3, np.inf)
    yield Form("Cast", 6, 'to="INT32"', [X], lambda x: [x.astype(np.int32)])
    yield Form("Clip", 6, "min=-0.5", [extremes], lambda x: [np.maximum(x, -0.5)])
    yield Form("Clip", 11, "max=0.5", [extremes], since=6)
    for x in (X, X.astype(float)):
        yield Form("Clip", 11, "min=-0.5, max=1.0", [x], lambda x: [x.clip(-0.5, 1)])
    yield Form("Selu", 6, "", [X], lambda x: [1.0507 * np.where(x < 0, 1.6732 * np.expm1(x), x)])
    yield Form("Dropout", 7, "is_test=1, ratio=0.25", [X], lambda x: [x, np.ones_like(x)], 2)
    yield Form("Dropout", 10, "ratio=0.25", [X], lambda x: [x, np.ones_like(x)], 2, since=7)
    yield Form("Dropout", 12, "ratio=0.25", [X], lambda x: [x, x == x], 2, since=10)
    yield Form("Dropout", 22, "", [X, scalar(0), scalar(True, bool)], outputs=2, since=12)
    reductions = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    for name in reductions.split():
        before = 13 if name == "Sum" else 18
        yield Form(f"Reduce{name}", before, "axes=[3, 1], keepdims=0", [np.abs(X)])
    yield Form("ReduceMean ReduceSum", 13, "", [X])
    yield Form("OptionalGetElement OptionalHasElement", 28, "", [Present(X)])


def draws():
    """Distributions that leave no choice."""
    for name, attributes in [("Normal", "mean=3.0, scale=0.0"), ("Uniform", "low=3.0, high=3.0")]:
        yield Form(f"Random{name}", 22, f"{attributes}, shape=[2]", [], lambda: [floats(3, 3)])
        yield Form(f"Random{name}Like", 22, attributes, [X], lambda x: [np.full_like(x, 3)])
    yield Form("Bernoulli", 22, "", [floats(0, 1, 1, 0)], lambda p: [p])
    yield Form("Multinomial", 22, "sample_size=3", [floats([0, 99, 0], [0, 0, 99])])


def recurrences():
    for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        inputs = [random(4, 2, 3), *(random(1, 2 * gates, size) for size in (3, 2))]
        inputs.append(random(1, 4 * gates))
        size = "hidden_size=2"
        yield Form(name, 7, f"{size}, output_sequence=1", inputs, outputs=2, same_as=size)
        yield Form(name, 22, f'{size}, direction="reverse"', inputs, outputs=2, since=7)


def control_flow():
    body = """num_scan_inputs=1,
    body=g (float[4] sum, float[4] row) => (float[4] next, float[4] out) {
        next = Add(sum, row)
        out = Mul(next, row)
    }"""
    batch = [random(2, 4), random(2, 3, 4)]
    for lengths in (None, np.array([3, 2])):
        yield Form("Scan", 9, body, [lengths, *batch], outputs=2)
        yield Form("Scan", 9, f"directions=[1], {body}", [lengths, *batch], outputs=2)
    reversing = f"scan_input_directions=[1], scan_output_axes=[1], {body}"
    yield Form("Scan", 25, reversing, [random(4), MATRIX], outputs=2, since=9)
    body = """body=g (int64 i, bool go, float[3] v) => (bool on, float[3] next, float[3] out) {
        on = Identity(go)
        next = Add(v, v)
        out = Identity(v)
    }"""
    inputs = [scalar(3, int), scalar(True, bool), VECTOR]
    yield Form("Loop", 25, body, inputs, lambda n, go, v: [8 * v, floats(v, 2 * v, 4 * v)], 2)


def classical():
    words = np.array(["b", "c", "a"], object)
    classes = 'classes_strings=["a", "b"]'
    yield Form("LabelEncoder", 2, f"{classes}, default_int64=7", [words])
    yield Form("LabelEncoder", 2, f'{classes}, default_string="?"', [np.array([1, 5, 0])])
    table = 'keys_strings=["a", "b"], values_floats=[0.5, 2.0]'
    yield Form("LabelEncoder", 4, table, [words], since=2)
    table = "keys_floats=[0.5, 2.0], values_int64s=[4, 6]"
    yield Form("LabelEncoder", 4, table, [floats(2, 1, 0.5)], since=2)
    tree = """nodes_treeids=[0, 0, 0], nodes_nodeids=[0, 1, 2], nodes_featureids=[1, 0, 0],
        nodes_values=[0.0, 0.0, 0.0], nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_truenodeids=[1, 0, 0], nodes_falsenodeids=[2, 0, 0], class_treeids=[0, 0],
        class_nodeids=[1, 2], class_ids=[0, 2], class_weights=[0.25, 0.75]"""
    labelled = f'{tree}, classlabels_int64s=[3, 5, 7], post_transform="SOFTMAX"'
    yield Form("TreeEnsembleClassifier", 5, labelled, [random(9, 2)], outputs=2)
    targets = f"{tree.replace('class', 'target')}, n_targets=3"
    yield Form("TreeEnsembleRegressor", 5, targets, [random(9, 2)])


FAMILIES = [
    *(broadcasts, normalizations, movements, samplings, windows, elements, draws, recurrences),
    *(control_flow, classical),
]
FORMS = [form for family in FAMILIES for form in family()]
