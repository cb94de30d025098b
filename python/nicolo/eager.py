"""What the functions of nicolo.ops share: each call runs a compiled graph of one node."""

import functools
import importlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from nicolo import protobuf, tracing, values
from nicolo._native import Dispatcher, Library
from nicolo.compiler import CompileOptions
from nicolo.errors import CompileError, InvalidArgument, TraceError, UnsupportedValue
from nicolo.graph import Graph, type_of
from nicolo.ortvalue import copy_into
from nicolo.tracing import Value
from nicolo.types import ELEMENTS, element_of

Tensor = npt.NDArray[Any]
Operand = npt.ArrayLike | Sequence[Any] | Mapping[Any, Any] | Value
Out = Tensor | Sequence[Tensor] | None
ElementType = int | type | np.dtype[Any]

# Inputs, by their names in the schemas, that have few values and decide the loops: these are
# compiled in. The length of a vector of sizes decides a rank, so that is.
CONSTANT_INPUTS = {"axes", "axis"}
SIZE_INPUTS = {
    *("block_shape", "ends", "image_shape", "K", "pads", "repeats", "roi", "scales", "shape"),
    *("size", "sizes", "split", "starts", "steps"),
}
# Other inputs through which a few numbers can ask for much work.
COUNT_INPUTS = {"depth", "dft_length", "limit", "num_mel_bins"}
# A trace records these even if no input is traced, since each call gives other values.
RANDOM_PREFIXES = ("Bernoulli", "Dropout", "Multinomial", "Random")
MOST_CUSTOM_OUTPUTS = 255

# The element types that Python's own values may take, by their kind in NumPy, the preferred first.
FLOATS = [1, 11, *(number for number, (name, _) in ELEMENTS.items() if "float" in name), 14, 15]
INTEGERS = [7, 6, *(number for number, (name, _) in ELEMENTS.items() if "int" in name), *FLOATS]
NATURAL = {"b": [9, *INTEGERS], "i": INTEGERS, "u": [13], "f": FLOATS, "c": [14, 15]}


class Parameter(NamedTuple):
    """An input or an output in a schema."""

    name: str
    arity: Literal["single", "optional", "variadic"]
    variable: str
    """Parameters with the same one, unless it is empty, have the same type."""
    types: str


class Node(NamedTuple):
    """A call whose arguments have been checked."""

    operands: list[Any]
    attributes: list[bytes]
    output_count: int
    returns_tuple: bool


