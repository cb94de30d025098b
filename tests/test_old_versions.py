"""The values that each older version of each operator computes."""

import contextlib
import itertools
from dataclasses import dataclass, replace

import onnx
import onnx.compose
import pytest
from onnx import helper

from harness import assert_same, ort, reference, session
from old_forms import FORMS, Present
from operator_seeds import seeds_of

NODES_IN_A_MODEL = 16
OLD = sorted(
    (schema.domain, schema.since_version, schema.name)
    for schema in onnx.defs.get_all_schemas_with_history()
    if schema.since_version < onnx.defs.get_schema(schema.name, schema.domain).since_version
)


@dataclass
class Example:
    model: onnx.ModelProto
    feed: dict
    expected: list


def type_of(value, is_dynamic=False):
    if isinstance(value, Present):
        return helper.make_optional_type_proto(type_of(value.value))
    if isinstance(value, list):
        return helper.make_sequence_type_proto(type_of(value[0], is_dynamic=True))
    shape = [None] * value.ndim if is_dynamic else value.shape
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def node_model(node, version, values, dynamic=()):
    inputs = [helper.make_value_info(n, type_of(v, n in dynamic)) for n, v in values.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    opsets = {"": 21, node.domain: version}
    return helper.make_model(
        helper.make_graph([node], node.op_type, inputs, outputs),
        opset_imports=list(itertools.starmap(helper.make_opsetid, opsets.items())),
        ir_version=10,
    )


def first_answered(questions):
    """The first of the (model, feed) that ONNX Runtime can run, or else that onnx.reference can."""
    for oracle, (model, feed) in itertools.product([ort, reference], questions):
        with contextlib.suppress(Exception):  # They have no common error for what they lack.
            return Example(model, feed, oracle(model)(feed))
    raise AssertionError("no oracle runs a node of this version")


def written(form, domain, version, name):
    node = onnx.parser.parse_node(f"y0 = {name} {form.attributes and f'<{form.attributes}>'} ()")
    node.domain = domain
    node.input.extend("" if x is None else f"x{n}" for n, x in enumerate(form.inputs))
    node.output.extend(f"y{n}" for n in range(1, form.outputs))
    values = {name: x for name, x in zip(node.input, form.inputs, strict=True) if name}
    # The importer's rules compute with the first input's shape.
    model = node_model(node, version, values, dynamic=["x0"])
    feed = {name: x.value if isinstance(x, Present) else x for name, x in values.items()}
    if form.same_as:
        later = replace(form, attributes=form.same_as, same_as=None)
        return Example(model, feed, written(later, domain, 7, name).expected)
    if form.function:
        return Example(model, feed, form.function(*form.inputs))
    return first_answered([(model, feed)])


def is_valid(model, version):
    node = model.graph.node[0]
    schema = onnx.defs.get_schema(node.op_type, version, node.domain)
    types = {value.name: value.type for value in model.graph.input}
    try:
        onnx.shape_inference.infer_node_outputs(schema, node, types, None, None, model.opset_import)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def borrowed(domain, version, name):
    """Of today's nodes that were valid then too, the one with the most attributes and inputs."""
    seeds = seeds_of(domain or "ai.onnx", name)
    seeds.sort(key=lambda seed: (seed.is_written, -len(seed.node.attribute) - len(seed.values)))
    questions = [(node_model(seed.node, version, seed.values), seed.values) for seed in seeds]
    return first_answered([pair for pair in questions if is_valid(pair[0], version)])


def examples_of(domain, version, name):
    forms = [f for f in FORMS if name in f.operators.split() and f.since <= version < f.before]
    if not forms:
        return [borrowed(domain, version, name)]
    return [written(form, domain, version, name) for form in forms]


def check_together(versions):
    """Compiles the examples of operators from one opset as one model."""
    examples = [example for version in versions for example in examples_of(*version)]
    whole, feed = onnx.ModelProto(), {}
    for n, example in enumerate(examples):
        whole.graph.MergeFrom(onnx.compose.add_prefix_graph(example.model.graph, f"e{n}_"))
        feed |= {f"e{n}_{name}": value for name, value in example.feed.items()}
    whole.ir_version = examples[0].model.ir_version
    whole.opset_import.extend(examples[0].model.opset_import)
    results, faults = iter(session(whole).run(None, feed)), []
    for example in examples:
        try:
            assert_same(list(itertools.islice(results, len(example.expected))), example.expected)
        except AssertionError as error:
            faults.append(f"{onnx.printer.to_text(example.model.graph.node[0])}: {error}")
    assert not faults, "\n".join(faults)


def batches():
    for (domain, version), group in itertools.groupby(OLD, lambda old: old[:2]):
        versions = list(group)
        for start in range(0, len(versions), NODES_IN_A_MODEL):
            batch = versions[start : start + NODES_IN_A_MODEL]
            yield pytest.param(batch, id=f"{domain or 'ai.onnx'}-{version}-from-{batch[0][2]}")


@pytest.mark.full
@pytest.mark.parametrize("versions", list(batches()))
def test_old_versions(versions):
    check_together(versions)
