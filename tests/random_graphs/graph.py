"""A graph that grows a node at a time. The oracle evaluates each node alone, on every feed.

That gives the shapes that the next node must fit, the expected values and their error bounds.
"""

import math
import random

import numpy as np
import onnx
from onnx import helper

from .distributions import (
    INTEGER_DISTRIBUTIONS,
    MOST_ELEMENTS,
    PROFILES,
    approach_half_limits,
    normal,
)
from .oracle import Oracle, infer_half_outputs
from .values import FEEDS, Expectation, Node, Value, convert_type, require, tensors

WORDS = np.array(
    ["", "a", "b", "A", "a b", " a  b ", "ab,c", "12", "-7", "é", "日本 語", "ß", "xy" * 20], object
)


class Graph:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.random.choice([11, 13, 17, 18, 21, 21, 23])
        self.dynamic = self.random.choice([0, 0.3, 0.6, 1])
        self.has_empties, self.has_extremes = self.chance(0.25), self.chance(0.3)
        self.data_distribution, self.weight_distribution = self.one_of(*PROFILES)
        self.float_type = np.float16 if self.chance(0.12) else np.float32
        self.values, self.nodes, self.names = [], [], 0

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def value(self, prefix, items, **fields):
        self.names += 1
        is_half = any(array.dtype == np.float16 for item in items for array in tensors(item))
        expectations = [Expectation(convert_type(item, np.float16, np.float32)) for item in items]
        return Value(f"{prefix}{self.names}", expectations, is_half, **fields)

    def make_placeholder(self, like, wrapper=None):
        """A value of a subgraph, with the type and shapes of `like` and unknown elements."""
        placeholder = self.value("c", [], wrapper=wrapper)
        placeholder.expectations = [Expectation(item, is_exact=False) for item in like.arrays]
        placeholder.is_half = like.is_half
        return placeholder

    def extent(self, *sizes):
        """An extent for each feed. Only the last feed has empty tensors."""
        sizes = sizes or (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 33)
        if not self.chance(self.dynamic):
            return (self.one_of(*sizes),) * FEEDS
        extents = [self.one_of(*sizes) for _ in range(FEEDS)]
        return (*extents[:-1], 0 if self.has_empties and self.chance(0.4) else extents[-1])

    def sample(self, shape, dtype, extreme=False, distribution=None):
        """Floats come from `distribution`, or else mostly from the graph's own."""
        require(math.prod(shape) <= MOST_ELEMENTS)
        if (dtype := np.dtype(dtype)).kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind == "O":
            return np.asarray(self.numbers.choice(WORDS, tuple(shape)), object)
        if dtype.kind == "f":
            if distribution is None:
                distribution = self.data_distribution if self.chance(0.9) else normal
                if dtype == np.float16 and self.chance(0.4):
                    distribution = approach_half_limits
            limit = np.finfo(dtype).max
            array = np.array(np.clip(distribution(self, tuple(shape)), -limit, limit), dtype)
            special = [np.nan, np.inf, -np.inf, 0, -0.0]
            special += [1e-40] * (distribution not in INTEGER_DISTRIBUTIONS)
        else:
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            bounds = (least, most + 1) if dtype.itemsize == 1 else (max(least, -9), 10)
            array = np.asarray(self.numbers.integers(*bounds, shape), dtype)
            special = [least, most, least + 1, most - 1, 0]
        for _ in range(3 if extreme and array.size else 0):
            array.flat[self.random.randrange(array.size)] = self.one_of(*special)
        return array

    def feed(self, arrays):
        made = self.value("x", [np.asarray(array) for array in arrays])
        made.declared = [
            f"{made.name}_{axis}" if len(set(own)) > 1 or self.chance(self.dynamic / 4) else own[0]
            for axis, own in enumerate(made.shape)
        ]
        return made

    def input(self, shape, dtype=np.float32, distribution=None):
        extents = [(own,) * FEEDS if isinstance(own, int) else own for own in shape]
        arrays = [
            self.sample(
                [own[feed] for own in extents], dtype, self.has_extremes and feed == 1, distribution
            )
            for feed in range(FEEDS)
        ]
        self.values.append(self.feed(arrays))
        return self.values[-1]

    def constant(self, array, dtype=np.int64):
        if np.dtype(dtype).kind == "O":
            array = np.asarray(array).astype(str)
        return self.value("w", [np.asarray(array, dtype)] * FEEDS, constant=True)

    def op(self, kind, *operands, outputs=1, captures=(), wrapper=None, predict=None, **attributes):
        """Adds a node. A list among the attributes becomes an input if this opset wants that.

        `predict` replaces the oracle, for a node whose subgraph is evaluated node by node.
        """
        domain, _, kind = kind.rpartition("::")
        operands = list(operands)
        if not domain:
            require(onnx.defs.has(kind, self.opset))
            known = onnx.defs.get_schema(kind, self.opset).attributes
            for name in [name for name in attributes if name not in known]:
                require(name in ("axes", "split"))
                operands.append(self.constant(attributes.pop(name)))
        made = [self.value("v", [], wrapper=wrapper) for _ in range(outputs)]
        names = [[value.name if value else "" for value in each] for each in (operands, made)]
        proto = helper.make_node(kind, *names, domain=domain, **attributes)
        operands += dict.fromkeys(captures)
        node = Node(proto, operands, made, predict or Oracle(proto, operands, self.opset).predict)
        halves = infer_half_outputs(proto, operands, self.opset)
        for feed in range(FEEDS):
            results = node.predict([value and value.expectations[feed] for value in operands])
            for value, expectation in zip(made, results, strict=True):
                value.expectations.append(expectation)
        for value, is_half in zip(made, halves, strict=True):
            value.node, value.is_half = node, is_half
            require(value.rank <= 6)
            for array in (array for item in value.arrays for array in tensors(item)):
                require(array.ndim == value.rank and array.size <= MOST_ELEMENTS)
        self.nodes.append(node)
        self.values += made
        return made[0] if outputs == 1 else made
