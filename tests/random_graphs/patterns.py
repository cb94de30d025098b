"""Steps of views and loops, by which a graph grows: what the passes rewrite, and near misses."""

import contextlib
import math
from dataclasses import replace

import numpy as np
from onnx import helper

from .distributions import INTEGER_DISTRIBUTIONS, MOST_ELEMENTS, normal
from .values import FEEDS, Rejected, magnitude, require

F32 = np.float32
TYPES = [F32] * 8 + [np.float64, np.float16, np.int64, np.int32, np.int32, np.uint8, np.int8, bool]
END = 2**63 - 1


def fresh(g, dtype=None):
    shape = [g.extent() for _ in range(g.one_of(0, 1, 2, 2, 3, 3, 3, 4, 4, 5))]
    if shape and g.chance(0.15):
        shape[g.random.randrange(len(shape))] = g.extent(63, 64, 65, 127, 257)
    return g.input(shape, dtype or g.one_of(*TYPES))


def axis_of(g, x):
    require(x.rank > 0)
    return g.random.randrange(-x.rank, x.rank)


def axes_of(g, x):
    require(x.rank > 0)
    return sorted(g.random.sample(range(x.rank), g.random.randint(1, x.rank)))


def weights(g, *shape, depth=1, dtype=F32, distribution=None):
    """Some fit bf16 or f16, some are mostly zero, and some reach the product through other ops."""
    distribution = distribution or (g.weight_distribution if g.chance(0.9) else normal)
    array = g.sample(shape, F32, distribution=distribution)
    if distribution not in INTEGER_DISTRIBUTIONS:
        array = np.asarray(array / F32(math.sqrt(max(depth, 1))))
    half = np.clip(array, np.finfo(np.float16).min, np.finfo(np.float16).max).astype(np.float16)
    if dtype != F32:
        return g.constant(half if dtype == np.float16 else array, dtype)
    style = g.random.randrange(12)
    if style == 0:
        array = (array.view(np.uint32) & 0xFFFF0000).view(F32)
    elif style == 1:
        return g.op("Cast", g.constant(half, np.float16), to=1)
    elif style == 2:
        array = array * g.sample(shape, bool)
    elif style == 3:
        return g.op("Transpose", g.constant(array.T, F32))
    elif style == 4:
        return g.feed([array] * FEEDS)
    return g.constant(array, F32)


def partner(g, x, dtype=None):
    """A value that broadcasts with x: an old one, a constant, or an input that may be 1 wide."""
    dtype = dtype or x.dtype
    old = [value for value in g.values if not value.wrapper]
    for other in g.random.sample(old, min(len(old), g.one_of(0, 3, 20))):
        with contextlib.suppress(ValueError):
            pairs = zip(x.arrays, other.arrays, strict=True)
            sizes = [np.broadcast(a, b).size for a, b in pairs]
            if other.dtype == dtype and max(sizes) <= MOST_ELEMENTS:
                return other
    shape = x.shape[g.one_of(0, 0, g.random.randint(0, x.rank)) :]
    if g.chance(0.5):
        fixed = [own[0] if len(set(own)) == 1 and g.chance(0.6) else 1 for own in shape]
        return g.constant(g.sample(fixed, dtype), dtype)
    sometimes = [tuple(g.one_of(extent, 1) for extent in own) for own in shape]
    return g.input([g.one_of(a, a, 1, b) for a, b in zip(shape, sometimes, strict=True)], dtype)


