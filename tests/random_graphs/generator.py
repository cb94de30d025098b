"""Grows a graph from a seed, by steps of given weights."""

import contextlib

from .classical import features, forest, linear_model, text
from .control import branch, loop, optional, scan, sequence
from .graph import Graph
from .idioms import adapted_product, assign_slice, grouped_norm, rebatched, selected_twice
from .irregular import index_by_data, signal, sort
from .patterns import (
    F32,
    along_axis,
    binary,
    cast,
    concat,
    fresh,
    gather,
    normalise,
    pad,
    quantize,
    reduce,
    repeat,
    reshape,
    select,
    shape_arithmetic,
    slice_,
    split,
    transpose,
    unary,
)
from .products import (
    attention,
    convolution,
    convolve_many_channels,
    einsum,
    matmul,
    recurrence,
    resample,
    round_scaled_product,
    transposed,
)
from .values import Rejected

VIEWS = {transpose: 4, reshape: 5, slice_: 3, pad: 2, concat: 2, split: 1, repeat: 1, gather: 2}
LOOPS = {unary: 3, binary: 5, select: 1, cast: 2, reduce: 4, along_axis: 1, normalise: 3}
PRODUCTS = {matmul: 4, attention: 2, convolution: 5, resample: 2, recurrence: 0.5}
PRODUCTS |= {transposed: 1, einsum: 0.5, convolve_many_channels: 1, round_scaled_product: 1}
OTHERS = {shape_arithmetic: 2, branch: 1, loop: 1, scan: 1, sequence: 1, optional: 0.4}
OTHERS |= {quantize: 0.5, index_by_data: 1.5, sort: 1, signal: 0.4}
OTHERS |= dict.fromkeys(
    [adapted_product, assign_slice, grouped_norm, rebatched, selected_twice], 0.5
)
CLASSICAL = {text: 3, forest: 2, linear_model: 1, features: 1.5}


def generate(seed):
    """A graph, and the values that are to be its outputs."""
    g = Graph(seed)
    emphasis = g.one_of(0, 0, 1, 2, 6, 6)
    steps = VIEWS | LOOPS | OTHERS | {step: emphasis * n for step, n in PRODUCTS.items()}
    classical = g.one_of(0, 0.2, 0.2, 0.2, 4)
    steps |= {step: classical * n for step, n in CLASSICAL.items()}
    size, x = g.random.randint(2, 32), None
    while len(g.nodes) < size:
        with contextlib.suppress(Rejected):
            if x is None or g.chance(0.03):
                x = fresh(g, g.float_type if emphasis or g.float_type != F32 else None)
            elif g.chance(0.15):
                x = g.one_of(x, *(value for value in g.values if not value.wrapper))
            x = g.random.choices(list(steps), list(steps.values()))[0](g, x)
    used = {value for node in g.nodes for value in node.inputs}
    shared = g.one_of(0, 0, 0.1, 0.3)
    made = [value for value in g.values if value.node]
    return g, [v for v in made if v is made[-1] or g.chance(shared if v in used else 0.9)]
