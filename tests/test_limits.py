"""Tiny models that ask for much are compiled or refused quickly, under caps on memory and time."""

import resource

import numpy as np
import onnx
import pytest

from harness import assert_same, command, model, ort, random, save, session

MEMORY_BYTES, CPU_SECONDS = 1 << 30, 30


def set_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def compile_capped(path, status):
    return command("compile", path, "-o", "libmodel.so", status=status, preexec_fn=set_caps).stderr


def chain(count, step):
    """Repeats `step`, in which @ is the last result and # the next, from v0 to v{count}."""
    return "\n".join(step.replace("@", f"v{n}").replace("#", f"v{n + 1}") for n in range(count))


def doubling_functions(levels):
    text = '<ir_version: 10, opset_import: ["": 21, "f": 1]> g (float x) => (float y) {y = f.F0(x)}'
    for n in range(levels + 1):
        body = f"t = f.F{n + 1}(a) b = f.F{n + 1}(t)" if n < levels else "b = Neg(a)"
        text += f'<domain: "f", opset_import: ["": 21, "f": 1]> F{n} (a) => (b) {{ {body} }}'
    return text


def nested_branches(levels, comment=""):
    opening = f"y = If <then_branch = t () => (float y) {{ {comment}\n"
    closing = "}, else_branch = e () => (float x) {}> (c)"
    body = opening * levels + "y = Neg(x)" + closing * levels
    return f'<ir_version: 10, opset_import: ["": 21]> g (float x, bool c) => (float y) {{ {body} }}'


def padded_axes(rank):
    dims = ", ".join(f"d{n}" for n in range(rank))
    graph = f"g (float[{dims}] x) => (float[] y) {{ y = Pad(x, pads) }}"
    return onnx.printer.to_text(model(graph, pads=[1] * 2 * rank))


def high_rank(rank):
    graph = "g (float[1] x) => (float[] y) { y = Reshape(x, shape) }"
    return onnx.printer.to_text(model(graph, shape=[1] * rank))


REFUSED = {
    "functions": (doubling_functions(40), "more than"),
    "nesting": (nested_branches(20_000), "nested too deeply"),
    "nesting behind comments": (nested_branches(20_000, "# }}"), "nested too deeply"),
    "rank": (high_rank(1000), "at most 32 axes"),
    "polynomial": (padded_axes(30), "too complex"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(name, folder):
    text, reason = REFUSED[name]
    (folder / "model.onnxtxt").write_text(text)
    assert reason in compile_capped("model.onnxtxt", status=1)


HUGE_CONSTANTS = {
    "fill": "v34 = ConstantOfShape(huge)",
    "expand": "v34 = Expand(v0, huge)",
    "range": "r = Range(zero, many, one) \n v34 = Cast<to=1>(r)",
    "doubling": chain(34, "# = Concat<axis=0>(@, @)"),
}


@pytest.mark.parametrize("name", HUGE_CONSTANTS)
def test_a_huge_constant_is_left_to_run_time(name, folder):
    graph = f"g (float x) => (float[] y) {{ {HUGE_CONSTANTS[name]} \n y = Add(x, v34) }}"
    numbers = {"huge": [2**34], "many": 2**34, "zero": 0, "one": 1}
    compile_capped(save(model(graph, v0=random(1), **numbers), "model.onnx"), status=0)
    assert (folder / "libmodel.so").stat().st_size < 1 << 23


def test_many_modest_constants_are_not_all_folded(folder):
    steps = chain(200, "#c = Add(@c, one) \n #m = Mul(x, #c) \n # = Add(@, #m)")
    graph = f"""g (float x) => (float[] v200) {{
        v0c = ConstantOfShape(size)
        v0 = Mul(x, v0c)
        {steps}
    }}"""
    compile_capped(save(model(graph, size=[250_000], one=np.float32(1)), "model.onnx"), status=0)
    assert (folder / "libmodel.so").stat().st_size < 80 << 20
    result = session(folder / "libmodel.so").run(None, {"x": np.array(1, np.float32)})
    assert_same(result, [np.full(250_000, 200 * 201 / 2, np.float32)])


SHUFFLE = """#a = Reshape(@, tall)
    #b = Transpose<perm=[2, 0, 1]>(#a)
    #c = Reshape(#b, wide)
    # = Transpose<perm=[1, 0, 2]>(#c)"""
SHUFFLED = "g (float[2, 15, 7] v0) => (float[] y) {{ {} \n y = {} }}"
LONG_EXPRESSIONS = {
    "views": (SHUFFLED.format(chain(12, SHUFFLE), "Relu(v12)"), (2, 15, 7)),
    "views before a product": (SHUFFLED.format(chain(12, SHUFFLE), "MatMul(v12, w)"), (2, 15, 7)),
    "squares": (
        f"""g (float[a, b, c, d, e] v0) => (int64[] y) {{
            s = Shape(v0)
            t = ReduceSum(s)
            {chain(10, "# = Mul(@, @)").replace("v0", "t")}
            y = Slice(s, v10, t)
        }}""",
        (1, 0, 0, 0, 0),
    ),
    "slices": (
        f"g (float[n, m] v0) => (float[] v40) {{ {chain(40, '# = Slice(@, starts, ends)')} }}",
        (83, 90),
    ),
}


@pytest.mark.parametrize("name", LONG_EXPRESSIONS)
def test_index_expressions_stay_small(name, folder):
    graph, shape = LONG_EXPRESSIONS[name]
    numbers = {"tall": [5, 6, 7], "wide": [10, 7, 3], "starts": [1, -85], "ends": [-1, 88]}
    proto, feed = model(graph, w=random(3, 4), **numbers), {"v0": random(*shape)}
    compile_capped(save(proto, "model.onnx"), status=0)
    assert_same(session(folder / "libmodel.so").run(None, feed), ort(proto)(feed))


def test_a_long_chain_of_nodes(folder):
    graph = f"g (int32[n] v0) => (int32[] v5000) {{ {chain(5000, '# = Add(@, one)')} }}"
    compile_capped(save(model(graph, one=np.int32(1)), "model.onnx"), status=0)
    assert session(folder / "libmodel.so").run(None, {"v0": np.int32([7])})[0] == 5007
