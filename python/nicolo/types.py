"""What a model declares: the types of its inputs and outputs, and its metadata."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

# The kinds of value in the C interface.
NONE, TENSOR, SEQUENCE, OPTIONAL, MAP = range(5)
STRING = 8

# By ONNX's number for each element type: ONNX's name, then NumPy's or ml_dtypes'.
ELEMENTS = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    14: ("complex64", "complex64"),
    15: ("complex128", "complex128"),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("float8e8m0", "float8_e8m0fnu"),
    25: ("uint2", "uint2"),
    26: ("int2", "int2"),
    27: ("float6e2m3", "float6_e2m3fn"),
    28: ("float6e3m2", "float6_e3m2fn"),
}


@cache
def dtype_of(element: int) -> np.dtype[Any]:
    name = ELEMENTS[element][1]
    if name in np.sctypeDict:
        return np.dtype(name)
    import ml_dtypes  # Only models with these types pay for the import.

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


@cache
def element_of(dtype: np.dtype[Any]) -> int | None:
    """ONNX's number for a dtype of any byte order."""
    if dtype.kind in "SUT":
        return STRING
    return next((number for number, (_, name) in ELEMENTS.items() if name == dtype.name), None)


class ValueType(NamedTuple):
    kind: int
    element: int
    """Of a tensor, or of a map's keys; 0 if not known."""
    shape: list[int | str | None] | None
    """None if the rank is not known."""
    inner: "ValueType | None"
    """What a sequence or an optional holds, or a map's values."""

    @staticmethod
    def from_json(data: dict[str, Any]) -> "ValueType":
        inner = ValueType.from_json(data["inner"]) if "inner" in data else None
        return ValueType(data["kind"], data["element_type"], data.get("shape"), inner)

    def lacks_rank(self) -> bool:
        if self.inner:
            return self.kind != MAP and self.inner.lacks_rank()
        return self.shape is None

    def __str__(self) -> str:
        element = ELEMENTS[self.element][0] if self.element else "undefined"
        return {
            TENSOR: f"tensor({element})",
            SEQUENCE: f"seq({self.inner})",
            OPTIONAL: f"optional({self.inner})",
            MAP: f"map({element},{self.inner})",
        }.get(self.kind, "unknown")


class NodeArg(NamedTuple):
    """An input or an output, as the model declares it."""

    name: str
    value_type: ValueType
    has_default: bool = False

    @property
    def type(self) -> str:
        """Such as "tensor(float)" or "seq(map(int64,tensor(float)))"."""
        return str(self.value_type)

    @property
    def shape(self) -> list[int | str | None]:
        """For each dimension its size, or its name, or None."""
        return list(self.value_type.shape or [])

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Signature(NamedTuple):
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    frozen: list[NodeArg]
    """Initialisers that a caller may override, and that were compiled as constants."""
    metadata: ModelMetadata

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Signature":
        """Reads the output of `nicolo inspect --json`."""
        inputs, outputs, frozen = (
            [NodeArg(p["name"], ValueType.from_json(p["type"]), p["has_default"]) for p in ports]
            for ports in (data["inputs"], data["outputs"], data["frozen"])
        )
        return Signature(inputs, outputs, frozen, ModelMetadata(**data["metadata"]))
