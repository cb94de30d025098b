"""Every kind of value crosses into a model and back."""

import numpy as np
import onnx
import pytest

import nicolo
from harness import assert_same, model, random, session

X = random(4, 6)


def identity(declared):
    return session(model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"))


@pytest.mark.parametrize("name", onnx.TensorProto.DataType.keys()[1:])
def test_element_type(name):
    element = onnx.TensorProto.DataType.Value(name)
    port = onnx.helper.make_tensor_value_info("x", element, ["n"])
    proto = onnx.helper.make_model(onnx.helper.make_graph([], "g", [port], [port]))
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    x = np.array(["a", "", "ß"] if name == "STRING" else [1, 1, 2], object).astype(dtype)
    engine = session(proto)
    assert engine.get_inputs()[0].type == f"tensor({name.lower()})"
    (y,) = engine.run(None, {"x": x})
    assert_same(y, x, 0, 0)
    assert not np.shares_memory(x, y)
    with pytest.raises(nicolo.InvalidArgument, match="input 'x'"):
        engine.run(None, {"x": np.zeros(3, np.uint8 if name == "INT8" else np.int8)})


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(X[::2, ::-3], id="strided"),
        pytest.param(X.T, id="transposed"),
        pytest.param(np.broadcast_to(X[:1], (3, 6)), id="broadcast"),
        pytest.param(np.frombuffer(X.tobytes(), np.float32).reshape(4, 6), id="read-only"),
        pytest.param(np.ndarray((4, 6), np.float32, b"." + X.tobytes(), 1), id="unaligned"),
        pytest.param(X.astype(">f4"), id="big-endian"),
        pytest.param(X[:0], id="empty"),
        pytest.param([[1, 2.5], [3, 4]], id="list"),
        pytest.param(list(X.astype(np.float64)), id="list of arrays"),
    ],
)
def test_tensor_forms(value):
    assert_same(
        identity("float[a, b]").run(None, {"x": value}), [np.array(value, np.float32)], 0, 0
    )


@pytest.mark.parametrize("value", [np.array(7), np.int64(7), np.longlong(7), 7], ids=repr)
def test_scalar_forms(value):
    assert_same(identity("int64").run(None, {"x": value}), [np.array(7)])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["thé", "", "a\0b"], ["thé", "", "a\0b"]),
        (np.array(["thé", "b"]), ["thé", "b"]),
        (np.array(["thé".encode(), b"b"]), ["thé", "b"]),
        (np.array([b"a", None, np.nan], object), ["a", "None", "nan"]),
        ([], []),
    ],
)
def test_strings(value, expected):
    assert_same(identity("string[n]").run(None, {"x": value}), [np.array(expected, object)])


def test_ragged_strings_are_refused():
    with pytest.raises(RuntimeError, match="input 'x'"):
        identity("string[n]").run(None, {"x": [["a"], ["b", "c"]]})


def test_sequence():
    engine = identity("seq(float[a, b])")
    assert engine.get_outputs()[0].type == "seq(tensor(float))"
    for value in [], [X, X[1:, ::2]]:
        assert_same(engine.run(None, {"x": value}), [value])
    for wrong in X, [X.astype(np.int32)]:
        with pytest.raises(nicolo.InvalidArgument, match="input 'x'"):
            engine.run(None, {"x": wrong})


def test_optional():
    engine = identity("optional(float[a, b])")
    assert_same(engine.run(None, {"x": X}), [X])
    assert engine.run(None, {"x": None}) == [None]
    assert engine.run(None, {}) == [None]


def test_map():
    proto = model("g (map(string, float) x) => (map(string, float) x) {}")
    engine = session(proto)
    assert engine.get_inputs()[0].type == "map(string,tensor(float))"
    for value in {}, {"a": 0.5, "é": -2.0}:
        assert engine.run(None, {"x": value}) == [value]


def test_zipmap_gives_a_list_of_dicts():
    engine = session(
        model("""g (float[n, 2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 9]>(x)
    }""")
    )
    assert engine.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    assert engine.run(None, {"x": [[0.25, 0.75], [1, 0]]}) == [[{7: 0.25, 9: 0.75}, {7: 1, 9: 0}]]
