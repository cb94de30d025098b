"""Steps that exporters write in several nodes, which the compiler sees through, and near misses."""

import math

import numpy as np

from .patterns import F32, maybe, partner, shape_of, unary, weights
from .values import require


def positions(g, x, axis, start=0):
    end = g.op("Gather", g.op("Shape", x), g.constant(axis))
    return g.op("Range", g.constant(start), end, g.constant(1))


def biased(g, scores):
    """By the distance between row and column, by their sum, or with a mask in two parts."""
    rows, columns = g.op("Unsqueeze", positions(g, scores, -2), axes=[1]), positions(g, scores, -1)
    place = g.op(g.one_of("Sub", "Sub", "Sub", "Add"), *g.random.sample([rows, columns], 2))
    if g.chance(0.3):
        mask = g.op("Cast", g.op("Less", place, g.constant(1)), to=1)
        axis, cut = g.constant([g.one_of(0, 1)]), g.constant([g.one_of(1, 3, -2)])
        head = g.op("Slice", mask, g.constant([0]), cut, axis)
        tail = g.op("Slice", g.op("Neg", mask), cut, g.constant([2**62]), axis)
        return g.op("Add", scores, g.op("Concat", head, tail, axis=axis.arrays[0][0]))
    if g.chance(0.3):
        return g.op("Add", scores, g.op("Sin", g.op("Cast", place, to=1)))
    bucket = g.op("Min", g.op("Max", place, g.constant(-6)), g.constant(5))
    found = g.op("Gather", weights(g, 12, scores.fixed(1)), bucket)
    return g.op("Add", scores, g.op("Transpose", found, perm=[2, 0, 1]))


def grouped_norm(g, _):
    channels = g.one_of(4, 6, 24, 32)
    x = g.input([g.extent(1, 2), channels, g.extent(), g.extent(2, 4, 12)])
    require(x.is_filled)
    groups = g.one_of(math.gcd(channels, g.one_of(1, 2, 8)), channels, 2 * channels)
    grouped = g.op("Reshape", maybe(g, x, unary), g.constant([0, groups, -1]))
    affine = weights(g, groups), weights(g, groups)
    normal = g.op("InstanceNormalization", grouped, *affine, epsilon=0.1)
    return g.op("Reshape", normal, g.op("Shape", x))


def assign_slice(g, x):
    """x[start:] = y, or the same backwards."""
    require(x.rank > 0 and x.is_filled)
    rows = positions(g, x, 0, g.one_of(0, 1, 2))
    if g.chance(0.2):
        rows = g.op("Sub", g.constant(-1), rows)
    indices = g.op("Unsqueeze", rows, axes=[1])
    require(indices.is_filled)
    return g.op("ScatterND", x, indices, g.input([rows.shape[0], *x.shape[1:]], x.dtype))


def adapted_product(g, x):
    require(x.dtype == F32)
    depth, rank, columns = x.fixed(-1), g.one_of(1, 4, 20), g.one_of(3, 16, 50)
    change = g.op("MatMul", weights(g, depth, rank, depth=depth), weights(g, rank, columns))
    return g.op("MatMul", x, g.op("Add", change, weights(g, depth, columns, depth=depth)))


def selected_twice(g, x):
    require(x.rank > 0)  # ONNX Runtime takes a scalar for a vector, against the specification
    bound = partner(g, x)
    first, second = (g.op("NonZero", g.op("Greater", x, bound)) for _ in range(2))
    return g.op("Add", first, second)


def rebatched(g, x):
    """Reshaped to the batch that it had before a mask was broadcast over it."""
    require(x.rank > 1 and x.is_filled and x.dtype != np.bool_)
    shape = g.op("Concat", shape_of(g, x, [0]), g.constant([-1]), axis=0)
    merged = g.op("Reshape", g.op("Mul", x, partner(g, x)), shape)
    return g.op("Add", merged, g.op("Flatten", x, axis=1))
