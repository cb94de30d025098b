"""Sizes that are 0, that exceed an exporter's idea of infinity, or whose arithmetic wraps."""

import itertools

import numpy as np
import pytest

import nicolo
from harness import assert_same, check, emitted, model, ort, random, session


def build_reshape(entries, tail="y = Neg(reshaped)"):
    """Reshapes x to `entries`, among which a, b and c are its sizes and n is that of `other`."""
    graph = f"""g (float[p, q, r] x, float[s] other) => (float[] y) {{
        a = Shape<end = 1>(x) b = Shape<start = 1, end = 2>(x) c = Shape<start = 2>(x)
        n = Shape(other) ab = Mul(a, b) bn = Add(b, n)
        shape = Concat<axis = 0>({entries})
        reshaped = Reshape(x, shape)
        {tail}
    }}"""
    return model(graph, rest=[-1], two=[2])


@pytest.mark.parametrize(
    "entries",
    [
        "n, rest",
        "b, a, c",
        "ab, c",
        "ab, rest",
        "a, n, c",
        "a, bn, rest",
        "c, b, a",
        "rest, n, two",
    ],
)
def test_computed_zero_in_reshape_copies_the_extent(entries):
    proto = build_reshape(entries)
    engine, oracle, checked_count = session(proto), ort(proto), 0
    for *shape, length in itertools.product(range(3), repeat=4):
        feed = {"x": random(*shape), "other": random(length)}
        try:
            expected = oracle(feed)
        except Exception:
            continue
        assert_same(engine.run(None, feed), expected)
        checked_count += 1
    assert checked_count >= 10


def test_computed_zero_that_fails_later_keeps_shapes_simple(tmp_path):
    graph = """g (float[b, n, 4] x) => (float[] y) {
        shape = Shape(x)
        rows = Reshape(x, flat)
        product = MatMul(rows, w)
        restored = Reshape(product, shape)
        y = Add(restored, x)
    }"""
    proto = model(graph, flat=[-1, 4], w=random(4, 4))
    check(proto, {"x": random(2, 3, 4)}, {"x": random(0, 3, 4)})
    core = emitted(proto, "core", tmp_path)
    assert "f32[s0,s1,4]" in core
    assert "broadcast(" not in core
    with pytest.raises(nicolo.CheckFailed, match="a computed size of 0 copies axis 1"):
        session(proto).run(None, {"x": random(0, 0, 4)})


def test_computed_zero_before_a_product_copies_the_extent():
    proto = build_reshape("n, rest, two", tail="y = MatMul(reshaped, w)")
    proto.graph.initializer.extend(model("g () => () {}", w=random(2, 3)).graph.initializer)
    check(proto, *({"x": random(3, 4, 2), "other": random(n)} for n in (0, 2)))


def test_channel_shuffle_keeps_shapes_simple(tmp_path):
    graph = """g (float[n, 4, h, w] x) => (float[] y) {
        shape = Shape(x)
        batch = Shape<end = 1>(x)
        image = Shape<start = 2>(x)
        target = Concat<axis = 0>(batch, groups, image)
        grouped = Reshape(x, target)
        swapped = Transpose<perm = [0, 2, 1, 3, 4]>(grouped)
        shuffled = Reshape(swapped, shape)
        y = Conv(shuffled, filter)
    }"""
    proto = model(graph, groups=[2, 2], filter=random(5, 4, 1, 1))
    check(proto, {"x": random(2, 4, 3, 7)}, {"x": random(0, 4, 3, 7)})
    assert "f32[s0,2,2,s1,s2]" in emitted(proto, "core", tmp_path)
    with pytest.raises(nicolo.CheckFailed, match="set allowzero"):
        session(proto).run(None, {"x": random(0, 4, 0, 7)})


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("node", ["Concat", "ConcatFromSequence"])
def test_concat_skips_empty_operands(node, axis):
    nodes = {
        "Concat": f"joined = Concat<axis = {axis}>(x, y, z)",
        "ConcatFromSequence": f"""pair = SequenceConstruct(x, y)
            all = SequenceInsert(pair, z)
            joined = ConcatFromSequence<axis = {axis}>(all)""",
    }
    proto = model(f"""g (float[a, b] x, float[c, d] y, float[e, f] z) => (float[] out) {{
        {nodes[node]}
        out = Neg(joined)
    }}""")
    feeds = [
        {name: random(*shape[:: 1 - 2 * axis]) for name, shape in zip("xyz", shapes, strict=True)}
        for shapes in itertools.product([(2, 3), (0, 0), (0, 5)], repeat=3)
    ]
    check(proto, *feeds)
    with pytest.raises(nicolo.CheckFailed, match="cannot concatenate"):
        session(proto).run(None, {"x": random(2, 2), "y": random(0, 0), "z": random(3, 3)})


def test_concat_skips_an_operand_that_is_empty_when_compiling():
    graph = "g (float[n, 4] x) => (float[] y) { y = Concat<axis = 0>(empty, x) }"
    proto = model(graph, empty=random(0, 0))
    assert_same(session(proto).run(None, {"x": random(3, 4)}), [random(3, 4)])