def unary(g, x):
    if x.dtype == bool:
        return g.op("Not", x)
    if x.dtype.kind != "f":
        return g.op(g.one_of("Abs", "Neg", "Sign", "Identity"), x)
    if g.chance(0.1):
        return g.op("Clip", x, g.constant(-0.5, x.dtype), g.constant(g.one_of(1, 6), x.dtype))
    if g.chance(0.1):
        return g.op("Mul", x, g.op("Sigmoid", x))
    if g.chance(0.08):
        positive = g.op("Add", g.op("Abs", x), g.constant(0.5, x.dtype))
        if g.chance(0.2):
            return g.op("Pow", positive, g.op("Tanh", partner(g, x)))
        return g.op(g.one_of("Log", "Sqrt", "Reciprocal"), positive)
    if g.chance(0.05):
        return g.op("Pow", x, g.constant(g.one_of(1, 2, 2, 3), x.dtype))
    if g.chance(0.15):
        rare = (
            "Exp",
            "Cos",
            "Ceil",
            "Selu",
            "Celu",
            "HardSwish",
            "Mish",
            "Softsign",
            "Atan",
            "Asinh",
            "Sinh",
            "Cosh",
        )
        return g.op(g.one_of(*rare), x)
    smooth = [
        "Tanh",
        "Sigmoid",
        "Erf",
        "Sin",
        "Softplus",
        "HardSigmoid",
        "Elu",
        "LeakyRelu",
        "Gelu",
    ]
    return g.op(g.one_of(*smooth, "Relu", "Relu", "Abs", "Neg", "Floor", "Round"), x)


def binary(g, x):
    if x.dtype == bool:
        return g.op(g.one_of("And", "Or", "Xor"), x, partner(g, x))
    if g.chance(0.15):
        divisor = g.constant(g.one_of(2, 3, 7, 3 if x.dtype == np.uint8 else -5), x.dtype)
        if g.chance(0.3):
            divisor = g.op("Expand", divisor, g.constant([g.one_of(1, 2)] + [1] * x.rank))
        return g.op(g.one_of("Div", "Div" if x.dtype.kind == "f" else "Mod"), x, divisor)
    kinds = ["Add", "Add", "Mul", "Mul", "Sub", "Min", "Max"]
    kinds += [] if x.dtype.kind == "f" else ["BitwiseAnd", "BitwiseXor"]
    return g.op(g.one_of(*kinds), *g.random.sample([x, partner(g, x)], 2))


def select(g, x):
    test = partner(g, x, bool)
    if x.exact and g.chance(0.7):
        test = g.op(g.one_of("Less", "Greater", "Equal", "LessOrEqual"), x, partner(g, x))
    elif x.exact and x.dtype.kind == "f" and g.chance(0.5):
        test = g.op(g.one_of("IsNaN", "IsInf"), x)
    return g.op("Where", test, x, partner(g, x))


def fits_int32(x):
    return not x.is_special and all(magnitude(array) < 2**30 for array in x.arrays)


def cast(g, x):
    to = np.dtype(g.one_of(*TYPES))
    require(x.dtype != object)
    require((x.dtype, to) != (np.float64, np.float16))  # ONNX Runtime rounds twice
    require(x.dtype.kind != "f" or to.kind in "fb" or (to.itemsize >= 4 and fits_int32(x)))
    return g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


def quantize(g, x):
    """By a power of two, so that no rounding comes before the one to an integer."""
    require(all(magnitude(array) < 2**20 for array in x.arrays))
    scale, dtype = g.constant(2.0 ** -g.one_of(3, 5, 7), F32), g.one_of(np.uint8, np.int8)
    zero = g.constant(g.sample([], dtype), dtype)
    bytes_ = maybe(g, g.op("QuantizeLinear", x, scale, zero), transpose, slice_)
    return g.op("DequantizeLinear", bytes_, scale, zero)


def transpose(g, x):
    require(x.rank > 1)
    last, shuffled = x.rank - 1, g.random.sample(range(x.rank), x.rank)
    channels = [0, last, *range(1, last)], [0, *range(2, x.rank), 1]
    return g.op("Transpose", x, perm=g.one_of(shuffled, shuffled, *channels))


def shape_of(g, x, axes):
    return g.op("Gather", g.op("Shape", x), g.constant(axes))


