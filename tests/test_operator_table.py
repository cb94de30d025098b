"""Compiles and runs each operator in each type that `nicolo kernels docs` lists for it.

A valid node, a seed, is retyped in several ways, until the types seen at its inputs and outputs
cover the table. A type that several opsets list is tried in the newest.
"""

import collections
import itertools
import re
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

import nicolo
from harness import command, session
from operator_seeds import seeds_of

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

TYPE_ATTRIBUTES = "to", "dtype", "output_dtype", "output_datatype", "output_type"
MOST_TRIES = 8


@dataclass
class Row:
    opset: int
    forms: list  # each as the variables of the inputs, and those of the outputs
    types: dict  # by variable


def read_table():
    table = {}
    for line in command("kernels", "docs", "--output_path", "-").stdout.splitlines():
        if line.startswith("### "):
            provider, domain = line[4:].split(": ")
        elif line.startswith("|") and "**" in line:
            name, signature, opsets, constraints = line.split("|")[1:5]
            if name:
                rows = table[provider, domain, name] = []
                forms = [
                    [re.findall(rf"\*{role}\* .*?:\*\*(.*?)\*\*", form) for role in ("in", "out")]
                    for form in signature.split("<br>or<br>")
                ]
            listed = re.findall(r"\*\*(\w+)\*\* = ([^<]*)", constraints)
            types = {variable: set(names.split(", ")) for variable, names in listed}
            rows.append(Row(int(re.search(r"\d+", opsets)[0]), forms, types))
    return table


TABLE = read_table()


def element_of(spelling):
    return re.findall(r"\w+", spelling)[-1]


def code_of(element):
    return onnx.TensorProto.DataType.Value(element.upper())


def spell(value):
    if isinstance(value, list):
        return f"seq({spell(value[0])})"
    if isinstance(value, dict):
        return f"map({'string' if isinstance(next(iter(value)), str) else 'int64'},tensor(float))"
    code = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    return f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"


def convert(value, spelling):
    """`value` as that type, and the type's proto."""
    kind, inner = spelling[:-1].split("(", 1)
    if kind == "optional":
        value, declared = convert(value, inner)
        return value, onnx.helper.make_optional_type_proto(declared)
    if kind == "seq":
        items = [convert(item, inner) for item in (value if isinstance(value, list) else [value])]
        declared = items[0][1]
        for dim in declared.tensor_type.shape.dim:
            dim.Clear()
        return [item for item, _ in items], onnx.helper.make_sequence_type_proto(declared)
    if kind == "map":
        key, inner = inner.split(",", 1)
        item, declared = convert(np.array(1), inner)
        declared = onnx.helper.make_map_type_proto(code_of(key), declared)
        return {"1" if key == "string" else 1: item.item()}, declared
    value = np.asarray(value[0] if isinstance(value, list) else value)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(code_of(inner))
    if "float" in value.dtype.name and "int" in inner:
        value = np.ceil(np.abs(value.astype(float))).clip(1, 100)  # Nothing divides by zero.
    if value.dtype == object and inner != "string":
        value = np.ones(value.shape)
    if value.dtype != dtype:
        value = value.astype(float).astype(str if inner == "string" else dtype)
    value = np.asarray(value, dtype)
    return value, onnx.helper.make_tensor_type_proto(code_of(inner), value.shape)


class Variant:
    """A seed in which `variable` has the type `spelling`, and others too if `together`."""

    def __init__(self, seed, row, variable, spelling, together):
        self.node = onnx.NodeProto()
        self.node.CopyFrom(seed.node)
        forms = [form for form in row.forms if set(row.types) == variables_of(form)]
        inputs, outputs = (forms or row.forms)[0]
        self.outputs = by_name(self.node.output, outputs)
        # What a subgraph captures is what it returns.
        self.inputs = dict.fromkeys(seed.values, outputs[0]) | by_name(self.node.input, inputs)
        self.types = {name: spell(value) for name, value in seed.values.items()}

        element = element_of(spelling)
        replaced = {element_of(self.types[n]) for n, v in self.inputs.items() if v == variable}
        for name, own in self.inputs.items():
            old = element_of(self.types[name])
            similar = re.sub(rf"{old}(?=\)+$)", element, self.types[name])
            if own == variable:
                self.types[name] = spelling
            elif together and old in replaced and similar in row.types.get(own, ()):
                self.types[name] = similar
        self.values = seed.values
        self.applies = bool(replaced)
        if variable in self.outputs.values():
            self.applies |= self.set_output_type(element) or len(row.types[variable]) == 1

    @classmethod
    def unchanged(cls, seed, row):
        return cls(seed, row, None, "tensor(float)", together=False)

    def set_output_type(self, element):
        for attribute in self.node.attribute:
            if attribute.name in TYPE_ATTRIBUTES and attribute.type == attribute.INT:
                attribute.i = code_of(element)
                return True
            if attribute.name == "value":
                value, _ = convert(onnx.numpy_helper.to_array(attribute.t), f"tensor({element})")
                attribute.t.CopyFrom(onnx.numpy_helper.from_array(value))
                return True
        return False


