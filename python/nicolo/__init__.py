"""Compiles ONNX models to native libraries, and runs them through ONNX Runtime's interface."""

import importlib
from typing import TYPE_CHECKING

from nicolo._native import __version__
from nicolo.binding import IOBinding
from nicolo.cache import fill_cache
from nicolo.compiler import CompileOptions, compile
from nicolo.errors import (
    CheckFailed,
    CompileError,
    EPFail,
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidLibrary,
    InvalidProtobuf,
    MissingInput,
    NoSuchFile,
    NotImplemented,
    OutOfMemory,
    RuntimeException,
    TraceError,
    UnsupportedValue,
)
from nicolo.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from nicolo.ortvalue import OrtValue
from nicolo.replace import replace_onnxruntime
from nicolo.session import InferenceSession
from nicolo.settings import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from nicolo.tracing import trace
from nicolo.types import ModelMetadata, NodeArg

if TYPE_CHECKING:
    from nicolo import backend as backend
    from nicolo import capi as capi
    from nicolo import ops as ops

__all__ = [
    "CheckFailed",
    "CompileError",
    "CompileOptions",
    "EPFail",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidLibrary",
    "InvalidProtobuf",
    "MissingInput",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "OrtValue",
    "OutOfMemory",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "TraceError",
    "UnsupportedValue",
    "__version__",
    "compile",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "fill_cache",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "trace",
]


def __getattr__(name: str) -> object:
    if name in ("backend", "capi", "ops"):  # Few programs need them, and `backend` imports onnx.
        return importlib.import_module(f"nicolo.{name}")
    raise AttributeError(f"module 'nicolo' has no attribute {name!r}")
