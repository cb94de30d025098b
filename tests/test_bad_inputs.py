"""Bad indices, divisors and sizes give an error or a defined result, between guard pages."""

import numpy as np
import pytest

import nicolo
from harness import assert_same, command, model, ort, random, save, session

LEAST, MOST = -(2**63), 2**63 - 1


@pytest.fixture
def guarded(tmp_path):
    def load(graph, **initializers):
        source = save(model(graph, **initializers), tmp_path / "model.onnx")
        command("compile", source, "--guard", "-o", tmp_path / "libmodel.so")
        return session(tmp_path / "libmodel.so", threads=2)

    return load


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("Gather(x, i)", (37,)),
        ("Gather<axis=1>(x, i)", (37,)),
        ("GatherElements(x, i)", (3, 19)),
        ("GatherND(x, i)", (37, 2)),
        ("ScatterElements(x, i, x)", (19, 19)),
        ('ScatterND<reduction="add">(x, i, x)', (19, 1)),
    ],
)
def test_an_index_out_of_range(node, shape, guarded):
    dims = ", ".join("kl"[: len(shape)])
    engine = guarded(
        f"g (float[n, m] x, int64[{dims}] i) => (float[] y) {{ y = {node} }}".replace(
            ", l]", f", {shape[-1]}]"
        )
    )
    feed = {"x": random(19, 19), "i": np.zeros(shape, np.int64)}
    before = engine.run(None, feed)
    for position in 19, -20, 2**32, LEAST, MOST:
        bad = feed["i"].copy()
        bad.flat[-1] = position
        with pytest.raises(nicolo.Error, match=f"index {position} is out of range"):
            engine.run(None, feed | {"i": bad})
    assert_same(engine.run(None, feed), before, 0, 0)


@pytest.mark.parametrize("name", ["int8", "int32", "int64"])
def test_divisors_that_trap(name, guarded):
    engine = guarded(f"""g ({name}[n] a, {name}[n] b) => ({name}[] q, {name}[] r, {name}[] f) {{
        q = Div(a, b)
        r = Mod(a, b)
        f = Mod<fmod=1>(a, b)
    }}""")
    least = np.iinfo(name).min
    feed = {"a": np.array([7, least, least], name), "b": np.array([0, 0, -1], name)}
    assert_same(engine.run(None, feed), [*np.array([[0, 0, least], [0] * 3, [0] * 3], name)])


SIZED = {
    "fill": "y = ConstantOfShape(n)",
    "expand": "y = Expand(x, n)",
    "tile": "y = Tile(x, n)",
    "reshape": "y = Reshape(x, n)",
    "pad": "p = Concat<axis=0>(n, n) \n y = Pad(x, p)",
    "rows": """e = Expand(x, n)
        t = Exp(e)
        m = ReduceMax(t, inner)
        d = Sub(t, m)
        y = ReduceSum(d, inner)""",
}


@pytest.mark.parametrize("name", SIZED)
def test_a_size_that_overflows(name, guarded):
    graph = f"g (float[a, 1, 1] x, int64[3] n) => (float[] y) {{ {SIZED[name]} }}"
    engine, x = guarded(graph, inner=[1, 2]), random(2, 1, 1)
    for sizes in (2**32, 2**32), (2**31, 2**31), (2**47, 2**47), (MOST, MOST), (LEAST, 1), (-7, -7):
        with pytest.raises(nicolo.Error):
            engine.run(None, {"x": x, "n": np.array([2, *sizes])})
    assert engine.run(None, {"x": x, "n": np.array([2, 1, 1])})[0].ndim == 3


def test_an_empty_input_with_huge_extents(guarded):
    engine = guarded("g (float[a, b, c] x) => (float[] y) { y = ReduceSum(x, first) }", first=[0])
    with pytest.raises(nicolo.Error, match="out of memory"):
        engine.run(None, {"x": np.empty((0, 2**29, 2**29), np.float32)})


def test_padding_is_not_read_through_a_broadcast(guarded):
    graph = """g (float[n] a, float[m] b) => (float[] y) {
        padded = Pad(a, pads)
        y = Add(padded, b)
    }"""
    engine, b = guarded(graph, pads=[5000, -5000]), random(40)
    assert_same(engine.run(None, {"a": random(1), "b": b}), [b], 0, 0)


def test_an_expansion_reads_nothing_for_the_rows_of_padding(guarded):
    graph = """g (float[n, 8, 5, 18] x, float[5, 1] shift) => (float[] y) {
        wide = Conv(x, first)
        shifted = Add(wide, shift)
        y = Conv<group=16, pads=[1, 1, 1, 1]>(shifted, second)
    }"""
    weights = {"first": random(16, 8, 1, 1), "second": random(16, 1, 3, 3)}
    feed = {"x": random(2, 8, 5, 18), "shift": random(5, 1)}
    assert_same(
        guarded(graph, **weights).run(None, feed), ort(model(graph, **weights))(feed), atol=1e-4
    )


def test_the_padding_of_a_panel_reads_nothing_that_its_lanes_share(guarded):
    graph = """g (bool[5, n, 1] keep, float[5, m, 8] x, float[9, 5] a) => (float[] y) {
        chosen = Where(keep, x, zero)
        flat = Flatten(chosen)
        y = MatMul(a, flat)
    }"""
    feed = {"keep": random(5, 35, 1) > 0, "x": random(5, 35, 8), "a": random(9, 5)}
    expected = feed["a"] @ (feed["keep"] * feed["x"]).reshape(5, -1)
    assert_same(guarded(graph, zero=np.float32(0)).run(None, feed), [expected])
