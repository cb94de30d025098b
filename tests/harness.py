"""Builds small models from ONNX's text format, runs them, and compares results with an oracle."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import onnxruntime

import nicolo

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).with_name("nicolo")
PROVIDERS = ["tuned", "portable"]


def model(graph, opset=21, ir_version=10, **initializers):
    """Parses a graph such as "g (float[n] x) => (float[n] y) { y = Add(x, w) }", given w=array."""
    head = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
    proto = onnx.parser.parse_model(f"{head}\n{graph}")
    for name, value in initializers.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return proto


def save(proto, path, **options):
    onnx.save(proto, path, **options)
    return path


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def dense_layer(inputs=19, outputs=35):
    """y = Relu(x w + b) with a dynamic batch, and the same as a NumPy function."""
    w, b = random(inputs, outputs), random(outputs)
    graph = f"""dense (float[batch, {inputs}] x) => (float[batch, {outputs}] y) {{
        product = MatMul(x, w)
        sum = Add(product, b)
        y = Relu(sum)
    }}"""
    return model(graph, w=w, b=b), lambda x: np.maximum(x @ w + b, 0)


def session(source, threads=0, **compile_options):
    """Takes the fields of nicolo.CompileOptions: provider="portable", cpu=..., dims={...}."""
    options = nicolo.SessionOptions()
    options.intra_op_num_threads = threads
    options.compile_options = nicolo.CompileOptions(**compile_options)
    return nicolo.InferenceSession(source, options)


def ort(source):
    """An oracle: a function from a feed to the list of outputs."""
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    engine = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    return lambda feed: engine.run(None, feed)


def reference(proto):
    """An oracle like `ort`, from onnx.reference."""
    engine = onnx.reference.ReferenceEvaluator(proto)
    return lambda feed: engine.run(None, feed)


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    """Structure, types and shapes must be equal, and so must all values that are not floats."""
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, rtol, atol)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(np.array([*actual.values()]), np.array([*expected.values()]), rtol, atol)
    elif expected is None:
        assert actual is None
    else:
        assert isinstance(actual, np.ndarray)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in actual.dtype.name:
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def check(proto, *feeds, expected=None, rtol=1e-4, atol=1e-5, **compile_options):
    """Runs all feeds through one session for each provider. The default oracle is ONNX Runtime."""
    assert feeds
    wanted = list(map(expected or ort(proto), feeds))
    for provider in PROVIDERS:
        engine = session(proto, provider=provider, **compile_options)
        for feed, outputs in zip(feeds, wanted, strict=True):
            assert_same(engine.run(None, feed), outputs, rtol, atol)


def execute(*arguments, status=0, **options):
    """Runs a program, checks its exit status, and returns the finished process."""
    process = subprocess.run(
        list(map(str, arguments)), capture_output=True, text=True, errors="replace", **options
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def command(*arguments, **options):
    return execute(COMMAND, *arguments, **options)


def emitted(proto, stage, folder):
    """The compiler's form of a model at one of its stages."""
    output = folder / f"model.{stage}"
    command("compile", save(proto, folder / "model.onnx"), "--emit", stage, "-o", output)
    return output.read_text()
