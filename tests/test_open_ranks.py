"""Ranks and lengths of shape lists that are known only at run time, and branches that fail."""

import itertools

import numpy as np
import pytest

import nicolo
from harness import assert_same, check, emitted, model, random, session


def test_squeeze_without_axes_at_every_combination_of_ones():
    proto = model("""g (float[a, 3, b, 1, c] x) => (float[] y, int64[] shape, float[] squeezed) {
        squeezed = Squeeze(x)
        y = Softmax(squeezed)
        shape = Shape(y)
    }""")
    sizes = itertools.product((1, 2), (0, 1, 4), (1, 5))
    check(proto, *({"x": random(a, 3, b, 1, c)} for a, b, c in sizes))


def test_squeeze_with_axes_of_dynamic_length():
    proto = model("g (float[a, b, c] x, int64[n] axes) => (float[] y) { y = Squeeze(x, axes) }")
    lists = [], [0], [-1], [2, 0]
    check(proto, *({"x": random(1, 3, 1), "axes": np.array(axes, np.int64)} for axes in lists))


LISTS = {
    "Reshape(x, list)": [[24], [4, -1], [0, 2, 2, 3], [1, 2, 1, 2, 3, 1, 2, 1]],
    "Expand(x, list)": [[], [4], [5, 2, 1, 1]],
    "ConstantOfShape(list)": [[], [3], [2, 0, 4]],
    "Unsqueeze(x, list)": [[1], [0, -1]],
    "ReduceSum<keepdims = 0>(x, list)": [[], [1], [0, 2]],
    "Tile(x, list)": [[1, 2, 3]],
    "Pad(x, list)": [[0, 1, 2, 1, 0, 1]],
    "Slice(x, list, ends)": [[1, 0]],
    "GatherND(x, list)": [[1], [1, 2], [0, 1, 3]],
}


@pytest.mark.parametrize("node", LISTS)
def test_list_of_dynamic_length(node):
    graph = f"g (float[a, b, c] x, int64[n] list) => (float[] y) {{ t = {node} y = Neg(t) }}"
    feeds = ({"x": random(2, 3, 4), "list": np.array(each, np.int64)} for each in LISTS[node])
    check(model(graph, ends=[2, 2]), *feeds)


def test_list_joined_from_two_of_dynamic_length():
    proto = model("""g (float[k] x, int64[m] front, int64[n] back) => (float[] y) {
        shape = Concat<axis = 0>(front, back)
        y = Reshape(x, shape)
    }""")
    feed = {"x": random(12), "front": np.array([2]), "back": np.array([3, 2])}
    check(proto, feed)
    with pytest.raises(nicolo.CheckFailed, match="has 9 elements; expected at most 8"):
        session(proto).run(None, feed | {"front": np.array([2, 1, 1, 1, 1, 1, 1])})


@pytest.mark.parametrize("operator", ["Sum", "Mean", "Max", "Min"])
def test_variadic_operator_on_open_ranks(operator):
    graph = f"""g (float[a, b] x, float[c, 1] y, float[1, d] z) => (float[] out) {{
        p = Squeeze(x) q = Squeeze(y) r = Squeeze(z)
        joined = {operator}(p, q, half, r, q)
        out = Neg(joined)
    }}"""
    sizes = (1, 1, 1, 1), (1, 1, 3, 1), (2, 3, 1, 3), (3, 1, 3, 3)
    feeds = ({"x": random(a, b), "y": random(c, 1), "z": random(1, d)} for a, b, c, d in sizes)
    check(model(graph, half=np.float32(0.5)), *feeds)


def test_sequence_of_open_ranks():
    proto = model("""g (float[a, b] x, float[c] y, int64 index) => (float[] out) {
        p = Squeeze(x) q = Squeeze(y)
        sequence = SequenceConstruct(p, q, x, p)
        out = SequenceAt(sequence, index)
    }""")
    feeds = ({"x": random(1, 3), "y": random(1), "index": np.array(i)} for i in range(4))
    check(proto, *feeds)


def test_concat_refuses_operands_of_different_ranks():
    proto = model("""g (float[a, 2] x, float[b, 2] y) => (float[] out) {
        p = Squeeze(x) q = Squeeze(y)
        out = Concat<axis = 0>(p, q)
    }""")
    check(proto, *({"x": random(a, 2), "y": random(b, 2)} for a, b in ((1, 1), (2, 3))))
    with pytest.raises(nicolo.CheckFailed, match="another rank"):
        session(proto).run(None, {"x": random(1, 2), "y": random(3, 2)})


