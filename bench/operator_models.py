"""Turns one line of text into a model of one node, with a small feed and a large one.

A line is `OPERATOR[@OPSET] [<ATTRIBUTES>] (INPUTS) [OUTPUT COUNT]`, with attributes in ONNX's text
format. Inputs are separated by a comma and a space:

    f32[2:512,768]   an input whose first axis is dynamic: 2 in the small feed, 512 in the large
    $f32[768]        a weight
    i64[9]=0..4:500  drawn from this range, without its end; `=7` fills, and `=mixed` permutes
    [0,1] or 0.5     a constant of i64 or f32
    seq f32[4]       a sequence of 16; `map f32[4]` is a map from the positions
    ^f32[4]          no input of the node, but one that its subgraph reads, as x and its position
    -                left out
"""

import ast
import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

SIZES = "small", "large"
DOMAINS = {"ms": "com.microsoft", "ml": "ai.onnx.ml"}
# The last opset in which ONNX Runtime has every older operator.
USUAL_OPSET = 21
KINDS = {"f": "float", "i": "int", "u": "uint"}
WORDS = np.array([f"{'wW'[n % 2]}ord{n}" for n in range(1000)], object)


def number(text: str, size: int) -> float:
    return float(text.split(":")[-size])


@functools.lru_cache(8)
def make_array(element: str, dims: str, fill: str, size: int) -> npt.NDArray[Any]:
    shape = [int(number(dim, size)) for dim in dims.split(",") if dim]
    random = np.random.default_rng(len(dims))
    if element == "word":
        return WORDS[random.integers(len(WORDS), size=shape)]
    if element == "text":
        words = WORDS[random.integers(len(WORDS), size=[*shape, 8])]
        return np.asarray(np.add.reduce(words[..., 1:] + " ", -1) + words[..., 0])
    dtype = np.dtype(element if element == "bool" else KINDS[element[0]] + element[1:])
    if fill == "mixed":
        return random.permutation(np.prod(shape)).reshape(shape).astype(dtype)
    # Bytes of seven bits do not saturate ONNX Runtime's products on AVX2.
    fill = fill or {"f": "-2..2", "i": "-64..64", "u": "0..128", "b": "0..2"}[dtype.kind]
    bounds = [number(bound, size) for bound in fill.split("..")]
    values = np.asarray(random.uniform(bounds[0], bounds[-1], shape))
    return np.asarray(values if dtype.kind == "f" else np.floor(values), dtype)


@dataclass(frozen=True)
class Input:
    kind: str
    element: str
    dims: str
    fill: str
    position: int

    def value(self, size: int) -> Any:
        # Spaces give each operand a seed and memory of its own.
        dims = self.dims + " " * self.position * bool(self.dims)
        array = make_array(self.element, dims, self.fill, size)
        if self.kind == "map ":
            return dict(enumerate(array.tolist()))
        return [array] * 16 if self.kind == "seq " else array

    def type(self) -> onnx.TypeProto:
        array = make_array(self.element, "1", "", 0)
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        if self.kind == "map ":
            item = onnx.helper.make_tensor_type_proto(code, [])
            return onnx.helper.make_map_type_proto(onnx.TensorProto.INT64, item)
        shape = [dim if ":" in dim else int(dim) for dim in self.dims.split(",") if dim]
        tensor = onnx.helper.make_tensor_type_proto(code, shape)
        return onnx.helper.make_sequence_type_proto(tensor) if self.kind == "seq " else tensor


def literal(text: str) -> npt.NDArray[Any]:
    array = np.array(ast.literal_eval(text))
    return array.astype(np.float32) if array.dtype.kind == "f" else array


@functools.cache
def first_opsets() -> dict[str, int]:
    schemas = sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: -s.since_version)
    return {schema.name: schema.since_version for schema in schemas if not schema.domain}


class Case:
    def __init__(self, text: str) -> None:
        line = " ".join(text.split())
        parts = re.fullmatch(r"(?:(\w+)\.)?(\w+)@?(\d*) (<.*> |)\((.*)\) ?(\d?)", line)
        if not parts:
            raise ValueError(f"cannot read the case {line}")
        prefix, self.name, self.opset, self.attributes, self.arguments, outputs = parts.groups()
        self.domain = DOMAINS[prefix] if prefix else ""
        self.outputs = [f"y{n}" for n in range(int(outputs or 1))]
        self.label = re.sub(r"(\w+=(\[[^\]]{40,}\]|\w+\[\d+\] \{.{40,}?\}),? ?)+", "…", line)
        self.label = re.sub(r"=(\w+) \(.*?\) => \(.*?\) \{.*?\}", r"=\1", self.label)
        self.inputs: dict[str, Input] = {}
        self.literals: dict[str, str] = {}
        self.names = []
        for position, argument in enumerate(filter(None, self.arguments.split(", "))):
            if not argument.startswith("^"):
                self.names.append("" if argument == "-" else f"x{position}")
            if found := re.fullmatch(r"([$^]|seq |map |)(\w+)\[(.*)\]=?(.*)", argument):
                self.inputs[f"x{position}"] = Input(
                    found[1], found[2], found[3], found[4], position
                )
            elif argument != "-":
                self.literals[f"x{position}"] = argument

    def feed(self, size: int) -> dict[str, Any]:
        return {name: each.value(size) for name, each in self.inputs.items() if each.kind != "$"}

    def model(self) -> bytes:
        node = onnx.parser.parse_node(f"{','.join(self.outputs)} = {self.name} {self.attributes}()")
        node.domain = self.domain
        node.input.extend(self.names)
        weights = {name: literal(text) for name, text in self.literals.items()}
        weights |= {name: each.value(0) for name, each in self.inputs.items() if each.kind == "$"}
        graph = onnx.helper.make_graph(
            [node],
            self.name,
            [onnx.helper.make_value_info(n, self.inputs[n].type()) for n in self.feed(0)],
            [onnx.ValueInfoProto(name=name) for name in self.outputs],
            [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
        )
        if self.domain:
            versions = {"": USUAL_OPSET, self.domain: int(self.opset or 1)}
        else:
            versions = {"": int(self.opset or max(USUAL_OPSET, first_opsets().get(self.name, 1)))}
        opsets = [onnx.helper.make_opsetid(*pair) for pair in versions.items()]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return bytes(model.SerializeToString())
