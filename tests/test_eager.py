"""nicolo.ops: each operator as a function."""

import inspect
import re
import sys
import threading
import time

import ml_dtypes
import numpy as np
import onnx
import pytest
import yaml

import nicolo
from harness import ROOT, assert_same, model, ort, random
from nicolo import ops

A, B = random(3, 4), random(3, 4, seed=1)
# These expect NumPy's random draws, or libjpeg's rounding.
UNREPEATABLE = re.compile("bernoulli|random|jpeg")


@pytest.fixture
def compiles(monkeypatch):
    """The graphs that are compiled or fetched from the cache."""
    names, original = [], nicolo.graph.Graph.compile
    monkeypatch.setattr(
        nicolo.graph.Graph, "compile", lambda *a: names.append(a[0].name) or original(*a)
    )
    return names


def test_every_operator_has_a_documented_function():
    for domain, names in yaml.safe_load((ROOT / "ops" / "versions.yaml").read_text()).items():
        module = ops if domain == "ai.onnx" else getattr(ops, domain.rpartition(".")[2])
        functions = [f for _, f in inspect.getmembers(module, inspect.isfunction) if f != ops.call]
        assert {f.__doc__.split(",")[0].rpartition("::")[2] for f in functions} == set(names)


def test_names_and_defaults_follow_the_schemas():
    assert all(map(callable, [ops.and_, ops.if_, ops.is_nan, ops.lstm, ops.reduce_log_sum_exp]))
    assert ops.matmul is ops.mat_mul
    parameters = inspect.signature(ops.gemm).parameters
    assert list(parameters) == ["a", "b", "c", "alpha", "beta", "transA", "transB", "out"]
    assert parameters["alpha"].kind == inspect.Parameter.KEYWORD_ONLY
    assert (parameters["alpha"].default, parameters["c"].default) == (1.0, None)


def test_shapes_share_a_library_and_types_ranks_and_attributes_do_not(compiles):
    for a, b in (A, B), (A[:2, :1], B[:2]), (A[:0], B[:1]), (A.T, B.T), (A.astype(">f4"), B):
        assert_same(ops.sub(a, b), a - b)
    assert len(compiles) == 1
    assert_same(ops.sub(A[0], B), A[0] - B)
    assert_same(ops.sub(A.astype(float), B.astype(float)), A.astype(float) - B)
    for alpha in 0.5, 0.25, 0.5:
        assert_same(ops.leaky_relu(A, alpha=alpha), np.where(A < 0, A * alpha, A))
    assert len(compiles) == 5


def test_warm_call_runs_no_python_but_its_function(monkeypatch):
    def calls():
        return [ops.mul(A, 2), ops.reshape(A, [4, 3]), ops.cast(A, to=np.int32), ops.sum(A, B, A)]

    calls()
    monkeypatch.delattr(nicolo.eager.Operator, "_check")
    assert_same(calls(), [A * 2, A.reshape(4, 3), A.astype(np.int32), A + B + A])


def test_convolution():
    x, w, b = random(2, 3, 9, 8), random(5, 3, 3, 3), random(5)
    node = "y = Conv<strides = [2, 2], pads = [1, 0, 1, 0]>(x, w, b)"
    oracle = ort(model(f"g (float[2, 3, 9, 8] x) => (float[] y) {{ {node} }}", w=w, b=b))
    assert_same([ops.conv(x, w, b, strides=[2, 2], pads=(1, 0, 1, 0))], oracle({"x": x}))


def test_machine_learning_domain():
    from nicolo.ops.ml import scaler

    assert_same(
        scaler(A, offset=[1, 2, 3, 4], scale=np.full(4, 0.5)), (A - np.r_[1:5].astype("f")) / 2
    )
    labels = ops.ml.label_encoder(["b", "é"], keys_strings=["é", "b"], values_int64s=[7, 8])
    assert_same(labels, np.array([8, 7]))


def test_python_numbers_take_the_type_beside_them():
    half, small = A.astype(ml_dtypes.bfloat16), np.array([1, 2], np.uint8)
    assert_same(ops.mul(2, half), half * ml_dtypes.bfloat16(2))
    assert_same(ops.add(small, [3, 4]), np.array([4, 6], np.uint8))
    assert_same(ops.add(1, 0.5), np.array(1.5, np.float32))
    assert_same(ops.sqrt(4), np.array(2, np.float32))
    assert_same(ops.clip(A, None, 0.5), np.minimum(A, 0.5))
    assert_same(ops.add(A, np.float32(1)), A + 1)
    for wrong in 0.5, 256:
        with pytest.raises(nicolo.InvalidArgument, match="Add: input 'B'"):
            ops.add(small, wrong)


def test_vectors_that_decide_a_rank():
    for shape in [12], [2, -1], np.array([2, 3, 2]), (6, 2):
        assert_same(ops.reshape(A, shape), A.reshape(shape))
    for axes in [0], [1], [0, 1]:
        assert_same(ops.reduce_sum(A, axes, keepdims=0), np.asarray(A.sum(tuple(axes))))
    for x in A[:1], A[:, :1], A:
        assert_same(ops.squeeze(x), x.squeeze())
    assert_same(ops.slice(A, [1], [3], [1]), A[:, 1:3])
    assert_same(ops.constant_of_shape([2, 3], value=np.array([7])), np.full((2, 3), 7))