@pytest.mark.parametrize("end", [10**9, 2**31 - 1])
@pytest.mark.parametrize("is_input", [False, True])
def test_slice_of_an_axis_longer_than_its_end(end, is_input):
    """The tensor is empty, so that the long axis takes no memory."""
    inputs = "float[n, m] x" + (", int64[1] ends" if is_input else "")
    graph = f"g ({inputs}) => (float[] y) {{ y = Slice(x, starts, ends) }}"
    proto = model(graph, starts=[3], **({} if is_input else {"ends": [end]}))
    given = {"ends": np.array([end])} if is_input else {}
    shapes = (5, 2), (end - 1, 0), (end, 0), (end + 1, 0), (2**32, 0)
    check(proto, *({"x": np.zeros(shape, np.float32)} | given for shape in shapes))


def test_slice_whose_cut_fails_later_keeps_shapes_simple(tmp_path):
    graph = "g (float[n, 4] x) => (float[] y) { last = Slice(x, starts, ends) y = Add(last, x) }"
    proto = model(graph, starts=[0, 3], ends=[10**9] * 2)
    check(proto, {"x": random(5, 4)})
    assert "min(" not in emitted(proto, "core", tmp_path)


WRAPPING_TYPES = {"int8": 3, "uint8": 2, "int16": 5, "int32": 6, "uint32": 12, "int64": 7}


def wrap(value, dtype):
    return np.array([value % 2**64], np.uint64).astype(dtype)


@pytest.mark.parametrize("dtype", WRAPPING_TYPES)
@pytest.mark.parametrize("power", [1, 2, 4])
def test_arithmetic_on_a_size_wraps(dtype, power):
    factor = wrap(6364136223846793005 if power == 1 else 1, dtype)
    graph = f"""g (float[n, m] x)
            => ({dtype}[] rest, {dtype}[] least, int64[] wide, bool[] small) {{
        size = Shape<end = 1>(x)
        p1 = Cast<to = {WRAPPING_TYPES[dtype]}>(size) p2 = Mul(p1, p1) p4 = Mul(p2, p2)
        hash = Mul(p{power}, factor)
        rest = Mod(hash, hundred)
        least = Min(hash, hundred)
        wide = Cast<to = 7>(hash)
        small = Less(hash, hundred)
    }}"""

    def compute_expected(feed):
        value = wrap(len(feed["x"]) ** power * int(factor[0]), dtype)
        return [value % 100, np.minimum(value, 100), value.astype(np.int64), value < 100]

    feeds = ({"x": np.zeros((n, 0), np.float32)} for n in (0, 1, 2, 3, 200, 60_001, 2**31 + 7))
    check(model(graph, factor=factor, hundred=wrap(100, dtype)), *feeds, expected=compute_expected)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_arithmetic_on_a_loop_counter_wraps(dtype):
    """The hash selects a slice and a branch, so that it is also read as a size."""
    graph = f"""g (int64 count, float[k] x) => ({dtype}[] buckets, float[] items, float[] signs) {{
        buckets, items, signs = Loop(count, always) <body = step (int64 i, bool go)
                => (bool more, {dtype}[] bucket, float[] item, float[] sign) {{
            more = Identity(go)
            narrow = Cast<to = {WRAPPING_TYPES[dtype]}>(i)
            hash = Mul(narrow, factor)
            bucket = Mod(hash, seven)
            end = Add(bucket, one)
            item = Slice(x, bucket, end)
            is_negative = Less(hash, one)
            sign = If(is_negative) <then_branch = t () => (float[] a) {{ a = Neg(item) }},
                                    else_branch = e () => (float[] b) {{ b = Identity(item) }}>
        }}>
    }}"""
    factor = wrap(6364136223846793005, dtype)
    proto = model(graph, factor=factor, seven=wrap(7, dtype), one=wrap(1, dtype), always=True)
    check(proto, {"count": np.array(20), "x": random(7)})


def test_sizes_that_pass_through_int32_keep_shapes_simple(tmp_path):
    graph = """g (float[b, h, w, 8] x) => (float[] y) {
        wide = Shape(x)
        narrow = Cast<to = 6>(wide)
        b, h, w, c = Split<num_outputs = 4>(narrow)
        area = Mul(h, w)
        half = Div(c, two)
        target = Concat<axis = 0>(b, area, two, half)
        shape = Cast<to = 7>(target)
        y = Reshape<allowzero = 1>(x, shape)
    }"""
    proto = model(graph, two=np.int32([2]))
    check(proto, {"x": random(2, 3, 5, 8)})
    core = emitted(proto, "core", tmp_path)
    assert "f32[s0,s1*s2,2,4]" in core
    assert "core.map" not in core
    with pytest.raises(nicolo.CheckFailed, match="overflows int32"):
        session(proto).run(None, {"x": np.zeros((0, 2**16, 2**15, 8), np.float32)})
