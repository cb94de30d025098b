"""Steps whose work or shape depends on the data: indexing, sorting and transforms."""

import numpy as np

from .patterns import F32, axis_of, partner
from .values import FEEDS, require


def index_by_data(g, x):
    require(x.rank > 0)
    style, axis = g.random.randrange(6), axis_of(g, x)
    if style == 0:
        return g.op("NonZero", g.op("Greater", x, partner(g, x)) if g.chance(0.6) else x)
    if style == 1:
        return g.op("Compress", x, g.input([x.shape[axis]], bool), axis=axis)
    require(x.is_filled)
    if style == 2:
        require(x.rank > 1)
        lengths = g.feed([g.numbers.integers(1, a.shape[1] + 1, len(a)) for a in x.arrays])
        return g.op("ReverseSequence", x, lengths, batch_axis=0, time_axis=1)
    if style == 3:
        depth = g.one_of(1, 3, 17)
        require(x.dtype.kind == "i" and x.dtype.itemsize > 1)
        return g.op("OneHot", x, g.constant(depth), g.constant([0, 1], F32), axis=axis)
    # Distinct places, so that no two updates meet.
    width, count = g.random.randint(1, x.rank), g.one_of(1, 2, 9, 40)
    shapes = [array.shape[:width] for array in x.arrays]
    picks = [g.numbers.permutation(np.prod(shape))[:count] for shape in shapes]
    places = g.feed([np.stack(np.unravel_index(picks[n], shapes[n]), -1) for n in range(FEEDS)])
    places.declared[-1] = width
    found = g.op("GatherND", x, places)
    return found if style == 4 else g.op("ScatterND", x, places, g.input(found.shape, x.dtype))


def sort(g, x):
    axis = axis_of(g, x)
    require(x.is_filled)
    if g.chance(0.3):
        require(x.exact and max(array.size for array in x.arrays) < 5000)
        along = {"axis": axis} if g.chance(0.3) else {}
        return g.one_of(*g.op("Unique", x, sorted=g.one_of(0, 1), outputs=4, **along))
    count = g.constant([min(*x.shape[axis], g.one_of(1, 3, 3, 10, 100))])
    return g.op("TopK", x, count, axis=axis, largest=g.one_of(0, 1, 1), outputs=2)[0]


def signal(g, _):
    require(g.opset >= 17)
    parts, length = g.one_of(1, 2), g.extent(1, 2, 5, 8, 12, 17, 30, 64)
    x = g.input([g.extent(1, 2, 3), length, parts])
    require(x.is_filled)
    if parts == 1 and g.chance(0.5):
        return g.op("DFT", x, onesided=1)
    return g.op("DFT", x, inverse=g.one_of(0, 1))
