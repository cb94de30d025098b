"""Writes the messages of an ONNX model in Protobuf's wire format, without the `onnx` package."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo import values
from nicolo.packing import PACKED_BITS, pack_elements
from nicolo.types import MAP, OPTIONAL, SEQUENCE, STRING, TENSOR, ValueType, element_of

# The first opset that needs each version of the file format.
IR_VERSIONS = {0: 10, 23: 11, 24: 12, 25: 13, 28: 14}

Field = int | float | str | bytes


def message(*fields: tuple[int, Field | Iterable[Field]]) -> bytes:
    """Takes each field's number, and its value or its repeated values."""
    parts = []
    for number, given in fields:
        for value in [given] if isinstance(given, Field) else given:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            elif isinstance(value, float):
                parts += [_varint(number << 3 | 5), np.array(value, "<f4").tobytes()]
            else:
                data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    if not -(2**63) <= value < 2**63:
        raise OverflowError(f"{value} does not fit in 64 bits")
    value %= 2**64
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    return bytes(digits) + bytes([value])


def tensor(array: npt.NDArray[Any], name: str = "") -> bytes:
    _, element, content = values.tensor(0, array)
    assert isinstance(content, np.ndarray)
    head = (1, content.shape), (2, element), (8, name)
    if element == STRING:
        return message(*head, (6, content.flat))
    data = pack_elements(content, element) if element in PACKED_BITS else content
    return message(*head, (9, data.tobytes()))


def value_type(declared: ValueType) -> bytes:
    if declared.inner:
        inner = value_type(declared.inner)
        if declared.kind == MAP:
            return message((5, message((1, declared.element), (2, inner))))
        return message(({SEQUENCE: 4, OPTIONAL: 9}[declared.kind], message((1, inner))))
    assert declared.kind == TENSOR
    dims = [b"" if size is None else message((1, size)) for size in declared.shape or []]
    shape = [] if declared.shape is None else [message((1, dims))]
    return message((1, message((1, declared.element), (2, shape))))


def _integer(value: Any) -> int:
    if isinstance(value, type | np.dtype) and (element := element_of(np.dtype(value))):
        return element
    return int(operator.index(value))


def _real(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise TypeError("expected a number, got a string")
    return float(value)


def _text(value: Any) -> str | bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"expected a string, got {type(value).__name__}")
    return value


def _serialised(value: Any) -> bytes:
    if not hasattr(value, "SerializeToString"):
        raise TypeError(f"expected a message of the onnx package, got {type(value).__name__}")
    return bytes(value.SerializeToString())


def _tensor_attribute(value: Any) -> bytes:
    if hasattr(value, "SerializeToString"):
        return _serialised(value)
    is_python_float = not hasattr(value, "dtype") and np.asarray(value).dtype.kind == "f"
    return tensor(np.asarray(value, np.float32 if is_python_float else None))


# For each kind of attribute: its number, its field, and how to write one value.
ATTRIBUTES: dict[str, tuple[int, int, Callable[[Any], Field]]] = {
    "float": (1, 2, _real),
    "int": (2, 3, _integer),
    "string": (3, 4, _text),
    "tensor": (4, 5, _tensor_attribute),
    "graph": (5, 6, _serialised),
    "floats": (6, 7, _real),
    "ints": (7, 8, _integer),
    "strings": (8, 9, _text),
    "sparse_tensor": (11, 22, _serialised),
    "type_proto": (13, 14, _serialised),
}


def attribute(name: str, kind: str, value: Any) -> bytes:
    """Raises TypeError or OverflowError if the value is not of that kind."""
    number, field, write = ATTRIBUTES[kind]
    if kind.endswith("s") and isinstance(value, str | bytes):
        raise TypeError("expected a list, got a string")
    items = value if kind.endswith("s") else [value]
    return message((1, name), (field, [write(item) for item in items]), (20, number))


def node(
    domain: str, name: str, inputs: list[str], outputs: list[str], attributes: list[bytes]
) -> bytes:
    return message((1, inputs), (2, outputs), (4, name), (5, attributes), (7, domain))


def model(
    name: str,
    nodes: list[bytes],
    initializers: list[bytes],
    inputs: Mapping[str, ValueType],
    outputs: list[str],
    opsets: Mapping[str, int],
) -> bytes:
    """The outputs have no declared types."""
    graph = message(
        (1, nodes),
        (2, name),
        (5, initializers),
        (11, [message((1, port), (2, value_type(declared))) for port, declared in inputs.items()]),
        (12, [message((1, port)) for port in outputs]),
    )
    version = max(ir for first, ir in IR_VERSIONS.items() if first <= opsets[""])
    imports = [message((1, domain), (2, opset)) for domain, opset in opsets.items()]
    return message((1, version), (2, "nicolo"), (7, graph), (8, imports))