def test_several_outputs():
    largest, where = ops.top_k(A, [2])
    assert_same([largest, where], [-np.sort(-A)[:, :2], np.argsort(-A)[:, :2]])
    assert_same(list(ops.split(A, axis=1, num_outputs=2)), np.split(A, 2, 1))
    for sizes in [1, 3], [1, 2, 1]:
        assert_same(list(ops.split(A, sizes, axis=1)), np.split(A, np.cumsum(sizes)[:-1], 1))
    pooled, indices = ops.max_pool(A[None], kernel_shape=[4], num_outputs=2)
    assert_same(pooled, ops.max_pool(A[None], kernel_shape=[4]))
    assert_same(A.ravel()[indices], pooled)
    with pytest.raises(nicolo.InvalidArgument, match="num_outputs"):
        ops.split(A)


def test_out():
    x = A.copy()
    assert ops.add(x, B, out=x) is x
    assert_same(x, A + B)
    halves = ops.split(A, axis=1, out=[x[:, 2:], x[:, :2]])
    assert np.shares_memory(halves[0], x)
    assert_same(x, np.roll(A, 2, 1))
    assert ops.add(A, B, out=x) is x
    assert_same(x, A + B)
    for wrong in x[:2], x.reshape(4, 3), x.astype(float), np.broadcast_to(x, x.shape), [x, x], "x":
        with pytest.raises(nicolo.InvalidArgument, match=r"(?i)add"):
            ops.add(A, B, out=wrong)


def test_sequences_and_graphs():
    sequence = ops.sequence_construct(A, B[:2])
    assert_same(sequence, [A, B[:2]])
    assert_same(ops.sequence_at(sequence, -1), B[:2])
    one, two = (
        onnx.parser.parse_graph(f"g () => (float y) {{ y = Constant<value_float = {n}.0>() }}")
        for n in (1, 2)
    )
    assert ops.if_(False, then_branch=one, else_branch=two) == (2,)


def test_call_by_name():
    assert_same(ops.call("Softmax", [A], {"axis": 0}), ops.softmax(A, axis=0))
    assert_same(ops.call("ai.onnx.ml::Binarizer", [A]), (A > 0).astype(np.float32))
    assert_same(ops.call("Relu", [A], provider="portable"), np.maximum(A, 0))
    with pytest.raises(nicolo.InvalidArgument, match="no attribute 'axes'"):
        ops.call("Softmax", [A], {"axes": 0})
    with pytest.raises(nicolo.CompileError, match="example::Frobnicate"):
        ops.call("org.example::Frobnicate", [A], {"level": 3})


def test_custom_operator_eagerly_and_traced(tmp_path):
    functions = ROOT / "examples" / "custom_kernels" / "functions.onnxtxt"
    (manifest := tmp_path / "kernels.yaml").write_text(f"""
- func: com.example::ScaledSquare(Tensor x, float scale=1.0) -> Tensor
  kernels: [{{kernel_name: ScaledSquare, onnx: "{functions}"}}]""")

    def function(x):
        return ops.call("com.example::ScaledSquare", [x], {"scale": 3.0}, kernels=manifest) + 1

    traced = nicolo.trace(function)
    assert_same([function(A), traced(A)], [3 * A * A + 1] * 2)
    assert b"ScaledSquare" in traced.to_onnx()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ops.add(A, B[:2]), nicolo.CheckFailed, "Add"),
        (lambda: ops.add(A, B.astype(float)), nicolo.CompileError, "Add"),
        (lambda: ops.add(A, None), nicolo.CompileError, "Add"),
        (lambda: ops.neg(object()), nicolo.InvalidArgument, "input 'X'"),
        (lambda: ops.neg([[1], [2, 3]]), nicolo.InvalidArgument, "input 'X'"),
        (lambda: ops.softmax(A, axis="last"), nicolo.InvalidArgument, "attribute 'axis'"),
        (lambda: ops.softmax(A, axis=2**70), nicolo.InvalidArgument, "attribute 'axis'"),
        (lambda: ops.softmax(A, axis=2), nicolo.CompileError, "axis"),
        (lambda: ops.gather(A, [3]), nicolo.CheckFailed, "Gather"),
    ],
)
def test_refuses(call, error, text):
    with pytest.raises(error, match=text):
        call()


@pytest.mark.full
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_first_case_of_each_operator_in_onnx_tests():
    from onnx.backend.test.loader import load_model_tests

    def plain(value):
        return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value

    done, failures = set(), {}
    for case in load_model_tests(kind="node"):
        node, *others = case.model.graph.node
        name = f"{node.domain or 'ai.onnx'}::{node.op_type}"
        version = max(o.version for o in case.model.opset_import if o.domain == node.domain)
        newest = onnx.defs.get_schema(node.op_type, node.domain)
        is_old = newest.deprecated or version < newest.since_version
        if others or name in done or is_old or "" in node.output or UNREPEATABLE.search(case.name):
            continue
        done.add(name)
        inputs, outputs = ([*map(plain, values)] for values in case.data_sets[0])
        feed = dict(zip((port.name for port in case.model.graph.input), inputs, strict=True))
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        try:
            result = ops.call(
                name, [*map(feed.get, node.input)], attributes, num_outputs=len(outputs)
            )
            expected = [np.asarray(o) if isinstance(o, np.generic) else o for o in outputs]
            assert_same([*result] if isinstance(result, tuple) else [result], expected, 1e-3)
        except (AssertionError, nicolo.Error) as error:
            failures[case.name] = str(error)[:200]
    assert len(done) > 190
    assert failures == {}


def test_real_work_lets_other_threads_run():
    x, ticks, stop = random(700, 700), [], threading.Event()
    ops.mat_mul(x[:1], x)

    def tick():
        while not stop.is_set():
            ticks.append(None)
            time.sleep(0)

    previous, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)  # Now only a release hands over the GIL.
    try:
        thread.start()
        before = len(ticks)
        for _ in range(1000):
            ops.mat_mul(x, x)
            if len(ticks) > before:
                break
        assert len(ticks) > before
    finally:
        stop.set()
        sys.setswitchinterval(previous)