class Operator(Dispatcher):
    """Its base class runs the usual calls, and comes here for their libraries and for the rest."""

    def __init__(
        self,
        domain: str,
        name: str,
        version: int,
        inputs: list[Parameter],
        outputs: list[Parameter],
        attributes: dict[str, tuple[str, Any]],
        options: CompileOptions | None = None,
    ) -> None:
        """`attributes` has each one's kind and default, in the order in which `call` takes them."""
        self.domain, self.name, self.version = domain, name, version
        self.inputs, self.outputs, self.attributes = inputs, outputs, attributes
        self.options = options or CompileOptions()
        self._sizes = {"input"} if name == "ConstantOfShape" else SIZE_INPUTS
        self._constants = CONSTANT_INPUTS
        if domain != "ai.onnx" or "Attention" in name:
            self._sizes = self._constants = set()  # They use those names for their data.
        self._libraries: dict[object, Library | None] = {}
        names = [parameter.name for parameter in inputs]
        super().__init__(
            sum(1 << position for position, port in enumerate(names) if port in self._constants),
            options is not None or not (self._sizes | COUNT_INPUTS).isdisjoint(names),
            not name.startswith(RANDOM_PREFIXES),
        )

    def _prepare(
        self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], count: int | None
    ) -> tuple[Library, bool]:
        node = self._check(inputs, attributes, count)
        return self._library_for(node), node.returns_tuple

    def _call_slowly(
        self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], count: int | None
    ) -> Any:
        node = self._check(inputs, attributes, count)
        trace = next((value.trace for value in node.operands if isinstance(value, Value)), None)
        if not trace and self.name.startswith(RANDOM_PREFIXES):
            trace = tracing.CURRENT.get()
        if trace:
            outputs = self._record(trace, node)
        else:
            library = self._library_for(node)
            fed = [value for _, value, is_constant in self._ports(node) if not is_constant]
            names = [argument.name for argument in library.signature.inputs]
            outputs = library.run(dict(zip(names, fed, strict=True)))
        return tuple(outputs) if node.returns_tuple else outputs[0]

    def _deliver(self, result: Any, out: Any) -> Any:
        results = result if isinstance(result, tuple) else (result,)
        buffers = out if isinstance(out, list | tuple) else (out,)
        if isinstance(results[0], Value):
            raise TraceError(f"{self.name}: a traced call cannot write to out=")
        if len(buffers) != len(results):
            raise InvalidArgument(f"{self.name}: out= needs {len(results)} arrays")
        for buffer, value in zip(buffers, results, strict=True):
            copy_into(buffer, value, f"{self.name}: out=")
        return tuple(buffers) if isinstance(result, tuple) else buffers[0]

    def _parameter(self, position: int) -> Parameter:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def _ports(self, node: Node) -> list[tuple[int, Any, bool]]:
        """The position and value of each operand that is there, and whether it is compiled in."""
        return [
            (position, value, self._parameter(position).name in self._constants)
            for position, value in enumerate(node.operands)
            if value is not None
        ]

    def _check(
        self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], count: int | None
    ) -> Node:
        operands = self._convert(inputs)
        given = dict(zip(self.attributes, attributes, strict=True))
        if count is None:
            count = self._default_count(operands, given)
        is_variadic = self.outputs[-1].arity == "variadic"
        least = max(1, sum(output.arity == "single" for output in self.outputs))
        if (
            not isinstance(count, int | np.integer)
            or count < least
            or (count > len(self.outputs) and not is_variadic)
        ):
            raise InvalidArgument(f"{self.name} cannot have {count!r} outputs")
        if "num_outputs" in given:  # Split takes either the count or the sizes.
            given["num_outputs"] = count if len(operands) < 2 else None

        encoded = []
        for name, (kind, default) in self.attributes.items():
            value = given[name]
            if value is None or (type(value) is type(default) and value == default):
                continue
            try:
                encoded.append(protobuf.attribute(name, kind, value))
            except (TypeError, ValueError, OverflowError) as error:
                raise UnsupportedValue(f"{self.name}: attribute '{name}': {error}") from None
        return Node(operands, encoded, int(count), is_variadic or count > 1)

    def _default_count(self, operands: list[Any], attributes: dict[str, Any]) -> int:
        if self.outputs[-1].arity != "variadic":
            return sum(output.arity == "single" for output in self.outputs) or len(self.outputs)
        if self.name == "Split" and len(operands) > 1 and isinstance(operands[1], np.ndarray):
            return operands[1].size
        graph = attributes.get("body") or attributes.get("then_branch")
        if not hasattr(graph, "output"):
            raise InvalidArgument(f"{self.name} needs num_outputs=")
        return len(graph.output) - (self.name == "Loop")  # type: ignore[union-attr]

    def _convert(self, inputs: tuple[Any, ...]) -> list[Any]:
        """Makes arrays of all tensors. Python's numbers take the type of an array beside them."""
        operands = list(inputs)
        while operands and operands[-1] is None:
            operands.pop()
        if len(operands) > len(self.inputs) and (
            not self.inputs or self.inputs[-1].arity != "variadic"
        ):
            raise InvalidArgument(f"{self.name} takes at most {len(self.inputs)} inputs")
        peers: dict[str, Any] = {}
        order = sorted(range(len(operands)), key=lambda position: _vagueness(operands[position]))
        for position in order:
            parameter, value = self._parameter(position), operands[position]
            try:
                if value is not None and not isinstance(value, Value):
                    value = _operand(parameter, value, peers.get(parameter.variable))
            except values.CONVERSION_ERRORS as error:
                raise UnsupportedValue(f"{self.name}: input '{parameter.name}': {error}") from None
            if parameter.variable and isinstance(value, np.ndarray | Value):
                peers.setdefault(parameter.variable, value)
            operands[position] = value
        return operands

    def _add_node(self, graph: Graph, node: Node, inputs: list[str]) -> list[str]:
        outputs = [self.name.lower()] * node.output_count
        identity = self.domain, self.name, self.version
        return graph.add_node(identity, inputs, node.attributes, outputs)

    def _needs_shapes(self, node: Node) -> bool:
        """Whether the result's rank depends on which dimensions are 1."""
        return self.name == "Squeeze" and len(node.operands) == 1

    def _library_for(self, node: Node) -> Library:
        """With dynamic dimensions, unless the operator cannot be compiled without their sizes."""
        for fixed in (True,) if self._needs_shapes(node) else (False, True):
            graph = Graph(self.name, self.options)
            inputs = [""] * len(node.operands)
            for position, value, is_constant in self._ports(node):
                name = self._parameter(position).name
                if is_constant:
                    inputs[position] = graph.add_constant(value)
                else:
                    declared = type_of(value, fixed or name in self._sizes)
                    inputs[position] = graph.add_input(name, declared)
            outputs = self._add_node(graph, node, inputs)
            key = graph.serialise(outputs).model
            if key not in self._libraries:
                try:
                    self._libraries[key] = graph.compile(outputs)
                except CompileError:
                    if fixed:
                        raise
                    self._libraries[key] = None
            if library := self._libraries[key]:
                return library
        raise AssertionError("a compile for fixed shapes succeeds or raises")

    def _needs_newest_version(self, node: Node) -> bool:
        """Whether older ones forbid the node or read it otherwise, unseen by ONNX's checker."""
        if self.name == "Mod":
            return not node.attributes and "int" not in node.operands[0].dtype.name
        if self.name in ("ScatterElements", "ScatterND"):
            return any(b"mean" in attribute for attribute in node.attributes)
        return self.name == "HammingWindow"

    def _record(self, trace: tracing.Trace, node: Node) -> list[Value]:
        trace.use_kernels(self.options)
        trace.fixes_shapes |= self._needs_shapes(node)
        if self._needs_newest_version(node):
            trace.graph.least_opset = max(trace.graph.least_opset, self.version)
        inputs = ["" if value is None else trace.name_of(value) for value in node.operands]
        peers = {self._parameter(position).variable: v for position, v, _ in self._ports(node)}
        outputs = itertools.chain(self.outputs, itertools.repeat(self.outputs[-1]))
        return [
            Value(trace, name, peers.get(output.variable) if output.variable else None)
            for name, output in zip(
                self._add_node(trace.graph, node, inputs), outputs, strict=False
            )
        ]


