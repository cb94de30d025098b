"""The engines that the benchmark compares, each at its best settings for latency in f32."""

import itertools
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workloads import Run

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

THROUGH_C = "nicolo-c"
OURS = "nicolo", THROUGH_C


def load_nicolo(path: Path | bytes, threads: int) -> Run:
    import nicolo

    options = nicolo.SessionOptions()
    options.intra_op_num_threads = threads
    return partial(nicolo.InferenceSession(path, options).run, None)


def load_through_c(path: Path, threads: int) -> Run:
    """The library that a session would load, in a C program."""
    import tempfile

    import nicolo
    from driver import Driver, build_driver

    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(build_driver(Path(folder)))
        driver.load(nicolo.fill_cache(path), threads)
    return driver


def load_onnxruntime(path: Path | bytes, threads: int, exact: bool = False) -> Run:
    """Unless `exact`, its products of 8-bit integers saturate on AVX2."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return partial(session.run, None)


def load_float64_reference(path: Path, threads: int) -> Run:
    """ONNX Runtime has no convolution in f64, so this uses Nicolo's portable provider."""
    import nicolo
    from float64 import convert_to_float64, widen_feed

    options = nicolo.SessionOptions(
        intra_op_num_threads=threads, compile_options=nicolo.CompileOptions(provider="portable")
    )
    session = nicolo.InferenceSession(convert_to_float64(path), options)
    return lambda feed: session.run(None, widen_feed(feed))


def load_openvino(path: Path, threads: int) -> Run:
    # Without this module OpenVINO does not report its import over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    model = openvino.Core().compile_model(path, "CPU", settings)
    # Outputs are views of a request's memory, and a decoder's are its next inputs.
    requests = itertools.cycle([model.create_infer_request() for _ in range(2)])
    return lambda feed: next(requests).infer(feed, share_inputs=True, share_outputs=True).to_tuple()


ENGINES = {
    "nicolo": load_nicolo,
    THROUGH_C: load_through_c,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}
ORACLE, FLOAT64_ORACLE = "exact onnxruntime", "float64"
LOADERS: dict[str, Callable[[Path, int], Run]] = ENGINES | {
    ORACLE: partial(load_onnxruntime, exact=True),
    FLOAT64_ORACLE: load_float64_reference,
}
