"""The node tests of ONNX's backend suite, with the dimensions of their data inputs made dynamic."""

import copy
import functools

import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import nicolo.backend
from backend_suite import cpu_tests

# Ranks are static, so an axis that has one entry for each axis of a tensor keeps its length. These
# are the schemas' names for the inputs whose last axis is such a list.
LISTS = {
    *("axes", "block_shape", "ends", "image_shape", "output_shape", "pads", "repeats", "roi"),
    *("scales", "shape", "size", "sizes", "starts", "steps"),
    *("ConstantOfShape.input", "GatherND.indices", "ScatterND.indices"),
}


@functools.cache
def node_models():
    return {case.name: case.model for case in load_model_tests(kind="node")}


def lists_in(graph):
    for node in graph.node:
        formals = onnx.defs.get_schema(node.op_type, node.domain).inputs
        for name, formal in zip(node.input, formals, strict=False):
            if LISTS & {formal.name, f"{node.op_type}.{formal.name}"}:
                yield name


def dimensions(declared):
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return dimensions(getattr(declared, kind).elem_type)
    return list(declared.tensor_type.shape.dim)


def made_dynamic(model):
    """No two dimensions are known to be equal, and nothing else declares a size."""
    # A function's expansion has the inputs of the node that it stands for.
    original = node_models().get(model.graph.name.partition("_expanded")[0], model)
    lists = set(lists_in(original.graph))
    model = copy.deepcopy(model)
    for value in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        for dimension in dimensions(value.type)[: -1 if value.name in lists else None]:
            dimension.Clear()
    return model


class DynamicBackend(nicolo.backend.Backend):
    @classmethod
    def prepare(cls, model, *arguments, **options):
        return super().prepare(made_dynamic(model), *arguments, **options)


@pytest.mark.full
@pytest.mark.parametrize("test", cpu_tests(DynamicBackend)["OnnxBackendNodeModelTest"])
def test_dynamic(test):
    test(None)


def test_only_lists_keep_their_length():
    engine = DynamicBackend.prepare(node_models()["test_reshape_one_dim"]).session
    assert [value.shape for value in engine.get_inputs()] == [[None, None, None], [1]]
