"""The runtime's own kernels on awkward data. `./dev sanitize` runs these under ASan and UBSan."""

import contextlib
import io

import numpy as np
import PIL.Image
import pytest

import nicolo
from harness import assert_same, check, model, ort, random, reference, session

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, 0, -0.0])


def spoilt(*shape):
    """A third of the elements are special."""
    array, rng = random(*shape), np.random.default_rng(shape)
    return np.where(rng.random(shape) < 0.3, rng.choice(SPECIAL, shape), array)


def texts(*items):
    return np.array(items, object)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 300, 5000])
def test_top_k_of_special_values(length):
    graph = "g (float[r, n] x, int64[1] k) => (float[] y, int64[] i) { y, i = TopK(x, k) }"
    engine, x = session(model(graph), threads=2), spoilt(5, length)
    for k in {0, 1, length // 7, length // 2, length}:
        y, positions = engine.run(None, {"x": x, "k": np.array([k])})
        assert_same(y, np.take_along_axis(x, positions, 1), 0, 0)
        assert_same(y, np.sort(x)[:, ::-1][:, :k], 0, 0)
    for k in -1, length + 1, 2**62:
        with pytest.raises(nicolo.Error):
            engine.run(None, {"x": x, "k": np.array([k])})


@pytest.mark.parametrize("length", [0, 1, 700])
def test_unique_of_special_values(length):
    graph = "g (float[n] x) => (float[] y, int64[] back) { y, first, back = Unique(x) }"
    y, back = session(model(graph)).run(None, {"x": (x := spoilt(length))})
    assert_same(y[back], x, 0, 0)


def test_suppression_of_special_boxes():
    graph = """g (float[n, k, 4] b, float[n, c, k] s, int64 most, float overlap) => (int64[] y) {
        y = NonMaxSuppression(b, s, most, overlap)
    }"""
    engine = session(model(graph), threads=2)
    for count, most in (0, 5), (1, 2**62), (40, 0), (40, -1), (700, 9), (700, 2**62):
        scores = spoilt(2, 3, count)
        feed = {"b": spoilt(2, count, 4), "s": scores, "most": most, "overlap": 0.5}
        (kept,) = engine.run(None, feed)
        assert len(np.unique(kept, axis=0)) == len(kept) <= 6 * max(most, 0)
        assert (len(kept) > 0) == (count > 0 and most > 0)
        assert not np.isnan(scores[tuple(kept.T)]).any()


ROI_POOLS = {
    "average": "RoiAlign<output_height=3, output_width=2>(x, boxes, image)",
    "max": 'RoiAlign<mode="max", sampling_ratio=2>(x, boxes, image)',
    "bins": "MaxRoiPool<pooled_shape=[3, 2]>(x, numbered)",
}


@pytest.mark.parametrize("name", ROI_POOLS)
def test_boxes_beyond_the_image(name):
    graph = f"""g (float[1, 3, h, w] x, float[r, 4] boxes, int64[r] image, float[r, 5] numbered)
        => (float[] y) {{ y = {ROI_POOLS[name]} }}"""

    def feed(corners, image=0, size=(5, 7)):
        return {
            "x": random(1, 3, *size),
            "boxes": np.float32([corners]),
            "image": np.array([image]),
            "numbered": np.float32([[image, *corners]]),
        }

    outside = [-9, -9, 30, 30], [6.5, 4.5, 7, 5], [40, 40, 50, 50], [-1, -1, 0, 0]
    check(model(graph), *map(feed, outside), feed([0, 0, 3, 3], size=(1, 1)))
    engine = session(model(graph))
    for bad in *(feed([0, 0, n, 1]) for n in SPECIAL[:5]), *(feed([0] * 4, n) for n in (-1, 1)):
        with pytest.raises(nicolo.Error, match="box"):
            engine.run(None, bad)
    with contextlib.suppress(nicolo.Error):
        assert not engine.run(None, feed([0, 0, 3, 3], size=(0, 7)))[0].any()


def test_transforms_of_every_short_length():
    graph = "g (float[r, n, 2] x) => (float[] y) { y = DFT(x) }"
    engine = session(model(graph), threads=2)
    for length in *range(1, 70), 127, 1009, 1024:
        x = random(19, length, 2)
        expected = np.fft.fft(x[..., 0] + 1j * x[..., 1]).astype(np.complex64)
        assert_same(engine.run(None, {"x": x}), [expected[..., None].view(np.float32)], atol=1e-3)
    assert engine.run(None, {"x": random(0, 8, 2)})[0].shape == (0, 8, 2)


def test_determinants_of_odd_matrices():
    engine = session(model("g (float[r, n, n] x) => (float[] y) { y = Det(x) }"))
    for x in random(3, 0, 0), random(0, 4, 4), random(3, 1, 1), np.zeros((2, 5, 5), np.float32):
        assert_same(engine.run(None, {"x": x}), [np.linalg.det(x)])
    assert np.isnan(engine.run(None, {"x": np.full((1, 9, 9), np.nan, np.float32)})[0])


@pytest.mark.parametrize("form", ["PNG", "JPEG", "BMP", "PPM"])
def test_damaged_images(form):
    """Each gives an image or, as ONNX asks, an empty one."""
    graph = "g (uint8[n] x) => (uint8[] y) { y = ImageDecoder(x) }"
    engine, file, rng = session(model(graph)), io.BytesIO(), np.random.default_rng(0)
    PIL.Image.fromarray(rng.integers(0, 256, (11, 13, 3), np.uint8)).save(file, form)
    whole = np.frombuffer(file.getvalue(), np.uint8)
    assert engine.run(None, {"x": whole})[0].shape == (11, 13, 3)
    for at in range(0, len(whole), 3):
        flipped = whole.copy()
        flipped[at] ^= 1 << at % 8
        for damaged in whole[:at].copy(), flipped:
            with contextlib.suppress(nicolo.Error):
                assert engine.run(None, {"x": damaged})[0].shape[2] == 3


STRING_NODES = [
    "y, counts = StringSplit(x)",
    'y, counts = StringSplit<delimiter="aa", maxsplit=2>(x)',
    "y = StringConcat(x, x)",
    'y = StringNormalizer<case_change_action="UPPER", stopwords=["a"]>(x)',
    'm = RegexFullMatch<pattern="(a|é| )*">(x) \n y = Compress(x, m)',
]


@pytest.mark.parametrize("node", STRING_NODES)
def test_awkward_strings(node):
    proto = model(f"g (string[n] x) => (string[] y) {{ {node} }}")
    engine = session(proto)
    x = texts("a", "aaaaa", "é" * 3000, "a " * 500 + "b", "ɐ" * 70, "\U0001f600 z")
    if "UPPER" in node:  # onnx.reference strips accents, and stop words from within a string
        expected = [texts(*(item.upper() for item in x[1:]))]
    else:
        expected = reference(proto)({"x": x})
    assert_same(engine.run(None, {"x": x}), expected)
    for broken in b"\xff", b"a\xc3", b"\xe2\x82", b"\xf4\x90\x80\x80", b"\x80" * 99:
        with contextlib.suppress(nicolo.Error):
            assert engine.run(None, {"x": texts(broken)})[0].dtype == object


@pytest.mark.parametrize(
    "rule", ['tokenexp="[a-z]+"', 'separators=[" ", "a+"]', 'separators=[""]', 'tokenexp="."']
)
def test_tokenizer(rule):
    node = f'com.microsoft.Tokenizer<mark=1, mincharnum=1, pad_value="#", {rule}>(x)'
    proto = model(f"g (string[n] x) => (string[] y) {{ y = {node} }}")
    proto.opset_import.add(domain="com.microsoft", version=1)
    check(proto, {"x": texts("b", "one two  banana", "é a日本", "z" * 300)})


def test_numbers_as_text():
    graph = "g (double[n] x) => (double[] y) { s = Cast<to=8>(x) \n y = Cast<to=11>(s) }"
    x = np.concatenate([SPECIAL, [-2.2250738585072014e-308, 5e-324, -1.7976931348623157e308]])
    assert_same(session(model(graph)).run(None, {"x": x}), [x], 0, 0)
    engine = session(model("g (string[n] x) => (int64[] y) { y = Cast<to=7>(x) }"))
    for text in "", " ", "-", "1e999", "nan", "9" * 400, "1\0002":
        with pytest.raises(nicolo.Error):
            engine.run(None, {"x": texts(text)})


def test_probabilities_of_a_support_vector_machine():
    graph = """g (float[n, 2] x) => (int64[] label, float[] p) {
        label, p = ai.onnx.ml.SVMClassifier<classlabels_ints=[0, 1, 2], vectors_per_class=[1, 1, 1],
            support_vectors=[0., 1., 1., 0., -1., -1.], coefficients=[1., -1., -1., 1., 1., -1.],
            rho=[0.1, -0.2, 0.3], prob_a=[-1., -2., -1.5], prob_b=[0., 0.1, -0.1],
            kernel_type="RBF", kernel_params=[0.5, 0., 3.]>(x)
    }"""
    proto, feed = model(graph), {"x": random(9, 2)}
    engine = session(proto)
    assert_same(engine.run(None, feed), ort(proto)(feed), atol=1e-3)
    assert set(engine.run(None, {"x": spoilt(50, 2)})[0]) <= {0, 1, 2}
