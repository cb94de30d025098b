"""Turns inputs, as people pass them, into the one form that the extension module reads.

A contiguous array of the declared type never comes here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo.errors import InvalidArgument, MissingInput, UnsupportedValue
from nicolo.ortvalue import OrtValue
from nicolo.types import (
    MAP,
    NONE,
    OPTIONAL,
    SEQUENCE,
    STRING,
    TENSOR,
    NodeArg,
    Signature,
    ValueType,
    dtype_of,
    element_of,
)

# Kind, element type, and a contiguous array (strings as bytes) or the values that it lists.
Canonical = tuple[int, int, "npt.NDArray[Any] | list[Canonical]"]

CONVERSION_ERRORS = TypeError, ValueError, OverflowError, BufferError, RuntimeError


def canonical(argument: NodeArg, value: object) -> Canonical:
    if value is None and argument.has_default:
        return NONE, 0, []
    if value is None and argument.value_type.kind != OPTIONAL:
        raise MissingInput(f"input '{argument.name}' is missing")
    try:
        return _convert(argument.value_type, value)
    except CONVERSION_ERRORS as error:
        raise UnsupportedValue(f"input '{argument.name}': {error}") from None


def rank_of(argument: NodeArg, value: object) -> int | None:
    """The rank of a tensor, or the one that all tensors in a sequence or an optional share."""
    if isinstance(value, np.ndarray):
        return value.ndim
    ranks = _ranks(canonical(argument, value))
    return ranks.pop() if len(ranks) == 1 else None


def _ranks(value: Canonical) -> set[int]:
    content = value[2]
    return set().union(*map(_ranks, content)) if isinstance(content, list) else {content.ndim}


def refuse_unknown_inputs(signature: Signature, feed: Mapping[str, object]) -> None:
    names = [argument.name for argument in signature.inputs]
    for name, value in feed.items():
        if value is not None and name not in names:
            raise InvalidArgument(f"the model has no input {name!r}; its inputs are {names}")


def _convert(declared: ValueType, value: object) -> Canonical:
    if isinstance(value, OrtValue):
        value = value._value
    inner = declared.inner
    if inner is None:
        return tensor(declared.element, value)
    if declared.kind == OPTIONAL:
        return OPTIONAL, 0, [] if value is None else [_convert(inner, value)]
    if declared.kind == SEQUENCE and isinstance(value, list):
        return SEQUENCE, 0, [_convert(inner, item) for item in value]
    if declared.kind == MAP and isinstance(value, Mapping):
        column = inner if inner.kind == TENSOR else ValueType(SEQUENCE, 0, None, inner)
        keys = tensor(declared.element, list(value))
        return MAP, 0, [keys, _convert(column, list(value.values()))]
    wanted = "list" if declared.kind == SEQUENCE else "dict"
    raise TypeError(f"expected a {wanted} for {declared}, got {type(value).__name__}")


def array_of(value: Any, declared: int = 0) -> npt.NDArray[Any]:
    """An array keeps its type, which the library checks. Python's own values take `declared`."""
    if isinstance(value, np.ndarray | np.generic | OrtValue):
        array = np.asarray(value)
    elif isinstance(value, list | int | float | complex | str | bytes):
        array = np.array(value, dtype_of(declared) if declared else None)
    elif hasattr(value, "__dlpack__"):
        array = np.from_dlpack(value)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
    else:
        raise TypeError(f"expected a NumPy array or a list, got {type(value).__name__}")
    if element_of(array.dtype) is None:
        raise TypeError(f"ONNX has no element type for {array.dtype}")
    return array


def tensor(declared: int, value: object) -> Canonical:
    array = array_of(value, declared)
    element = element_of(array.dtype) or 0
    if element == STRING:
        encoded = np.array([_encode(item) for item in array.flat], object)
        return TENSOR, STRING, encoded.reshape(array.shape)
    return TENSOR, element, np.require(array, dtype_of(element), ["C_CONTIGUOUS", "ALIGNED"])


def _encode(item: object) -> bytes:
    if isinstance(item, list | tuple | np.ndarray):
        raise ValueError("the rows differ in length")
    return bytes(item) if isinstance(item, bytes) else str(item).encode(errors="surrogateescape")