def variables_of(form):
    return {name for name in itertools.chain(*form) if "(" not in name}


def by_name(names, variables):
    return {name: variables[min(i, len(variables) - 1)] for i, name in enumerate(names) if name}


def run(variants, domain, opset, provider):
    """Runs all in one model, and returns the variables and types that it has seen."""
    domain = "" if domain == "ai.onnx" else domain
    versions = {"": onnx.defs.onnx_opset_version(), domain: opset, "local": 1}
    opsets = [onnx.helper.make_opsetid(*pair) for pair in versions.items()]
    model = onnx.helper.make_model(onnx.GraphProto(name="table"), opset_imports=opsets)
    feed, seen = {}, set()
    for number, variant in enumerate(variants):
        ports = list(variant.inputs), list(variant.outputs)
        function = onnx.helper.make_function("local", f"f{number}", *ports, [variant.node], opsets)
        model.functions.append(function)
        inputs, outputs = ([f"{name} {number}" for name in names] for names in ports)
        model.graph.node.add(op_type=function.name, domain="local", input=inputs, output=outputs)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        for outer, (name, variable) in zip(inputs, variant.inputs.items(), strict=True):
            feed[outer], declared = convert(variant.values[name], variant.types[name])
            model.graph.input.add(name=outer, type=declared)
            seen.add((variable, variant.types[name]))
    results = iter(session(model, provider=provider).run(None, feed))
    for variant in variants:
        for variable, value in zip(variant.outputs.values(), results, strict=False):
            # Python shows an optional as its content, and hides the type of what is empty.
            if isinstance(value, list) and not value:
                seen.add((variable, f"seq(tensor({type_attribute(variant.node)}))"))
                continue
            seen |= {(variable, spell(value)), (variable, f"optional({spell(value)})")}
    return seen


def type_attribute(node):
    code = next(each.i for each in node.attribute if each.name in TYPE_ATTRIBUTES)
    return onnx.TensorProto.DataType.Name(code).lower()


def attempt(variants, setting, errors):
    """Splits a model that is refused, since a seed need not make sense in every type."""
    try:
        return run([variant for _, variant in variants], *setting)
    except nicolo.Error as error:
        if len(variants) == 1:
            pair = variants[0][0]
            assert not re.search("the compiler died|internal error", str(error)), f"{pair}: {error}"
            errors[pair].append(str(error))
            return set()
    middle = len(variants) // 2
    return attempt(variants[:middle], setting, errors) | attempt(variants[middle:], setting, errors)


def cover(wanted, row, seeds, setting):
    """Returns the pairs of variable and type that no variant has shown, each with its errors."""
    errors, seen = collections.defaultdict(list), set()
    written = [(None, Variant.unchanged(seed, row)) for seed in seeds if seed.is_written]
    if wanted and written:
        seen = attempt(written, setting, errors)
    for seed, together in itertools.product(seeds, [True, False]):
        # The types of outputs often follow from those of inputs, so these go first.
        for variable in sorted(row.types, key=lambda name: name not in row.forms[0][0]):
            missing = [p for p in wanted - seen if p[0] == variable and len(errors[p]) < MOST_TRIES]
            variants = [(pair, Variant(seed, row, *pair, together)) for pair in sorted(missing)]
            if changed := [(pair, variant) for pair, variant in variants if variant.applies]:
                seen |= attempt(changed, setting, errors)
    return {pair: errors[pair] or errors[None] or ["no seed"] for pair in sorted(wanted - seen)}


@pytest.mark.parametrize("key", TABLE, ids="-".join)
def test_every_listed_type_runs(key):
    provider, domain, name = key
    seeds, tried, failures = seeds_of(domain, name), set(), []
    for row in TABLE[key]:
        setting = domain, row.opset, provider
        if not row.types:
            assert run([Variant.unchanged(seeds[0], row)], *setting)
        wanted = {(v, t) for v, types in row.types.items() for t in types if t not in tried}
        tried.update(*row.types.values())
        for pair, errors in cover(wanted, row, seeds, setting).items():
            failures.append(f"opset {row.opset}, {pair}: {errors[0]}")
    assert not failures, "\n".join(failures)
