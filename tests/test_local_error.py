"""Each output of a convolution or GEMM is accurate beside its own terms, whatever the algorithm."""

import numpy as np
import pytest

from harness import command, model, random, save, session

MAX_RELATIVE_ERROR = 1e-4
CHANNEL_COUNT = 48

# The operator, the window, the attributes and the input's spatial shape.
FORMS = {
    "3x3": ("Conv", [3, 3], "pads=[1, 1, 1, 1]", [30, 35]),
    "5x5": ("Conv", [5, 5], "pads=[2, 2, 2, 2]", [22, 19]),
    "1-D": ("Conv", [3], "pads=[1, 1]", [301]),
    "strided": ("Conv", [7, 7], "pads=[3, 3, 3, 3], strides=[2, 2]", [41, 38]),
    "dilated": ("Conv", [3, 3], "pads=[2, 2, 2, 2], dilations=[2, 2]", [30, 35]),
    "transposed": ("ConvTranspose", [4, 4], "pads=[1, 1, 1, 1], strides=[2, 2]", [19, 22]),
    "3-D": ("Conv", [3, 3, 3], "pads=[1, 1, 1, 1, 1, 1]", [3, 17, 18]),
}


def generate_inputs(shape):
    """Yields a name and an input for each kind of data. Axis 1 holds the channels."""
    generator = np.random.default_rng(1)
    normal = random(*shape)
    pixels = generator.random([shape[0], 1, *shape[2:]])
    channels = generator.random([1, shape[1]] + [1] * (len(shape) - 2))
    positions = np.arange(shape[-1])
    yield "normal", normal
    yield "non-negative", normal**2
    yield "zeros", np.zeros(shape)
    yield "hole", normal * (abs(positions - shape[-1] // 2) > 5)
    yield "sparse pixels", normal * (pixels < 0.2)
    yield "sparse elements", normal * (generator.random(shape) < 0.02)
    yield "one-hot", np.moveaxis(np.eye(shape[1])[normal.argmax(1)], -1, 1)
    yield "integers", np.rint(40 * normal)
    yield "wide range of pixels", normal * 10 ** (8 * pixels - 4)
    yield "wide range of elements", normal * 10 ** generator.uniform(-6, 6, shape)
    yield "ramp", normal * np.geomspace(1e-12, 1e12, shape[-1])
    yield "tiny", normal * 1e-25 * np.where(pixels < 0.01, 1e6, 1)
    yield "huge", normal * 1e25
    yield "some channels dense", normal * ((channels < 0.5) | (pixels < 0.02))
    yield "first channel dense", normal * ((channels == channels.flat[0]) | (pixels < 0.02))
    for fill_value in 30, -9999, 1e20, 9.96921e36:
        yield f"fill value {fill_value}", np.where(pixels < 0.01, fill_value, normal)


def generate_weights(kind, shape):
    """Axis 0 holds the outputs, and axis 1 the input channels."""
    generator = np.random.default_rng(2)
    normal = random(*shape) / 32
    outputs, inputs, *taps = np.indices(shape, sparse=True)
    weights = {
        "normal": normal,
        "non-negative": abs(normal),
        "ones": np.ones(shape) / 256,
        "integers": np.rint(32 * normal) / 16,
        "pruned": normal * (generator.random(shape) < 0.3),
        "lightly pruned": normal * (generator.random(shape) < 0.85),
        "block diagonal": normal * (outputs % 2 == inputs % 2),
        "one unused channel": normal * ((outputs != 5) | (inputs != 0)),
        "one unused tap": normal * (sum(taps) > 0) if taps else normal * (inputs > 0),
        "wide range of channels": normal * 10.0 ** (inputs % 7 - 6) * 10.0 ** -(outputs % 5),
        "wide range of elements": normal * 10 ** generator.uniform(-8, 0, shape),
    }
    return weights[kind].astype(np.float32)


WEIGHT_KINDS = [
    "normal",
    "non-negative",
    "ones",
    "integers",
    "pruned",
    "lightly pruned",
    "block diagonal",
    "one unused channel",
    "one unused tap",
    "wide range of channels",
    "wide range of elements",
]


def compile_library(proto, directory, *options):
    path, library = save(proto, directory / "model.onnx"), directory / "libmodel.so"
    command("compile", path, "-o", library, *options)
    return session(library, threads=3)


def build_model(node, shape, element="float", **weights):
    """The weights are an input if none are passed."""
    port = f"{element}[{', '.join(map(str, shape))}] x"
    if not weights:
        port += f", {element}[{', '.join('?' * len(shape))}] w"
    return model(f"g ({port}) => ({element}[] y) {{ y = {node}(x, w) }}", **weights)


def assert_meets_bound(engine, node, weights, shape, has_integer_weights):
    reference = session(build_model(node, ["?"] * len(shape), "double"), provider="portable")
    for name, x in generate_inputs(shape):
        x = x.astype(np.float32)
        (actual,) = engine.run(None, {"x": x})
        feed = {"x": x.astype(float), "w": weights.astype(float)}
        (expected,) = reference.run(None, feed)
        (term_sums,) = reference.run(None, {key: abs(value) for key, value in feed.items()})
        is_exact = has_integer_weights and name in ("integers", "one-hot")
        # Terms below the least normal f32 underflow in any algorithm.
        bound = 0 if is_exact else MAX_RELATIVE_ERROR * term_sums + 1e-38
        assert np.all(abs(actual - expected) <= bound), name


@pytest.mark.parametrize(
    ("form", "kind"),
    [("3x3", kind) for kind in WEIGHT_KINDS]
    + [
        (form, kind)
        for form in list(FORMS)[1:]
        for kind in ("normal", "integers", "one unused channel")
    ],
)
def test_convolution(form, kind, tmp_path):
    operator, window, attributes, extents = FORMS[form]
    weights = generate_weights(kind, [CHANNEL_COUNT + 8, CHANNEL_COUNT, *window])
    if operator == "ConvTranspose":
        weights = weights.swapaxes(0, 1)
    node, shape = f"{operator}<{attributes}>", [2, CHANNEL_COUNT, *extents]
    proto = build_model(node, ["n", CHANNEL_COUNT, *"dhw"[: len(window)]], w=weights)
    engine = compile_library(proto, tmp_path)
    assert_meets_bound(engine, node, weights, shape, kind in ("ones", "integers"))


@pytest.mark.parametrize("kind", WEIGHT_KINDS)
def test_inner_product(kind, tmp_path):
    weights = generate_weights(kind, [512, 384]).T
    proto = build_model("MatMul", ["m", 384], w=weights)
    engine = compile_library(proto, tmp_path, "--tiling", "zen4")
    assert_meets_bound(engine, "MatMul", weights, [200, 384], kind in ("ones", "integers"))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_uses_winograd(form, tmp_path):
    operator, window, attributes, extents = FORMS[form]
    weights = random(CHANNEL_COUNT, CHANNEL_COUNT, *window)
    proto = build_model(f"{operator}<{attributes}>", [1, CHANNEL_COUNT, *extents], w=weights)
    assert "winograd" in command("inspect", save(proto, tmp_path / "model.onnx"), "--json").stdout


def test_zen4_tiling_uses_the_inner_product(tmp_path):
    """Other bits than the plain sums' show that the rows were paired."""
    proto = build_model("MatMul", ["m", 384], w=random(384, 512))
    results = []
    for tiling in "zen4", "avx512":
        (tmp_path / tiling).mkdir()
        engine = compile_library(proto, tmp_path / tiling, "--tiling", tiling)
        results.append(engine.run(None, {"x": random(24, 384)})[0])
    assert np.mean(results[0] != results[1]) > 0.5


def test_tiles_that_fall_back_give_the_same_bits_on_any_thread_count():
    weights = random(32, CHANNEL_COUNT, 3, 3)
    proto = build_model("Conv<pads=[1, 1, 1, 1]>", [1, CHANNEL_COUNT, 19, 21], w=weights)
    x = random(1, CHANNEL_COUNT, 19, 21)
    x[..., 3, 4], x[..., 12:, 2::4] = 1e9, np.nan
    expected, *others = (session(proto, threads).run(None, {"x": x})[0] for threads in (1, 3, 64))
    for actual in others:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("row_count", [1, 2, 9])
def test_block_quantized_weights(row_count):
    """A quantized value of 8 is a weight of 0, which an outlier must not leak through."""
    generator = np.random.default_rng(3)
    values = generator.integers(4, 13, (70, 4, 32), np.uint8)
    values[5] = 8
    scales = random(70, 4, 1)
    weights = ((values - 8.0) * scales).reshape(70, 128).T
    node = "com.microsoft.MatMulNBits<K=128, N=70, bits=4, block_size=32>(x, w, s)"
    packed = values[..., ::2] | values[..., 1::2] << 4
    graph = f"g (float[n, 128] x) => (float[] y) {{ y = {node} }}"
    proto = model(graph, w=packed, s=scales.ravel())
    proto.opset_import.add(domain="com.microsoft", version=1)
    engine = session(proto)
    for outlier in 1, 1e4, 1e9, 1e30:
        x = random(row_count, 128)
        x[:, 3] = outlier
        (actual,) = engine.run(None, {"x": x})
        assert np.all(abs(actual - x @ weights) <= MAX_RELATIVE_ERROR * abs(x) @ abs(weights))