def reshape(g, x):
    style, axis = g.random.randrange(6), g.random.randint(0, x.rank)
    if style == 0:
        return g.op("Unsqueeze", x, axes=[axis])
    if style == 1:
        return g.op("Flatten", x, axis=axis)
    if style == 2:
        ones = [n for n, own in enumerate(x.shape) if set(own) == {1}]
        require(ones)
        return g.op("Squeeze", x, axes=[g.one_of(*ones)])
    require(x.is_filled)
    if style == 3:
        require(x.rank > 1)
        return g.op("Reshape", x, shape_of(g, x, g.random.sample(range(x.rank), x.rank)))
    # Merge or split a run of axes, and keep those round it.
    end = min(axis + g.one_of(1, 1, 2, 3), x.rank)
    common = math.gcd(*(math.prod(array.shape[axis:end]) for array in x.arrays))
    factor = g.one_of(*(n for n in range(1, min(common, 40) + 1) if common % n == 0))
    middle = [0] * axis + g.one_of([-1], [-1, factor], [factor, -1])
    after = shape_of(g, x, list(range(end, x.rank)))
    return g.op("Reshape", x, g.op("Concat", g.constant(middle), after, axis=0))


def numbers(g, *choices, count=1):
    """A list of integers, which may be known only at run time."""
    lists = [np.array([g.one_of(*choices) for _ in range(count)], np.int64) for _ in range(FEEDS)]
    return replace(g.feed(lists), declared=[count]) if g.chance(0.2) else g.constant(lists[0])


def slice_(g, x):
    axes = axes_of(g, x)[:2]
    forward = (0, 0, 1, 2, -3, -END), (END, END, -1, 5, 16), (1, 1, 1, 2, 3)
    backward = (-1, -2, END, 4), (-END, 0, -9), (-1, -1, -2)
    ranges = g.one_of(forward, forward, forward, backward)
    starts, ends, steps = (numbers(g, *each, count=len(axes)) for each in ranges)
    return g.op("Slice", x, starts, ends, g.constant(axes), steps)


def pad(g, x):
    require(x.is_filled)
    mode = g.one_of("constant", "constant", "constant", "edge", "reflect")
    least = min(min(own) for own in x.shape) if x.rank else 0
    amounts = [0, 0, 0, 1, 2, *([-1] if mode == "constant" and least > 2 else [])]
    require(mode != "reflect" or least > 2)
    fill = g.constant(g.one_of(0, 0, 1), x.dtype)
    return g.op("Pad", x, numbers(g, *amounts, count=2 * x.rank), fill, mode=mode)


def concat(g, x):
    axis = axis_of(g, x)
    shape = x.shape
    shape[axis] = g.extent()
    makers = [lambda: x, lambda: unary(g, x), lambda: g.input(shape, x.dtype)]
    parts = [x, *(g.one_of(*makers)() for _ in range(g.one_of(1, 1, 2, 3)))]
    g.random.shuffle(parts)
    whole = g.op("Concat", *parts, axis=axis)
    # As in a dense block, whose list grows.
    return g.op("Concat", *parts, unary(g, whole), axis=axis) if g.chance(0.2) else whole


