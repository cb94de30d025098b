"""A graph under construction: one eager call, or the calls that a traced function makes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo import protobuf
from nicolo._native import Library
from nicolo.cache import CachedModel
from nicolo.compiler import CompileOptions, Serialised
from nicolo.types import MAP, SEQUENCE, TENSOR, ValueType, element_of

# With few exceptions, later versions only add types, inputs and attributes to those of this opset.
LEAST_OPSET = 21


class Graph:
    def __init__(self, name: str, options: CompileOptions) -> None:
        self.name = name
        self.options = options
        self.inputs: dict[str, ValueType] = {}
        self.least_opset = LEAST_OPSET
        self._names: dict[str, int] = {}
        self._nodes: list[bytes] = []
        self._initializers: dict[bytes, str] = {}
        self._opsets = {"": LEAST_OPSET}

    def unique(self, name: str) -> str:
        """`name`, or else `name` and a number."""
        fresh = name
        while fresh in self._names:
            self._names[name] += 1
            fresh = f"{name}_{self._names[name]}"
        self._names[fresh] = 0
        return fresh

    def add_input(self, name: str, declared: ValueType) -> str:
        name = self.unique(name)
        self.inputs[name] = declared
        return name

    def add_constant(self, array: npt.NDArray[Any]) -> str:
        """Copies the array as it is now. Equal constants share a name."""
        encoded = protobuf.tensor(array)
        if encoded not in self._initializers:
            self._initializers[encoded] = self.unique("constant")
        return self._initializers[encoded]

    def add_node(
        self,
        operator: tuple[str, str, int],
        inputs: list[str],
        attributes: list[bytes],
        outputs: list[str],
    ) -> list[str]:
        """Takes the domain, name and version, and returns the names that the outputs got."""
        domain, name, version = operator
        domain = "" if domain == "ai.onnx" else domain
        self._opsets[domain] = max(self._opsets.get(domain, 0), version)
        outputs = [self.unique(output) for output in outputs]
        self._nodes.append(protobuf.node(domain, name, inputs, outputs, attributes))
        return outputs

    def older_opsets(self) -> range:
        """Those in which the graph, if it is valid there, means the same."""
        return range(self.least_opset, self._opsets[""])

    def serialise(
        self, outputs: Sequence[str], inputs: Mapping[str, ValueType] | None = None, opset: int = 0
    ) -> Serialised:
        """`inputs` gives other types to the graph's inputs."""
        # A message that is followed by another takes on its fields.
        constants = [
            encoded + protobuf.message((8, name)) for encoded, name in self._initializers.items()
        ]
        ports = self.inputs if inputs is None else inputs
        opsets = {**self._opsets, "": opset or self._opsets[""]}
        model = protobuf.model(self.name, self._nodes, constants, ports, [*outputs], opsets)
        return Serialised(model, {}, self.name)

    def compile(
        self, outputs: Sequence[str], inputs: Mapping[str, ValueType] | None = None
    ) -> Library:
        return CachedModel(self.serialise(outputs, inputs)).load(self.options, 0)


def type_of(value: Any, fixed: bool = False) -> ValueType:
    """Of an array, a list of arrays or a dict. Dimensions are dynamic unless they are `fixed`."""
    if isinstance(value, np.ndarray):
        shape: list[int | str | None] = [size if fixed else None for size in value.shape]
        return ValueType(TENSOR, element_of(value.dtype) or 0, shape, None)
    if isinstance(value, list):
        items = [type_of(item) for item in value] or [ValueType(TENSOR, 1, None, None)]
        alike = all(item == items[0] for item in items)
        return ValueType(SEQUENCE, 0, None, items[0] if alike else items[0]._replace(shape=None))
    keys, items_ = np.array([*value] or [0]), np.array([*value.values()] or [0.0])
    scalar = np.zeros((), np.float32 if items_.dtype.kind == "f" else items_.dtype)
    return ValueType(MAP, type_of(keys).element, None, type_of(scalar))
