"""Steps that reach the tuned kernels: products, attention, recurrences, convolutions and pools."""

import math

import numpy as np

from .distributions import normal, small_integers
from .idioms import biased
from .patterns import F32, binary, maybe, reshape, select, slice_, transpose, unary, weights
from .values import require


def choose_float_type(g):
    return g.one_of(*[g.float_type] * 10, np.float16, np.float64)


def scale_or_shift(g, x, axis=-1):
    shape = g.one_of([x.fixed(axis)] + [1] * (x.rank - 1 - axis % x.rank), [])
    operands = [x, weights(g, *shape, dtype=x.dtype)]
    return g.op(g.one_of("Add", "Add", "Mul"), *g.random.sample(operands, 2))


def dequantized(g, x, axis=None):
    extent = [] if axis is None else [x.fixed(axis)]
    scale = g.constant(g.numbers.uniform(0.002, 0.004, extent), F32)
    zero = g.constant(g.sample(extent, x.dtype) * g.one_of(0, 1), x.dtype)
    return g.op("DequantizeLinear", x, scale, zero, **({} if axis is None else {"axis": axis}))


def few_bits(g, x, columns):
    depth, block, bits = x.fixed(-1), g.one_of(16, 32, 128), g.one_of(4, 4, 8)
    require(depth > 0 and x.is_filled)
    blocks = -(-depth // block)
    packed = g.constant(g.sample([columns, blocks, block * bits // 8], np.uint8), np.uint8)
    scales = g.numbers.uniform(1, 2, columns * blocks) / math.sqrt(depth) / 2**bits
    zeros = g.constant(g.sample([columns * -(-blocks * bits // 8)], np.uint8), np.uint8)
    operands = x, packed, g.constant(scales, F32), g.one_of(zeros, None)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.op("com.microsoft::MatMulNBits", *operands, **sizes)


def einsum(g, x):
    require(x.dtype.kind == "f" and 1 <= x.rank <= 4 and x.is_filled)
    left = "abcd"[: x.rank]
    extents = dict(zip(left, x.shape, strict=True)) | {"z": g.extent()}
    right = g.random.sample([*g.random.sample(left, g.random.randint(1, x.rank)), "z"], k=2)
    kept = [letter for letter in sorted({*left, *right}) if g.chance(0.7)]
    g.random.shuffle(kept)
    other = g.input([extents[letter] for letter in right], x.dtype)
    require(other.is_filled)
    return g.op("Einsum", x, other, equation=f"{left},{''.join(right)}->{''.join(kept)}")


def matmul(g, x):
    is_large = g.chance(0.3)
    if is_large:
        x = g.input([g.extent(8, 13, 53, 110), g.one_of(256, 301, 512, 770)])
    elif g.chance(0.5):
        rows = [g.extent(1, 2, 3) for _ in range(g.one_of(0, 0, 1))]
        rows.append(g.extent(1, 5, 6, 7, 9, 25, 53, 150))
        depth = g.one_of(1, 3, 16, 50, 128, 256, 301, 770, 2100)
        x = g.input([*rows, depth], g.one_of(*[choose_float_type(g)] * 6, np.uint8, np.int8))
    columns = g.one_of(128, 200, 256, *([] if is_large else [1, 2, 10, 16, 17, 48, 64, 100]))
    if x.dtype.itemsize == 1 and x.dtype != bool:
        right = g.constant(g.sample([x.fixed(-1), columns], x.dtype), x.dtype)
        if g.chance(0.4):
            zero = g.constant(g.sample([], x.dtype), x.dtype)
            return maybe(g, g.op("MatMulInteger", x, right, g.one_of(zero, None), zero), binary)
        y = g.op("MatMul", dequantized(g, x), dequantized(g, right, g.one_of(None, 1)))
    elif x.dtype == F32 and g.chance(0.1):
        y = few_bits(g, x, columns)
    elif x.dtype.kind != "f" or g.chance(0.25):
        require(x.rank > 0 and x.is_filled)
        batch = [g.one_of(own, own, 1) for own in x.shape[g.one_of(0, 0, 1) : -2]]
        y = g.op("MatMul", x, g.input([*batch, x.shape[-1], g.extent()], x.dtype))
    elif x.rank == 2 and g.chance(0.3):
        right = weights(g, columns, x.fixed(1), depth=x.fixed(1), dtype=x.dtype)
        bias = weights(g, columns, dtype=x.dtype)
        y = g.op(
            "Gemm", x, right, bias, transB=1, alpha=g.one_of(1.0, 0.5), beta=g.one_of(1.0, 2.0)
        )
    else:
        right = weights(g, x.fixed(-1), columns, depth=x.fixed(-1), dtype=x.dtype)
        y = g.op("MatMul", x, right)
        if g.chance(0.15):
            y = g.op("Add", y, g.op("MatMul", unary(g, x), right))
    return maybe(g, y, scale_or_shift, scale_or_shift, unary, binary, reshape, transpose)


def attention(g, _):
    batch, heads, depth = g.extent(1, 2), g.one_of(1, 2, 3), g.one_of(3, 8, 16, 40, 64)
    rows, length = g.extent(1, 2, 7, 24, 25, 50), g.extent(1, 5, 16, 33, 70)
    past, dtype = g.one_of(None, None, g.extent(1, 3, 30)), g.float_type

    def operand(count, order):
        if past and count is length:
            parts = [g.input([batch, heads, each, depth], dtype) for each in (past, count)]
            cache = g.op("Concat", *parts, axis=2)
            return g.op("Transpose", cache, perm=[0, 1, 3, 2]) if order[2] == 3 else cache
        if g.chance(0.5):
            return g.op("Transpose", g.input([batch, count, heads, depth], dtype), perm=order)
        return g.input([[batch, count, heads, depth][axis] for axis in order], dtype)

    if g.opset >= 23 and g.chance(0.5):
        shared = g.one_of(1, 2)
        q, k, v = (
            g.input([batch, h, n, depth])
            for h, n in [(heads * shared, rows), *[(heads, length)] * 2]
        )
        require(q.is_filled and k.is_filled)
        mask = g.input([rows, length]) if g.chance(0.3) else None
        return maybe(g, g.op("Attention", q, k, v, mask, is_causal=g.one_of(0, 1)), transpose)
    scores = g.op("MatMul", operand(rows, [0, 2, 1, 3]), operand(length, [0, 2, 3, 1]))
    scores = g.op("Div", scores, g.constant(math.sqrt(depth), dtype))
    scores = maybe(g, scores, biased, binary, select, unary, probability=0.25)
    weighted = maybe(
        g,
        g.op("Softmax", scores, axis=g.one_of(-1, -1, -1, -2)),
        binary,
        slice_,
        transpose,
        probability=0.08,
    )
    return maybe(g, g.op("MatMul", weighted, operand(length, [0, 2, 1, 3])), transpose, reshape)


def recurrence(g, _):
    kind, gates = g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, ways = g.one_of(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    size, depth = g.one_of(1, 5, 16, 40), g.one_of(1, 7, 32)
    x = g.input([g.extent(1, 2, 9), g.extent(1, 2, 7), depth], distribution=normal)
    require(x.is_filled)
    # With other distributions each step amplifies the error, and no useful bound remains.
    matrices = [
        weights(g, ways, gates * size, n, depth=n, distribution=normal) for n in (depth, size)
    ]
    bias = weights(g, ways, 2 * gates * size, distribution=normal)
    results = g.op(kind, x, *matrices, bias, hidden_size=size, direction=direction, outputs=2)
    return g.one_of(*results)


def image(g, x):
    if x.dtype.kind == "f" and 3 <= x.rank <= 5 and len(set(x.shape[1])) == 1 and g.chance(0.7):
        return x
    rank = g.one_of(1, 2, 2, 2, 2, 3)
    sizes = [(1, 3, 7, 31, 64, 130), (1, 2, 5, 7, 8, 14, 19, 35), (1, 2, 4, 5)][rank - 1]
    space = [tuple(max(n, 1) for n in g.extent(*sizes)) for _ in range(rank)]
    channels = g.one_of(1, 3, 4, 8, 16, 24, 32, 35, 64)
    return g.input([g.extent(1, 1, 2), channels, *space], choose_float_type(g))


def window(g, x, sizes):
    """Attributes for which every window holds at least one element of x."""
    rank, first = x.rank - 2, g.one_of(*sizes)
    size = [first if g.chance(0.85 if rank < 3 else 0.5) else g.one_of(*sizes) for _ in range(rank)]
    pads = [g.one_of(n // 2, n // 2, n // 2, g.random.randrange(n)) for n in size * 2]
    require(all(min(x.shape[2 + n]) + sum(pads[n::rank]) >= size[n] for n in range(rank)))
    require(all(min(own) > 0 for own in x.shape[1:]))
    stride = g.one_of(1, 1, 1, 2, 2, 3)
    strides = [stride if g.chance(0.9) else g.one_of(1, 2) for _ in range(rank)]
    return {"kernel_shape": size, "pads": pads, "strides": strides}


def convolve_bytes(g, x, shape, **attributes):
    filter_ = g.constant(g.sample(shape, np.uint8), np.uint8)
    if g.chance(0.4):
        zeros = (g.constant(g.sample([], np.uint8), np.uint8) for _ in range(2))
        return g.op("ConvInteger", x, filter_, *zeros, **attributes)
    y = g.op("Conv", dequantized(g, x), dequantized(g, filter_, g.one_of(None, 0)), **attributes)
    return maybe(g, y, unary, binary)


def convolve(g, x, outputs, sizes, groups=1, is_plain=False):
    attributes = window(g, x, sizes)
    if g.chance(0.1):
        attributes["dilations"] = [2] * (x.rank - 2)
        attributes["pads"] = [n - 1 for n in attributes["kernel_shape"] * 2]
    shape = [outputs, x.fixed(1) // groups, *attributes["kernel_shape"]]
    if x.dtype == F32 and not is_plain and g.chance(0.12):
        return convolve_bytes(g, g.input(x.shape, np.uint8), shape, group=groups, **attributes)
    filter_ = weights(g, *shape, depth=math.prod(shape[1:]), dtype=x.dtype)
    bias = weights(g, outputs, dtype=x.dtype) if g.chance(0.6) else None
    y = g.op("Conv", x, filter_, bias, group=groups, **attributes)
    if is_plain:
        return maybe(g, y, unary)
    if g.chance(0.25):
        variance = g.constant(g.numbers.uniform(0.5, 2, outputs), F32)
        y = g.op("BatchNormalization", y, *(weights(g, outputs) for _ in range(3)), variance)
    return maybe(g, y, lambda g, y: scale_or_shift(g, y, 1), unary, binary)


def convolution(g, x):
    x = image(g, x)
    if g.chance(0.2):
        amounts = [n for _ in "ab" for n in [0, 0, *g.numbers.integers(0, 3, x.rank - 2)]]
        x = g.op("Pad", x, g.constant(amounts), g.constant(g.one_of(0, 0, 0, 1), x.dtype))
    style, outputs = g.one_of(0, 0, 1, 2, 2, 2), g.one_of(1, 3, 8, 16, 20, 32, 48, 70)
    if style == 0:
        x = convolve(g, x, outputs, [1], is_plain=g.chance(0.7))
    if style <= 1:
        channels = x.fixed(1)
        return convolve(g, x, channels * g.one_of(1, 1, 1, 2), [2, 3, 3, 5, 9], channels)
    groups = math.gcd(x.fixed(1), outputs, g.one_of(1, 1, 1, 1, 2, 4, 8))
    return convolve(g, x, outputs, [1, 2, 3, 3, 3, 3, 5, 7], max(groups, 1))


def convolve_many_channels(g, _):
    """A layer that is large enough for Winograd's algorithm, and perhaps the root of its result."""
    space = [tuple(max(n, 1) for n in g.extent(8, 14, 19, 28)) for _ in range(g.one_of(1, 2, 2, 2))]
    x = g.input([1, g.one_of(16, 32, 48), *space], g.float_type)
    y = convolve(g, x, g.one_of(16, 32, 40), [3, 3, 3, 5], is_plain=True)
    return maybe(g, y, lambda g, y: g.op("Sqrt", y))


def round_scaled_product(g, _):
    """An exact product, constants that could be folded into it, and an op that would notice."""
    depth, columns = g.one_of(3, 16, 50), g.one_of(2, 16, 20)
    if g.chance(0.5):
        x = g.input([g.extent(5, 9, 25), depth], distribution=small_integers)
        y = g.op("MatMul", x, weights(g, depth, columns, distribution=small_integers))
    else:
        x = g.input([1, depth, g.extent(4, 9), g.extent(5, 8)], distribution=small_integers)
        size = g.one_of(1, 3)
        require(x.is_filled)
        y = g.op("Conv", x, weights(g, columns, depth, size, size, distribution=small_integers))
    steps = g.one_of(
        [("Div", g.one_of(3, 41, 47))],
        [("Mul", g.one_of(0.1, 1 / 6))],
        [("Add", 0.7), ("Mul", 10)],
        [("Add", 0.3), ("Add", -0.3)],
        [("Mul", 0.5), ("Add", 1.5 * 2**23), ("Add", -1.5 * 2**23)],
    )
    for kind, number in steps:
        shape = g.one_of(*[[columns] + [1] * (y.rank - 2)] * 3, [])
        y = g.op(kind, y, g.constant(np.full(shape, number), F32))
    y, style = maybe(g, y, transpose, reshape, probability=0.2), g.random.randrange(4)
    if style == 0:
        return g.op("Cast", y, to=g.one_of(6, 7))
    if style == 1:
        require(y.is_filled)
        threshold = g.constant(y.arrays[0].flat[0], F32)
        return g.op(g.one_of("Equal", "Greater", "Less"), y, threshold)
    return g.op(g.one_of("Floor", "Floor", "Ceil", "Ceil", "Round"), y)


def resample(g, x):
    x, style = image(g, x), g.one_of(0, 0, 1, 1, 2, 3, 3, 4)
    require(x.is_filled)
    if style == 0:
        return g.op("MaxPool", x, **window(g, x, [2, 3]))
    if style == 1:
        return g.op("AveragePool", x, count_include_pad=g.one_of(0, 1), **window(g, x, [2, 3]))
    if style == 2:
        pooled = g.op(g.one_of("GlobalAveragePool", "GlobalAveragePool", "GlobalMaxPool"), x)
        return g.op("Mul", x, unary(g, pooled))
    if style == 3:
        scales = g.constant([1, 1] + [g.one_of(2, 2, 4, 0.5)] * (x.rank - 2), F32)
        require(min(min(own) for own in x.shape[2:]) > 1 or scales.arrays[0][-1] > 1)
        mode, origin = g.one_of("nearest", "linear"), g.one_of("half_pixel", "asymmetric")
        return g.op("Resize", x, None, scales, mode=mode, coordinate_transformation_mode=origin)
    return g.op(g.one_of("DepthToSpace", "SpaceToDepth"), x, blocksize=2)


def transposed(g, x):
    x = image(g, x)
    require(x.is_filled)
    attributes, groups = window(g, x, [1, 2, 3, 3, 4]), math.gcd(x.fixed(1), g.one_of(1, 1, 2, 64))
    if g.chance(0.5):
        del attributes["pads"]
    if g.chance(0.3):
        attributes["output_padding"] = [g.random.randrange(n) for n in attributes["strides"]]
    if g.chance(0.15):
        attributes["dilations"] = [2] * (x.rank - 2)
    shape = x.fixed(1), g.one_of(1, 8, 20) if groups < 4 else 1, *attributes["kernel_shape"]
    filter_ = weights(g, *shape, depth=shape[0] // groups, dtype=x.dtype)
    bias = weights(g, shape[1] * groups, dtype=x.dtype) if g.chance(0.5) else None
    y = g.op("ConvTranspose", x, filter_, bias, group=groups, **attributes)
    return maybe(g, y, lambda g, y: scale_or_shift(g, y, 1), unary)