def split(g, x):
    size = x.fixed(axis := axis_of(g, x))
    first = g.one_of(size // 2, g.random.randint(0, size))
    parts = g.op("Split", x, axis=axis, split=[first, size - first], outputs=2)
    return g.op("Mul", parts[0], unary(g, parts[1])) if 2 * first == size else parts[0]


def repeat(g, x):
    require(max(array.size for array in x.arrays) < MOST_ELEMENTS / 30)
    if g.chance(0.4):
        return g.op("Tile", x, numbers(g, 1, 1, 1, 2, 3, count=x.rank))
    other = partner(g, x)
    return g.op("Expand", x, g.op("Concat", numbers(g, 1, 2, 3), g.op("Shape", other), axis=0))


def gather(g, x):
    axis = axis_of(g, x)
    require((least := min(x.shape[axis])) > 0)
    if g.chance(0.5):
        shape = g.one_of((), (1,), (5,), (17,), (2, 3))
        lists = [g.numbers.integers(-least, least, shape) for _ in range(FEEDS)]
        return g.op("Gather", x, g.one_of(g.feed(lists), g.constant(lists[0])), axis=axis)
    # A permutation along the axis, so that no two updates meet.
    order = g.feed([np.argsort(g.numbers.random(a.shape), axis) for a in x.arrays])
    if g.chance(0.5):
        return g.op("GatherElements", x, order, axis=axis)
    return g.op("ScatterElements", x, order, unary(g, x), axis=axis)


def reduce(g, x):
    kind = g.one_of("ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1")
    if x.dtype.kind == "f" and g.chance(0.2):
        kind = g.one_of("ReduceL2", "ReduceSumSquare", "ReduceLogSumExp")
    require(kind == "ReduceSum" or x.is_filled)
    require(kind != "ReduceMean" or x.dtype.kind == "f" or not x.is_special)
    require(x.dtype.itemsize > 1 or kind in ("ReduceMax", "ReduceMin"))
    keeps = g.chance(0.6)
    total = g.op(kind, x, axes=g.one_of([axis_of(g, x)], axes_of(g, x)), keepdims=int(keeps))
    return g.op(g.one_of("Sub", "Mul"), x, total) if keeps and g.chance(0.5) else total


def along_axis(g, x):
    axis, style = axis_of(g, x), g.random.randrange(3)
    if style == 0:
        ways = {"exclusive": g.one_of(0, 1), "reverse": g.one_of(0, 1)}
        return g.op("CumSum", x, g.constant(axis), **ways)
    if style == 1:
        return g.op("Trilu", x, g.constant(g.one_of(-1, 0, 2)), upper=g.one_of(0, 1))
    require(min(x.shape[axis]) > 0)
    last = {"select_last_index": 1} if g.chance(0.3) else {}
    return g.op(g.one_of("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.one_of(0, 1), **last)


def normalise(g, x):
    require(x.rank > 0 and x.dtype.kind == "f" and x.is_filled)
    style = g.random.randrange(5)
    if style < 2:
        return g.op(g.one_of("Softmax", "LogSoftmax"), x, axis=g.one_of(-1, axis_of(g, x)))
    if style == 2:
        scale, bias = (weights(g, x.fixed(-1), dtype=x.dtype) for _ in range(2))
        if g.opset >= 23 and g.chance(0.5):
            return g.op("RMSNormalization", x, scale, epsilon=0.1)
        return g.op("LayerNormalization", x, scale, bias, epsilon=0.1)
    if style == 3:
        channels = x.fixed(1)
        scale, bias = (weights(g, channels, dtype=x.dtype) for _ in range(2))
        if g.opset < 21 or g.chance(0.5):
            return g.op("InstanceNormalization", x, scale, bias, epsilon=0.1)
        groups = math.gcd(channels, g.one_of(2, 4))
        return g.op("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=0.1)
    axes = g.one_of([-1], axes_of(g, x))
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=axes))
    variance = g.op("ReduceMean", g.op("Mul", centred, centred), axes=axes)
    return g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, g.constant(0.1, x.dtype))))


def shape_arithmetic(g, x):
    """Integers that the compiler follows symbolically, as values and as extents."""
    known = [g.op("Gather", g.op("Shape", x), g.constant(axis_of(g, x))) for _ in range(2)]
    known.append(g.feed([np.int64(g.random.randint(-9, 9)) for _ in range(FEEDS)]))
    for _ in range(g.random.randint(1, 6)):
        kind = g.one_of("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max")
        other = g.one_of(g.one_of(*known), g.constant(g.one_of(-3, 1, 2, 2, 3, 4, 8)))
        require(kind not in ("Div", "Mod") or all(other.arrays))
        known.append(g.op(kind, g.one_of(known[-1], *known), other))
    require(max(abs(int(n)) for n in known[-1].arrays) < 500)
    if g.chance(0.5):
        return g.op("Range", g.one_of(*known[:3]), known[-1], g.constant(g.one_of(1, 1, 3, -2)))
    bounds = [g.op("Unsqueeze", each, axes=[0]) for each in (known[-1], g.one_of(*known))]
    return g.op("Slice", x, *g.random.sample(bounds, 2), g.constant([axis_of(g, x)]))


def maybe(g, x, *steps, probability=0.3):
    for step in steps:
        with contextlib.suppress(Rejected):
            x = step(g, x) if g.chance(probability) else x
    return x
