"""nicolo.trace: eager calls, recorded as one graph."""

import operator
import pickle
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

import nicolo
from harness import ROOT, assert_same, execute, ort, random
from nicolo import ops

A, B, W = random(3, 4), random(3, 4, seed=1), random(4, 500)


def layer(x, scale=2.0):
    return ops.softmax(ops.relu(x @ W) * scale - 1)


def check_export(traced, feed, expected):
    proto = onnx.load_from_string(traced.to_onnx())
    onnx.checker.check_model(proto, full_check=True)
    assert_same(ort(proto)(feed), expected)
    return proto


def test_one_trace_serves_every_shape():
    calls = []
    traced = nicolo.trace(lambda x: calls.append(x) or layer(x))
    for x in A, random(1, 4), random(17, 4):
        assert_same(traced(x), layer(x))
    assert len(calls) == 1
    proto = check_export(traced, {"x": B}, [layer(B)])
    assert [d.dim_value for d in proto.graph.output[0].type.tensor_type.shape.dim] == [0, 500]


@pytest.mark.parametrize("pack", [lambda *y: y[0], lambda *y: y, lambda *y: [*y], lambda *y: (y,)])
def test_a_repeated_call_does_not_mistake_other_arguments(pack):
    def function(x, y=3):
        return pack(x + y, x * y)

    traced, swapped = nicolo.trace(function), A.astype(">f4")
    others = [(A,), (A, 2), (A, 4), (A[0], B[0]), (A.T, B.T), (A[:2], B[:2]), (swapped, swapped)]
    for arguments in *others, (A.astype(int), B.astype(int)):
        for given in (A, B), (A, B), arguments, arguments:
            actual, expected = traced(*given), function(*given)
            assert type(actual) is type(expected)
            assert_same(np.array(actual), np.array(expected))
    assert_same(np.array(traced(A.astype(int), y=5)), np.array(function(A.astype(int), 5)))


def test_other_arguments_are_constants():
    traced = nicolo.trace(layer)
    for scale in 2.0, 3.0, np.float32(4):
        assert_same(traced(A, scale=scale), layer(A, scale))
    assert_same(pickle.loads(pickle.dumps(traced))(A), layer(A))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_operators_mean_what_they_do_in_numpy(dtype):
    names = ["add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"]
    names += ["truediv"] if dtype == np.float32 else ["and_", "or_", "xor"]
    a, b = np.array([7, -7, 6, -1, 3], dtype), np.array([2, 2, -4, -5, 3], dtype)

    def everything(x, y):
        pairs = (x, y), (x, 3), (3, y), (a, y)
        results = [getattr(operator, name)(*pair) for name in names for pair in pairs]
        return [*results, -x, abs(x), x**2, ~(x < y) & (x > 0) | (y == 2)]

    traced = nicolo.trace(everything)
    assert_same(traced(a, b), everything(a, b))
    check_export(traced, {"x": a, "y": b}, everything(a, b))


def test_names_are_unique_and_results_keep_their_structure():
    def function(add, output):
        total = add + output
        return {"same": (total, total, add), "more": [total + total], "fixed": W[0], "none": None}

    traced = nicolo.trace(function)
    result = traced(A, B)
    assert (type(result["same"]), result["none"]) == (tuple, None)
    expected = [A + B, A + B, A, 2 * (A + B), W[0]]
    assert_same([*result["same"], *result["more"], result["fixed"]], expected)
    check_export(traced, {"add": A, "output": B}, expected)


def test_types_are_known_and_reading_a_shape_fixes_it():
    @nicolo.trace
    def mean(x):
        rounded = x.astype(np.int64).T
        assert (rounded.dtype, rounded.ndim) == (np.int64, 2)
        return ops.reduce_sum(rounded + 1, [1], keepdims=0) // rounded.shape[1]

    for x in 9 * A, 9 * A[:2]:
        assert_same(mean(x), (x.astype(np.int64) + 1).sum(0) // len(x))
    check_export(mean, {"x": x}, [mean(x)])


def test_traced_functions_nest_and_serve_as_methods():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @nicolo.trace
        def apply(self, x):
            return x * self.factor

    both = nicolo.trace(lambda x: Scaler(B).apply(Scaler(2).apply(x)))
    assert_same([both(A), Scaler(3).apply(A), Scaler(B).apply(A)], [A * 2 * B, A * 3, A * B])


def test_graph_that_needs_sizes_is_traced_for_each_shape():
    traced = nicolo.trace(lambda x, shape: (ops.squeeze(x), ops.reshape(x, shape)))
    for x, shape in (A[:1], [4]), (A, [12]), (A, [2, 6]):
        assert_same([*traced(x, np.array(shape))], [x.squeeze(), x.reshape(shape)])


def test_export_takes_the_oldest_opset_that_will_do():
    traced = nicolo.trace(lambda x: ops.quantize_linear(x, 0.1).astype(np.int32))
    assert check_export(traced, {"x": A}, [traced(A)]).opset_import[0].version == 21
    proto = onnx.load_from_string(nicolo.trace(ops.swish).to_onnx(A))
    assert proto.opset_import[0].version == 24


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.hamming_window(ops.size(x)),
        lambda x: ops.scatter_nd(x, np.zeros((len(A), 1), np.int64), x, reduction="mean"),
        lambda x: ops.gemm(ops.unsqueeze(x, [0]), A, transB=1),
    ],
)
def test_export_keeps_a_meaning_that_older_opsets_lack(function):
    assert onnx.load_from_string(nicolo.trace(function).to_onnx(A)).opset_import[0].version == 29


def test_random_operators_are_recorded():
    traced = nicolo.trace(lambda x: x + ops.random_normal(shape=[4]))
    nodes = onnx.load_from_string(traced.to_onnx(A)).graph.node
    assert "RandomNormal" in [node.op_type for node in nodes]


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, ">f4", bool, object])
def test_constants_of_unusual_types(dtype):
    constant = np.array(["a", "é", ""] if dtype is object else [1, 0, 3, 2, 1]).astype(dtype)
    proto = onnx.load_from_string(nicolo.trace(lambda x: (x, constant)).to_onnx(A))
    assert onnx.numpy_helper.to_array(proto.graph.initializer[0]).tolist() == constant.tolist()


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x: x if x > 0 else -x, "cannot branch on.*ops.where"),
        (lambda x: float(x), "contents"),
        (lambda x: np.asarray(x), "contents"),
        (lambda x: list(x), "contents"),
        (lambda x: ops.neg(x, out=B), "out="),
        (lambda x: x.astype(np.int32) / 2, "floats"),
        (lambda x: None, "no array"),
    ],
)
def test_refuses(function, text):
    with pytest.raises(nicolo.TraceError, match=text):
        nicolo.trace(function)(A)


def test_value_cannot_leave_its_trace():
    leaked = []
    traced = nicolo.trace(lambda x: leaked.append(x) or x)
    with pytest.raises(nicolo.TraceError, match="example arguments"):
        traced.to_onnx()
    traced.to_onnx(A)
    with pytest.raises(nicolo.TraceError, match="outside"):
        leaked[0] + 1


def test_example_needs_no_onnx_package(tmp_path):
    script = "import runpy, sys; sys.modules['onnx'] = None; runpy.run_path(sys.argv.pop(1))"
    example, written = ROOT / "examples" / "python" / "trace_model.py", tmp_path / "network.onnx"
    assert float(execute(sys.executable, "-c", script, example, written).stdout.split()[-1]) < 1e-5
    onnx.checker.check_model(written, full_check=True)