def _is_plain(value: object) -> bool:
    """Whether it is made of Python's own numbers or strings, which have no element type."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, complex, str, bytes)


def _vagueness(value: Any) -> int:
    """Arrays settle a shared type first, then floats, and then integers."""
    if not _is_plain(value):
        return 0
    while isinstance(value, list | tuple) and value:
        value = max(value, key=lambda item: -_vagueness(item))
    return 1 if isinstance(value, float | complex) else 2


def _operand(parameter: Parameter, value: Any, peer: Any) -> Any:
    takes_tensor = f" {parameter.types}".find(" tensor(") >= 0
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple) and (
        not takes_tensor or ("seq(" in parameter.types and not _is_plain(value))
    ):
        return [item if isinstance(item, Value) else tracing.as_array(item) for item in value]
    if not _is_plain(value):
        return values.array_of(list(value) if isinstance(value, tuple) else value)
    natural = np.array(value)
    if natural.dtype.kind in "US":
        return natural
    fitting = NATURAL.get(natural.dtype.kind if natural.size else "i", [])
    if peer is not None:
        if element_of(peer.dtype) not in fitting and natural.size:
            raise TypeError(f"{natural.dtype.name} values cannot stand for {peer.dtype}")
        return np.array(value, peer.dtype)
    allowed = parameter.types.split()
    element = next((e for e in fitting if f"tensor({ELEMENTS[e][0]})" in allowed), None)
    if element is None:
        return tracing.as_array(value)  # The compiler says which types it takes.
    return values.array_of(value, element)


def call(
    name: str,
    inputs: Sequence[Operand | None] = (),
    attributes: Mapping[str, Any] | None = None,
    *,
    num_outputs: int | None = None,
    out: Out = None,
    **options: Any,
) -> Any:
    """Calls an operator by its name in ONNX: "Relu", "ai.onnx.ml::Scaler", "com.example::Mine".

    Further keywords are the fields of CompileOptions, through which `kernels` supplies custom ones.
    """
    attributes = attributes or {}
    domain, _, short_name = name.rpartition("::")
    operator = _standard(domain or "ai.onnx", short_name)
    if operator is None or options:
        kinds = {} if operator else {key: _kind_of(value) for key, value in attributes.items()}
        key = name, repr(kinds), repr(options)
        if key not in _CONFIGURED:
            _CONFIGURED[key] = _configure(operator, name, kinds, CompileOptions(**options))
        operator = _CONFIGURED[key]
    if unknown := attributes.keys() - operator.attributes.keys():
        known = [*operator.attributes]
        raise InvalidArgument(f"{name} has no attribute {unknown.pop()!r}; it has {known}")
    count = attributes.get("num_outputs") if num_outputs is None else num_outputs
    return operator.call(tuple(inputs), tuple(map(attributes.get, operator.attributes)), out, count)


# The operators that `call` has met and nicolo.ops lacks: custom ones, and those with options.
_CONFIGURED: dict[object, Operator] = {}


@functools.cache
def _standard(domain: str, name: str) -> Operator | None:
    ops = importlib.import_module("nicolo.ops")
    module = ops if domain == "ai.onnx" else getattr(ops, domain.rpartition(".")[2], None)
    found = getattr(module, f"_{name}", None)
    return found if isinstance(found, Operator) and found.domain == domain else None


def _configure(
    standard: Operator | None, name: str, kinds: dict[str, str], options: CompileOptions
) -> Operator:
    if op := standard:
        return Operator(
            op.domain, op.name, op.version, op.inputs, op.outputs, op.attributes, options
        )
    domain, _, name = name.rpartition("::")
    inputs = [Parameter("input", "variadic", "", "tensor(undefined)")]
    outputs = [Parameter("output", "single", "", "")]
    outputs += [Parameter("output", "optional", "", "")] * MOST_CUSTOM_OUTPUTS
    attributes = {attribute: (kind, None) for attribute, kind in kinds.items()}
    return Operator(domain or "ai.onnx", name, 1, inputs, outputs, attributes, options)


def _kind_of(value: object) -> str:
    """Of an attribute that no schema describes."""
    if isinstance(value, list | tuple):
        kinds = {_kind_of(item) for item in value}
        return "strings" if "string" in kinds else "floats" if "float" in kinds else "ints"
    if isinstance(value, float | np.floating):
        return "float"
    if isinstance(value, str | bytes):
        return "string"
    if isinstance(value, int | np.integer | type | np.dtype):
        return "int"
    return "graph" if hasattr(value, "node") else "tensor"