@pytest.mark.parametrize(
    "attributes", ["", "scan_output_axes = [-1], scan_output_directions = [1],"]
)
def test_scan_output_of_open_rank(attributes):
    proto = model(f"""g (float[steps, a, b] x) => (float[] y) {{
        stacked = Scan<{attributes} num_scan_inputs = 1, body = step (float[] item)
                => (float[] row) {{
            row = Squeeze(item)
        }}>(x)
        y = Neg(stacked)
    }}""")

    def compute_expected(feed):
        stacked = np.stack([item.squeeze() for item in feed["x"]])
        return [-(np.moveaxis(stacked[::-1], 0, -1) if attributes else stacked)]

    feeds = ({"x": random(3, a, b)} for a, b in itertools.product((1, 2), (1, 4)))
    check(proto, *feeds, expected=compute_expected)


def test_loop_with_count_and_condition_of_open_rank():
    proto = model("""g (float[a] x, int64[b] counts, bool[c] flags) => (float[] y) {
        count = Squeeze(counts)
        y = Loop(count, , x) <body = step (int64 i, bool go, float[] state)
                => (bool more, float[] next) {
            more = Squeeze(flags)
            next = Add(state, state)
        }>
    }""")
    x = random(2)
    for flag, factor in (True, 8), (False, 2):
        feed = {"x": x, "counts": np.array([3]), "flags": np.array([flag])}
        assert_same(session(proto).run(None, feed), [x * factor])


def test_only_valid_rank_needs_no_branch(tmp_path):
    proto = model("""g (float[n, 1, 3] x) => (float[] y) {
        rows = Squeeze(x)
        y = Transpose<perm = [1, 0]>(rows)
    }""")
    check(proto, {"x": random(4, 1, 3)})
    core = emitted(proto, "core", tmp_path)
    assert "core.if" not in core
    assert "core.call" not in core
    with pytest.raises(nicolo.CheckFailed, match="cannot transpose"):
        session(proto).run(None, {"x": random(1, 1, 3)})


def build_branch(node, element="float"):
    return model(f"""g (bool condition, {element}[n, 3] x) => (bool[] y) {{
        y = If(condition) <
            then_branch = taken () => (bool[] a) {{ a = Equal(x, x) }},
            else_branch = other () => (bool[] b) {{ {node} }}>
    }}""")


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [(r"\\C", "is not supported"), ("(a|b)*a(a|b){40}", "too complex"), ("(", "not valid")],
)
def test_unsupported_branch_is_refused(pattern, reason):
    with pytest.raises(nicolo.CompileError, match=reason):
        session(build_branch(f'b = RegexFullMatch<pattern = "{pattern}">(x)', "string"))


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ('t = Pad<mode = "symmetric">(x, pads)', "there is no mode 'symmetric'"),
        ("t = LpNormalization<p = 3>(x)", "p must be 1 or 2"),
    ],
)
def test_branch_with_an_unsupported_attribute_is_refused(node, reason):
    pads = "pads = Constant<value = int64[4] {0, 1, 0, 1}>()"
    with pytest.raises(nicolo.CompileError, match=reason):
        session(build_branch(f"{pads} {node} b = IsNaN(t)"))


def test_unsupported_node_after_an_open_rank_is_refused():
    proto = model(r"""g (string[n, 1] x) => (bool[] y) {
        squeezed = Squeeze(x)
        y = RegexFullMatch<pattern = "\\C">(squeezed)
    }""")
    with pytest.raises(nicolo.CompileError, match="is not supported"):
        session(proto)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("t = MatMul(x, four)", "cannot multiply"),
        ("t = Softmax<axis = 2>(x)", "out of range"),
        ("t = Transpose<perm = [0, 2, 1]>(x)", "cannot transpose"),
        ("t = Squeeze(x, one)", "cannot squeeze"),
        ("u = Unsqueeze(x, one) t = MaxPool<kernel_shape = [2, 2]>(u)", "node"),
    ],
)
def test_branch_that_is_invalid_for_the_shapes_fails_only_if_taken(node, reason):
    constants = """one = Constant<value = int64[1] {1}>()
        four = Constant<value = float[4] {1, 2, 3, 4}>()"""
    engine = session(build_branch(f"{constants} {node} b = IsNaN(t)"))
    feed = {"condition": np.array(True), "x": random(2, 3)}
    assert_same(engine.run(None, feed), [np.ones((2, 3), bool)])
    with pytest.raises(nicolo.CheckFailed, match=reason):
        engine.run(None, feed | {"condition": np.array(False)})
