"""Nicolo's exceptions. They carry ONNX Runtime's names, and the built-in types that it raises."""

import functools
import sys
from types import ModuleType
from typing import Any

ORT_ERRORS = "onnxruntime.capi.onnxruntime_pybind11_state"

# C0 and C1 controls and DEL, and the surrogate escapes of bytes that are not UTF-8.
ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), 0x7F)}
ESCAPES |= {code: f"\\xc2\\x{code:02x}" for code in range(0x80, 0xA0)}
ESCAPES |= {0xDC00 + byte: f"\\x{byte:02x}" for byte in range(0x80, 0x100)}


class MultilineMessage(str):
    """A message of the compiler's, whose newlines come from no name and so are not escaped."""

    __slots__ = ()


def _escape_argument(argument: object) -> object:
    if isinstance(argument, MultilineMessage):
        return MultilineMessage("\n".join(line.translate(ESCAPES) for line in argument.split("\n")))
    return argument.translate(ESCAPES) if isinstance(argument, str) else argument


class _AlsoOnnxRuntimes(type):
    """Where ONNX Runtime is loaded, an error is an instance of its classes of the same names.

    Every message also has its control characters escaped, since it may quote a model.
    """

    def __call__(cls, *arguments: object) -> Any:
        ort = sys.modules.get(ORT_ERRORS)
        arguments = tuple(map(_escape_argument, arguments))
        return type.__call__(_joined(cls, ort) if ort else cls, *arguments)


@functools.cache
def _joined(ours: type, ort: ModuleType) -> type:
    namesakes = [getattr(ort, base.__name__, ours) for base in ours.__mro__]
    theirs = [namesake for namesake in namesakes if not issubclass(ours, namesake)]
    if not theirs:
        return ours

    def reduce(error: Exception) -> object:
        return ours, error.args

    members = {"__module__": ours.__module__, "__reduce__": reduce}
    return _AlsoOnnxRuntimes(ours.__name__, (ours, *theirs), members)


class Error(Exception, metaclass=_AlsoOnnxRuntimes):
    """The base of everything that Nicolo raises."""


class Fail(Error):
    """The work could not be done, or was cancelled."""


class RuntimeException(Error):
    """A run went wrong inside the model."""


class InvalidArgument(Error):
    """An input, a name or an option does not fit the model."""


class InvalidGraph(Error):
    """One of ONNX Runtime's names for a model that it refuses."""


class NotImplemented(Error):
    """Nicolo lacks an operator, or a feature of ONNX Runtime."""


class EPFail(Error):
    """Never raised: handlers written for ONNX Runtime name it."""


class NoSuchFile(Error, FileNotFoundError):
    """The model's file cannot be opened."""


class InvalidProtobuf(Fail, InvalidGraph):
    """The file is not an ONNX model, or the model is malformed."""


class InvalidLibrary(Fail):
    """The file is not a library that this version of Nicolo can load on this machine."""


class CompileError(Fail, InvalidGraph, NotImplemented):
    """The compiler refused the model or its options."""


class OutOfMemory(Fail, MemoryError):
    """A run needed more memory than it could get."""


class CheckFailed(InvalidArgument, RuntimeException, Fail):
    """A node refused its operands: shapes clash, say, or an index is out of range."""


class MissingInput(InvalidArgument, ValueError):
    """A required input was not fed."""


class UnsupportedValue(InvalidArgument, RuntimeError):
    """An input is a Python object that cannot stand for the declared type."""


class TraceError(Error, TypeError):
    """A traced function needs the contents of a value, which a trace does not have."""
