"""Programs written for ONNX Runtime. Most tests run on it too, which shows that they are right."""

import copy
import os
import pickle
import pty
import queue
import signal
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

import nicolo
from harness import assert_same, dense_layer, execute, model, random, save

MODEL = model("""g (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] product) {
    sum = Add(a, b)
    product = Mul(a, b)
}""").SerializeToString()
A, B = random(2, 3), random(2, 3, seed=1)
CPU = "CPUExecutionProvider"


@pytest.fixture(params=[nicolo, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


@pytest.fixture
def engine(ort):
    return ort.InferenceSession(MODEL, providers=[CPU])


def test_tuning_options_are_accepted(ort, tmp_path):
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(3)
    assert (ort.get_device(), ort.get_available_providers()[-1]) == ("CPU", CPU)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    (path := tmp_path / "m.onnx").write_bytes(MODEL)
    engine = ort.InferenceSession(path, options, [CPU], [{}], disabled_optimizers=["GeluFusion"])
    engine.disable_fallback()
    engine.set_providers([(CPU, {})])
    assert (engine._model_path, engine._providers) == (str(path), [CPU])
    assert engine._provider_options == engine.get_provider_options() == {CPU: {}}
    kept = engine.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    run_options = ort.RunOptions()
    run_options.log_severity_level = 3
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    assert_same(engine.run(None, {"a": A, "b": B}, run_options), [A + B, A * B])


def test_defaults_and_enums_are_onnx_runtimes():
    for name in "SessionOptions", "RunOptions":
        ours, theirs = getattr(nicolo, name)(), getattr(onnxruntime, name)()
        for field, kind in vars(type(theirs)).items():
            if isinstance(kind, property):
                value = getattr(theirs, field)
                assert getattr(ours, field) == getattr(value, "value", value)
    for name in "GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder":
        members = getattr(onnxruntime, name).__members__.items()
        assert getattr(nicolo, name).__members__ == {key: int(value) for key, value in members}


def test_free_dimension_override(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 5)
    engine = ort.InferenceSession(MODEL, options)
    assert engine.get_inputs()[0].shape == [2, 3]
    with pytest.raises(ort_errors.InvalidArgument):
        engine.run(None, {"a": A[:1], "b": B[:1]})


@pytest.mark.parametrize(
    "change",
    [
        lambda options: setattr(options, "optimized_model_filepath", "optimised.onnx"),
        lambda options: setattr(options, "enable_profiling", True),
        lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda options: options.add_initializer("w", nicolo.OrtValue.ortvalue_from_numpy(A)),
        lambda options: options.register_custom_ops_library("libops.so"),
    ],
)
def test_options_with_effects_are_never_ignored(change):
    with pytest.raises(nicolo.NotImplemented, match="does not support"):
        change(options := nicolo.SessionOptions())
        nicolo.InferenceSession(MODEL, options)


@pytest.mark.parametrize(
    ("key", "default", "other"),
    [
        ("session.gqa_value_layout", "BNSH", "BNHS"),
        ("session.enable_quant_qdq_cleanup", "0", "1"),
        ("optimization.enable_cast_chain_elimination", "0", "1"),
        ("mlas.enable_gemm_fastmath_arm64_bfloat16", "0", "1"),
        ("session.load_model_format", "ONNX", "ORT"),
    ],
)
def test_entry_that_changes_results_is_refused_unless_it_has_its_default(key, default, other):
    options = nicolo.SessionOptions()
    options.add_session_config_entry(key, default)
    with pytest.raises(nicolo.NotImplemented, match=f"{key}={other}"):
        options.add_session_config_entry(key, other)
    assert options.get_session_config_entry(key) == default


def test_run_entry_that_changes_results_is_refused():
    with pytest.raises(nicolo.NotImplemented, match="lora_config"):
        nicolo.RunOptions().add_run_config_entry("qnn.lora_config", "adapter.txt")


@pytest.mark.parametrize(
    ("feed", "error"),
    [
        ({"a": A, "b": B.astype(float)}, ort_errors.InvalidArgument),
        ({"a": A, "b": B[0]}, ort_errors.InvalidArgument),
        ({"a": A, "b": B, "c": B}, ort_errors.InvalidArgument),
        ({"a": A}, ValueError),
        ({"a": A, "b": [[1, 2, 3], [1]]}, RuntimeError),
        ({"a": A, "b": random(5, 3)}, (ort_errors.RuntimeException, ort_errors.Fail)),
    ],
)
def test_handlers_catch_errors_of_a_run(engine, feed, error):
    with pytest.raises(error):
        engine.run(None, feed)


def test_handlers_catch_other_errors(ort, engine, tmp_path):
    with pytest.raises(ort_errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(ort_errors.InvalidProtobuf):
        ort.InferenceSession(b"\xff junk")
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail) as caught:
        engine.run(None, {"a": A, "b": B}, options)
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


def test_ort_values(ort, engine):
    a, b = (ort.OrtValue.ortvalue_from_numpy(x) for x in (A.copy(), B))
    assert (a.shape(), a.data_type(), a.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (a.device_name(), a.is_tensor(), b.data_ptr()) == ("cpu", True, B.ctypes.data)
    assert_same(engine.run(["sum"], {"a": a, "b": B}), [A + B])
    a.update_inplace(B)
    (product,) = engine.run_with_ort_values(["product"], {"a": a, "b": b})
    assert_same([product.numpy(), np.from_dlpack(product)], [B * B, B * B])


def test_dlpack_inputs():
    class Foreign:
        __dlpack__, __dlpack_device__ = staticmethod(A.T.__dlpack__), A.__dlpack_device__

    engine = nicolo.InferenceSession(model("g (float[3, n] x) => (float[] y) { y = Neg(x) }"))
    for x in Foreign(), onnxruntime.OrtValue.ortvalue_from_numpy(A.T.copy()):
        assert_same(engine.run(None, {"x": x}), [-A.T])


def test_io_binding(ort, engine):
    binding, total, b = engine.io_binding(), np.zeros_like(A), B.copy()
    binding.bind_cpu_input("a", A)
    binding.bind_input("b", "cpu", 0, np.float32, b.shape, b.ctypes.data)
    binding.bind_output("product")
    binding.bind_output("sum", "cpu", 0, onnx.TensorProto.FLOAT, total.shape, total.ctypes.data)
    b += 1
    engine.run_with_iobinding(binding)
    assert_same([total, binding.get_outputs()[0].numpy()], [A + b, A * b])
    assert_same(binding.copy_outputs_to_cpu(), [A * b, A + b])

    binding.clear_binding_outputs()
    state = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    state.update_inplace(B)
    binding.bind_ortvalue_input("b", state)
    binding.bind_ortvalue_output("sum", state)
    engine.run_with_iobinding(binding)
    engine.run_with_iobinding(binding)
    assert_same(state.numpy(), B + A + A)


def test_io_binding_refuses():
    engine = nicolo.InferenceSession(MODEL)
    binding = engine.io_binding()
    binding.bind_cpu_input("a", A)
    binding.bind_cpu_input("b", B)
    binding.bind_ortvalue_output("sum", nicolo.OrtValue.ortvalue_from_numpy(np.zeros_like(A[:1])))
    with pytest.raises(nicolo.InvalidArgument, match=r"'sum'.*\[2, ?3\]"):
        engine.run_with_iobinding(binding)
    with pytest.raises(nicolo.InvalidArgument, match="no input 'c'"):
        binding.bind_cpu_input("c", A)
    with pytest.raises(nicolo.InvalidArgument, match="address 0"):
        binding.bind_input("a", "cpu", 0, np.float32, [2, 3], 0)
    with pytest.raises(nicolo.NotImplemented, match="cuda"):
        binding.bind_output("sum", "cuda")


def test_run_async(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    engine, results = ort.InferenceSession(MODEL, options), queue.Queue()
    feeds = {"a": A, "b": B}, {"a": A, "b": random(5, 3)}
    engine.run_async(["sum"], feeds[0], lambda *result: results.put(result), "mine")
    outputs, user_data, problem = results.get(timeout=60)
    assert_same(outputs, [A + B])
    assert (user_data, problem) == ("mine", "")
    engine.run_async(["sum"], feeds[1], lambda *result: results.put(result), None)
    assert "broadcast" in results.get(timeout=60)[2]


class Named(nicolo.InferenceSession):
    def __init__(self, source, name):
        super().__init__(source, nicolo.SessionOptions(intra_op_num_threads=1))
        self.name = name


@pytest.mark.parametrize("form", ["bytes", "external data", "library"])
def test_pickle_needs_none_of_the_files(form, tmp_path, monkeypatch):
    proto, function = dense_layer()
    (folder := tmp_path / "model").mkdir()
    source = proto.SerializeToString()
    if form == "external data":
        source = save(proto, folder / "m.onnx", save_as_external_data=True, location="model")
    elif form == "library":
        source = nicolo.compile(proto, folder / "libm.so")
    pickled = pickle.dumps(Named(source, "first"))
    folder.rename(tmp_path / "gone")
    monkeypatch.setenv("NICOLO_CACHE_DIR", str(tmp_path / "another host"))
    for engine in pickle.loads(pickled), copy.deepcopy(pickle.loads(pickled)):
        assert (type(engine), engine.name) == (Named, "first")
        assert engine.get_session_options().intra_op_num_threads == 1
        assert_same(engine.run(None, {"x": random(3, 19)}), [function(random(3, 19))])
    assert len(list(tmp_path.glob("another host/v1/*.so"))) == (form != "library")


REPLACED = """import importlib.util, sys, nicolo
if sys.argv[2] == "absent":
    sys.modules["onnxruntime"] = None
nicolo.replace_onnxruntime()
nicolo.replace_onnxruntime()
import onnxruntime as ort
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert importlib.util.find_spec("onnxruntime") and int(ort.__version__.split(".")[1]) >= 26
options = SessionOptions()
options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
session = InferenceSession(sys.argv[1], options, ort.get_available_providers())
assert type(session) is nicolo.InferenceSession
try:
    session.run(["absent"], {})
except InvalidArgument:
    print(session.run(None, {"x": [[0] * 19]})[0].shape)
"""

TOOLS = """from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.shape_inference import quant_pre_process
from onnxruntime.tools.onnx_model_utils import optimize_model
from pathlib import Path
quant_pre_process(sys.argv[1], "prepared.onnx", skip_symbolic_shape=True)
quantize_dynamic("prepared.onnx", "quantised.onnx")
optimize_model(Path(sys.argv[1]), Path("optimised.onnx"), GraphOptimizationLevel.ORT_ENABLE_BASIC)
"""


@pytest.mark.parametrize("state", ["installed", "absent"])
def test_replace_onnxruntime(state, tmp_path):
    path = save(dense_layer()[0], tmp_path / "m.onnx")
    script = REPLACED + TOOLS * (state == "installed")
    process = execute(
        sys.executable, "-W", "error::UserWarning", "-c", script, path, state, cwd=tmp_path
    )
    assert process.stdout.startswith("(1, 35)")
    if state == "installed":
        assert b"MatMulInteger" in (tmp_path / "quantised.onnx").read_bytes()
        assert b"Gemm" in (tmp_path / "optimised.onnx").read_bytes()


def test_compile_shows_progress_on_a_terminal_and_stops_at_ctrl_c(tmp_path):
    # The compiler waits for ever on a manifest that is a pipe.
    os.mkfifo(tmp_path / "pipe.yaml")
    script = """import nicolo, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
nicolo.compiler.PROGRESS_SECONDS = 0.05
nicolo.compile("m.onnx", "libm.so", kernels="pipe.yaml")"""
    save(dense_layer()[0], tmp_path / "m.onnx")
    screen, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", script], stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        assert b"compiling 'm.onnx'" in os.read(screen, 1000)
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            compiler = children.read().strip()
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    assert not os.path.exists(f"/proc/{compiler}")
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "pipe.yaml"]
