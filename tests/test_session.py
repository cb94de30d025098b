"""InferenceSession: what it opens, what it reports, and how it fails."""

import gc
import sys
import threading
import types

import numpy as np
import onnx
import pytest

import nicolo
from harness import assert_same, command, dense_layer, execute, model, random, save, session

SUM_AND_PRODUCT = model("""g (float[n, 3] a, float[?, 3] b)
    => (float[n, 3] sum, float[n, 3] product) {
    sum = Add(a, b)
    product = Mul(a, b)
}""")
A, B = random(2, 3), random(2, 3, seed=1)
SCALE = model("g (float[2, 3] x, float[2, 3] w) => (float[2, 3] y) { y = Mul(x, w) }", w=B)


@pytest.fixture(scope="module")
def engine():
    return session(SUM_AND_PRODUCT)


@pytest.mark.parametrize("form", ["path", "str", "bytes", "proto", "library"])
def test_opens(form, tmp_path):
    proto, function = dense_layer()
    path = save(proto, tmp_path / "-a model.onnx")
    forms = {"path": path, "str": str(path), "bytes": path.read_bytes(), "proto": proto}
    source = forms[form] if form in forms else nicolo.compile(path, tmp_path / "libdense.so")
    outputs = nicolo.InferenceSession(source).run(None, {"x": random(3, 19)})
    assert_same(outputs, [function(random(3, 19))])


def test_describes_the_model():
    proto = onnx.ModelProto.FromString(SUM_AND_PRODUCT.SerializeToString())
    proto.producer_name, proto.domain, proto.model_version = "tests", "org.example", 7
    proto.doc_string, proto.graph.doc_string = 'a "model"', "a graph"
    onnx.helper.set_model_props(proto, {"labels": "gâteau\nthé"})
    engine = session(proto)
    assert [(i.name, i.type, i.shape) for i in engine.get_inputs()] == [
        ("a", "tensor(float)", ["n", 3]),
        ("b", "tensor(float)", [None, 3]),
    ]
    assert [(o.name, o.shape) for o in engine.get_outputs()] == [
        ("sum", ["n", 3]),
        ("product", ["n", 3]),
    ]
    assert engine.get_overridable_initializers() == []
    assert engine.get_modelmeta() == nicolo.ModelMetadata(
        "tests", "g", "org.example", 'a "model"', "a graph", 7, {"labels": "gâteau\nthé"}
    )


@pytest.mark.parametrize(
    "names", [None, [], ["product"], ("product", "sum"), ["sum", "product", "sum"]], ids=str
)
def test_selects_outputs(engine, names):
    expected = {"sum": A + B, "product": A * B}
    outputs = engine.run(output_names=names, input_feed={"a": A, "b": B})
    assert_same(outputs, [expected[name] for name in names or expected])


def test_takes_any_mapping_and_ignores_extra_none(engine):
    feed = types.MappingProxyType({"a": A, "b": B, "other": None})
    assert_same(engine.run(["sum"], feed), [A + B])


@pytest.mark.parametrize(
    ("names", "feed", "error", "text"),
    [
        (None, {"a": A}, ValueError, "input 'b' is missing"),
        (None, {"a": A, "b": None}, ValueError, "input 'b' is missing"),
        (None, {"a": A, "b": B, "c": B}, nicolo.InvalidArgument, "no input 'c'"),
        (["total"], {"a": A, "b": B}, nicolo.InvalidArgument, "no output 'total'"),
        (None, {"a": A, "b": B.astype(np.float64)}, nicolo.InvalidArgument, "input 'b'"),
        (None, {"a": A, "b": B[0]}, nicolo.InvalidArgument, "input 'b'"),
        (None, {"a": A, "b": random(2, 4)}, nicolo.InvalidArgument, "input 'b'"),
        (None, {"a": A, "b": ((1, 2, 3),)}, RuntimeError, "input 'b'.*tuple"),
        (None, {"a": A, "b": [[1, 2, 3], [1]]}, RuntimeError, "input 'b'"),
        (None, {"a": A, "b": np.zeros((2, 3), "datetime64[s]")}, nicolo.InvalidArgument, "'b'"),
        (None, {"a": A, "b": random(5, 3)}, nicolo.RuntimeException, "node '"),
    ],
)
def test_refuses_and_then_runs_again(engine, names, feed, error, text):
    with pytest.raises(error, match=text) as caught:
        engine.run(names, feed)
    assert isinstance(caught.value, nicolo.Error)
    assert_same(engine.run(["sum"], {"a": A, "b": B}), [A + B])


def test_token_past_the_table():
    table = random(10, 4)
    graph = "g (int64[n] ids) => (float[n, 4] y) { [lookup] y = Gather(table, ids) }"
    engine = session(model(graph, table=table))
    with pytest.raises(nicolo.InvalidArgument, match=r"lookup.*10"):
        engine.run(None, {"ids": [3, 10]})
    assert_same(engine.run(None, {"ids": [-1, 3]}), [table[[-1, 3]]])


def test_outputs_belong_to_the_caller():
    engine = session(SUM_AND_PRODUCT)
    first = engine.run(None, {"a": A, "b": B})
    engine.run(None, {"a": B, "b": B})
    del engine
    gc.collect()
    first[0] += 1
    assert_same(first, [A + B + 1, A * B])


def test_runs_keep_no_reference_to_inputs(engine):
    a = A.copy()
    before = sys.getrefcount(a)
    engine.run(None, {"a": a, "b": B})
    with pytest.raises(nicolo.Error):
        engine.run(None, {"a": a, "b": B[0]})
    assert sys.getrefcount(a) == before


