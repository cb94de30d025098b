"""Distributions of float data and weights. Each takes a graph, as its random state, and a shape."""

import math

import numpy as np

MOST_ELEMENTS = 400_000
NORMALS = np.random.default_rng(0).standard_normal(2 * MOST_ELEMENTS)


def normal(g, shape):
    start = g.random.randrange(MOST_ELEMENTS)
    return NORMALS[start : start + math.prod(shape)].reshape(shape)


def choose_broadcast_shape(g, shape):
    """`shape` with some extents of 1, so that whole pixels, rows or channels are alike."""
    if len(shape) > 2 and g.chance(0.5):
        return (shape[0], 1, *shape[2:])
    return tuple(extent if g.chance(0.7) else 1 for extent in shape)


def mask(g, shape):
    ones = g.numbers.random(choose_broadcast_shape(g, shape)) < g.one_of(0.02, 0.1, 0.5)
    return np.broadcast_to(ones, shape).astype(float)


def sparse(g, shape):
    return normal(g, shape) * mask(g, shape)


def positive(g, shape):
    return abs(normal(g, shape))


def sparse_positive(g, shape):
    return abs(sparse(g, shape))


def negative(g, shape):
    return -positive(g, shape)


def small_integers(g, shape):
    return np.rint(normal(g, shape) * g.one_of(1, 2, 20))


def ones(_, shape):
    return np.ones(shape)


def wide_range(g, shape):
    return normal(g, shape) * 10 ** g.numbers.uniform(-5, 5, choose_broadcast_shape(g, shape))


def with_outlier(g, shape):
    """One element is a fill value."""
    array = np.array(normal(g, shape))
    if array.size:
        array.flat[g.random.randrange(array.size)] = g.one_of(-9999, 1e6, -1e9)
    return array


def with_large_mean(g, shape):
    return 1013.3 + normal(g, shape) * g.one_of(0, 0.01, 1)


def approach_half_limits(g, shape):
    """Values whose squares, sums or products leave the range of f16."""
    return normal(g, shape) * g.one_of(3e-5, 300, 300, 3e4)


INTEGER_DISTRIBUTIONS = {mask, ones, small_integers}
# A graph takes one pair: for its data, and for its weights.
PROFILES = [
    *[(normal, normal)] * 6,
    *[(small_integers, small_integers)] * 2,
    (mask, ones),
    (mask, small_integers),
    (sparse, normal),
    (sparse, sparse),
    (normal, sparse),
    (sparse_positive, positive),
    (positive, negative),
    (wide_range, normal),
    (wide_range, wide_range),
    (normal, wide_range),
    (with_outlier, normal),
    (with_large_mean, normal),
]
