"""Models of one node, whose inputs have dynamic shapes unless they are marked otherwise."""

import numpy as np
import pytest
from onnx import numpy_helper
from single_node import node_model

import nicolo
from harness import check, ort, session


class Fixed:
    """An input whose shape the model declares, and whose values arrive at run time."""

    def __init__(self, value, dtype=None):
        self.value = np.asarray(value, dtype)

    def __array__(self, dtype=None, copy=None):
        return self.value


class Constant(Fixed):
    """An initialiser."""


def open_model(op, runs, opset=21, **options):
    """The model and its feeds. The marks of the first run count."""
    proto, feeds = node_model(op, runs, open_shapes=True, version=opset, **options)
    marks = [given for given in runs[0] if given is not None]
    for declared, given in zip(list(proto.graph.input), marks, strict=True):
        if isinstance(given, Constant):
            proto.graph.initializer.append(numpy_helper.from_array(given.value, declared.name))
            for feed in feeds:
                del feed[declared.name]
            proto.graph.input.remove(declared)
        elif isinstance(given, Fixed):
            for dim, size in zip(
                declared.type.tensor_type.shape.dim, given.value.shape, strict=True
            ):
                dim.dim_value = size
    return proto, feeds


def check_node(op, *runs, oracle=ort, atol=1e-5, **options):
    proto, feeds = open_model(op, runs, **options)
    check(proto, *feeds, expected=oracle(proto), atol=atol)


def computed_by(function):
    """An oracle from a NumPy function of the inputs that are not constants."""
    return lambda _: lambda feed: [np.asarray(function(*feed.values()))]


def run_node(op, inputs, **options):
    proto, (feed,) = open_model(op, [inputs], **options)
    return session(proto).run(None, feed)


def assert_refused(message, op, inputs, **options):
    with pytest.raises(nicolo.Error, match=message):
        run_node(op, inputs, **options)
