"""The values of a random graph, each with what it holds in every feed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

FEEDS = 4
MAX_ORDINARY_INTEGER = 1e4
SEQUENCE, OPTIONAL = helper.make_sequence_type_proto, helper.make_optional_type_proto


class Rejected(Exception):
    """The node is not valid here, or its result is not well defined."""


def require(condition):
    if not condition:
        raise Rejected


def tensors(item):
    """Those in a tensor, a sequence or an optional."""
    return item if isinstance(item, list) else [] if item is None else [item]


def peak(array):
    """The largest size of a number, which is NaN if any is."""
    if not array.size or array.dtype == object:
        return 0
    return max(float(array.max()), -float(array.min()))


def magnitude(array):
    """The largest size of a finite number."""
    return most if (most := peak(array)) < np.inf else peak(array[np.isfinite(array)])


def map_tensors(function, item, *others):
    """Applies `function` to each tensor of a tensor, a sequence or an optional."""
    if isinstance(item, list):
        return [np.asarray(function(*group)) for group in zip(item, *others, strict=True)]
    return None if item is None else np.asarray(function(item, *others))


def convert_type(item, source, target):
    """Converts the tensors of type `source`, and keeps the others."""
    return map_tensors(lambda a: a.astype(target) if a.dtype == source else a, item)


def has_special_values(item):
    """Whether it holds NaN, an infinity or a large integer."""
    return not all(
        peak(array) < (np.inf if array.dtype.kind == "f" else MAX_ORDINARY_INTEGER)
        for array in tensors(item)
    )


@dataclass(eq=False)
class Expectation:
    """What one value holds in one feed."""

    item: object  # a tensor, a list of tensors or None; f16 is held as f32, without rounding
    bound: object = None  # like `item`: the error that each element may have, or None for 0
    is_exact: bool = True  # whether computing each node as written must give `item` itself
    may_be_folded: bool = False  # whether a constant in it may be folded into a product's weights

    @functools.cached_property
    def is_special(self):
        return has_special_values(self.item)


@dataclass(eq=False)
class Value:
    name: str
    expectations: list = field(default_factory=list)  # one for each feed
    is_half: bool = False  # whether its declared type is f16
    constant: bool = False
    node: "Node | None" = None
    declared: list | None = None  # of an input: a number or a name for each axis
    wrapper: Callable | None = None  # SEQUENCE or OPTIONAL, unless it is a tensor

    @property
    def arrays(self):
        return [expectation.item for expectation in self.expectations]

    @property
    def exact(self):
        return all(expectation.is_exact for expectation in self.expectations)

    @np.errstate(over="ignore")
    def get_declared_item(self, feed):
        """Its content in the declared type, as an input or an output holds it."""
        item = self.expectations[feed].item
        return convert_type(item, np.float32, np.float16) if self.is_half else item

    @functools.cached_property
    def example(self):
        require(found := [array for item in self.arrays for array in tensors(item)])
        return found[0]

    @property
    def dtype(self):
        return np.dtype(np.float16) if self.is_half else self.example.dtype

    @property
    def rank(self):
        return self.example.ndim

    @property
    def shape(self):
        """A tuple of its extents in all feeds, for each axis."""
        return list(zip(*(array.shape for array in self.arrays), strict=True))

    @property
    def is_filled(self):
        return all(array.size for array in self.arrays)

    def fixed(self, axis):
        require(-self.rank <= axis < self.rank and len(set(self.shape[axis])) == 1)
        return self.shape[axis][0]

    @property
    def is_special(self):
        return any(expectation.is_special for expectation in self.expectations)

    def info(self, shape=None, name=None, dtype=None):
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        type_ = helper.make_tensor_type_proto(element_type, shape)
        return helper.make_value_info(
            name or self.name, self.wrapper(type_) if self.wrapper else type_
        )

    def proto(self, feed):
        forms = {SEQUENCE: numpy_helper.from_list, OPTIONAL: numpy_helper.from_optional}
        return forms.get(self.wrapper, numpy_helper.from_array)(
            self.get_declared_item(feed), self.name
        )


@dataclass(eq=False)
class Node:
    proto: onnx.NodeProto
    operands: list  # None for one that is left out, then the values that its subgraphs capture
    outputs: list
    predict: Callable  # from the operands' expectations in one feed to those of the outputs

    @property
    def inputs(self):
        return list(dict.fromkeys(filter(None, self.operands)))


def opsets_for(opset):
    return {"": opset, "ai.onnx.ml": 5 if opset >= 23 else 3, "com.microsoft": 1}


def make_model(nodes, inputs, outputs, constants, opset):
    weights = [value.proto(0) for value in constants]
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights)
    imports = [helper.make_opsetid(*pair) for pair in opsets_for(opset).items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)