def test_can_be_subclassed():
    class Squarer(nicolo.InferenceSession):
        def __init__(self):
            super().__init__(SUM_AND_PRODUCT, providers=["CPUExecutionProvider"])
            self.calls = 0

        def run(self, x):
            self.calls += 1
            return super().run(["product"], {"a": x, "b": x})[0]

    squarer = Squarer()
    assert_same(squarer.run(A), A * A)
    assert squarer.calls == 1


def test_warns_of_a_provider_that_it_lacks():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        engine = nicolo.InferenceSession(SUM_AND_PRODUCT, providers=[("CUDAExecutionProvider", {})])
    assert engine.get_providers() == ["CPUExecutionProvider"]


def test_terminate_ends_a_run_from_another_thread():
    engine = session(
        model("""g (int64 trips, float x) => (float y) {
        y = Loop(trips, , x) <body = b (int64 i, bool go, float v) => (bool again, float next) {
            again = Identity(go)
            next = Cos(v)
        }>
    }""")
    )
    options = nicolo.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(nicolo.Fail):
        engine.run(None, {"trips": 2**62, "x": 1.0}, options)


def test_feeding_an_initialiser_overrides_it():
    engine = session(SCALE)
    assert [i.name for i in engine.get_inputs()] == ["x"]
    assert [i.name for i in engine.get_overridable_initializers()] == ["w"]
    assert_same(engine.run(None, {"x": A, "w": A}), [A * A])
    assert_same(engine.run(None, {"x": A}), [A * B])
    assert_same(engine.run(None, {"x": A, "w": None}), [A * B])


def test_library_overrides_only_what_it_was_compiled_to(tmp_path):
    feed = {"x": A, "w": A}
    with pytest.raises(nicolo.InvalidArgument, match="--overridable w"):
        session(nicolo.compile(SCALE, tmp_path / "libfrozen.so")).run(None, feed)
    library = nicolo.compile(SCALE, tmp_path / "libopen.so", overridable=["w"])
    assert_same(session(library).run(None, feed), [A * A])
    assert_same(session(library).run(None, {"x": A}), [A * B])


@pytest.mark.parametrize("weights", [[], ["--weights", "apart"]])
@pytest.mark.usefixtures("folder")
def test_overridable_inputs_keep_their_initialisers(weights):
    own = {"s": np.array(["", "é", "a\0b"], object), "e": random(0, 2), "w": random(70, 3)}
    graph = """g (string[k] s, float[n,2] e, int64 i, float[m,3] w)
        => (string[k] t, float[n,2] f, float[3] y)
        { t = Identity(s) f = Neg(e) y = Gather(w, i) }"""
    options = [f"--overridable={name}" for name in own]
    command("compile", save(model(graph, **own), "m.onnx"), "-o", "libm.so", *options, *weights)
    engine = session("libm.so")
    assert [i.name for i in engine.get_inputs()] == ["i"]
    assert [i.name for i in engine.get_overridable_initializers()] == list(own)
    assert_same(engine.run(None, {"i": 69}), [own["s"], own["e"], own["w"][69]])
    assert_same(engine.run(["y"], {"i": 1, "w": random(2, 3)}), [random(2, 3)[1]])
    assert "w: float32[m,3], which may be left out" in command("inspect", "libm.so").stdout


def test_input_without_a_rank_gets_one_from_each_use():
    engine = session(model("g (float[] x) => (float[] y) { y = Neg(x) }"))
    assert [(i.name, i.type, i.shape) for i in engine.get_inputs()] == [("x", "tensor(float)", [])]
    for x in random(2, 3), random(4, 1), random(5), random():
        assert_same(engine.run(None, {"x": x}), [np.asarray(-x)])
    with pytest.raises(ValueError, match="input 'x' is missing"):
        engine.run(None, {})


def test_replaced_library_is_loaded_afresh(tmp_path):
    engines = []
    for operator in "Neg", "Abs":
        proto = model(f"g (float[2, 3] x) => (float[2, 3] y) {{ y = {operator}(x) }}")
        engines.append(session(nicolo.compile(proto, tmp_path / "libsame.so")))
    assert_same([engine.run(None, {"x": A})[0] for engine in engines], [-A, abs(A)])


def test_bad_files(tmp_path):
    with pytest.raises(nicolo.NoSuchFile, match=r"absent\.onnx"):
        session(tmp_path / "absent.onnx")
    with pytest.raises(nicolo.NoSuchFile, match="directory"):
        session(tmp_path)
    with pytest.raises(nicolo.InvalidProtobuf):
        session(b"certainly not a model")
    library = nicolo.compile(SUM_AND_PRODUCT, tmp_path / "libwhole.so").read_bytes()
    for size in 10, 200, 5000:
        (tmp_path / "libcut.so").write_bytes(library[:size])
        with pytest.raises(nicolo.InvalidLibrary, match="truncated"):
            session(tmp_path / "libcut.so")
    execute("gcc", "-shared", "-xc", "-", "-o", tmp_path / "libother.so", input="int x;")
    with pytest.raises(nicolo.InvalidLibrary, match="not compiled by"):
        session(tmp_path / "libother.so")


def test_unknown_operator_is_a_compile_error():
    proto = model("g (float[n] x) => (float[n] y) { y = org.example.Frobnicate(x) }")
    proto.opset_import.append(onnx.helper.make_opsetid("org.example", 1))
    with pytest.raises(nicolo.CompileError, match="Frobnicate"):
        session(proto)


def test_import_loads_no_other_engine():
    script = "import sys, nicolo; print(*sys.modules)"
    modules = execute(sys.executable, "-c", script).stdout.split()
    assert not {"onnx", "onnxruntime", "google.protobuf", "ml_dtypes"} & set(modules)
