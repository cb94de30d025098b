"""Kernels from a user's manifest: C functions, ONNX functions, and picks among the built-in."""

import json
import shutil

import numpy as np
import onnx
import pytest

import nicolo
from harness import ROOT, assert_same, command, execute, random, session

HEAD = '<ir_version: 10, opset_import: ["": 21, "my": 2]>\n'

SOURCE = r"""
#include <nicolo_kernel.h>
const char *sevens(const nicolo_call *call) {
  for (size_t i = 0; i < call->output_count; ++i)
    for (int64_t j = 0; call->outputs[i].kind && j < nicolo_element_count(call->outputs + i); ++j)
      ((float *)call->outputs[i].data)[j] = 7;
  return NULL;
}
/* The kind of each input, in a vector; and each string behind the attribute `prefix`. */
const char *report(const nicolo_call *call) {
  int64_t count = call->input_count, *kinds = call->allocate(call, 0, 1, &count);
  for (int64_t i = 0; i < count; ++i)
    kinds[i] = call->inputs[i].kind;
  const nicolo_string *in = call->inputs[0].data;
  const nicolo_string *prefix = nicolo_find_attribute(call, "prefix")->data;
  nicolo_string *out = call->outputs[1].data;
  for (int64_t i = 0; i < nicolo_element_count(call->inputs); ++i) {
    char *text = call->scratch(call, prefix->size + in[i].size);
    memcpy(text, prefix->data, prefix->size);
    memcpy(text + prefix->size, in[i].data, in[i].size);
    out[i] = (nicolo_string){text, prefix->size + in[i].size};
  }
  return NULL;
}
/* Zeros in the shape that the input holds, and nothing at all for an empty input. */
const char *zeros(const nicolo_call *call) {
  int64_t rank = call->inputs[0].shape[0];
  float *y = rank ? call->allocate(call, 0, rank, call->inputs[0].data) : NULL;
  if (y)
    memset(y, 0, 4 * nicolo_element_count(call->outputs));
  return NULL;
}
"""


def build(source, output, *flags, compiler="gcc"):
    (source.parent / "nicolo_kernel.h").write_text(command("kernels", "header").stdout)
    strict = "-std=c23", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{source.parent}"
    execute(compiler, *strict, "-O2", "-fPIC", "-c", *flags, source, "-o", output)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    (folder / "k.c").write_text(SOURCE)
    build(folder / "k.c", folder / "k.o")
    execute("llvm-ar-22", "rcs", folder / "libk.a", folder / "k.o")
    return folder


@pytest.fixture
def files(objects, tmp_path):
    """Writes a manifest and a model beside the objects, and returns their paths."""
    shutil.copytree(objects, tmp_path, dirs_exist_ok=True)

    def write(manifest, graph):
        (tmp_path / "my.yaml").write_text(manifest)
        onnx.save(onnx.parser.parse_model(HEAD + graph), tmp_path / "model.onnx")
        return tmp_path / "model.onnx", tmp_path / "my.yaml"

    return write


@pytest.fixture
def engine(files):
    def start(manifest, graph):
        model, kernels = files(manifest, graph)
        return session(model, kernels=kernels)

    return start


@pytest.fixture
def example(tmp_path):
    folder = shutil.copytree(ROOT / "examples/custom_kernels", tmp_path / "example")
    build(folder / "kernels.c", folder / "kernels.o")
    return folder


def entry(head, function="sevens", rest=""):
    return f"- {head}\n  {rest}\n  kernels: [{{kernel_name: {function}, object: k.o}}]\n"


def sevens(*shape):
    return np.full(shape, 7, np.float32)


def test_the_example(example):
    library = example / "libexample.so"
    options = "--kernels", "kernels.yaml", "--depfile", "rule.d"
    command("compile", "model.onnxtxt", "-o", library, *options, cwd=example)
    for name in "kernels.yaml", "kernels.o", "functions.onnxtxt":
        assert str(example / name) in (example / "rule.d").read_text()
        (example / name).unlink()

    engine = session(library, threads=2)
    with pytest.raises(nicolo.Error, match=r"node .*the input has a NaN"):
        engine.run(None, {"x": np.full((1, 1), np.nan, np.float32)})
    for x in random(2, 3), random(0, 4), random(300, 200):
        v = x.clip(-3, 3)
        rough = v * (27 + v * v) / (27 + 9 * v * v)
        assert_same(engine.run(None, {"x": x}), [x.repeat(3, -1), x[x > 0.5], rough, x * x / 2])


def test_an_object_must_be_for_the_target(example):
    options = "--kernels", "kernels.yaml", "--target", "aarch64-linux-gnu", "-o", "libx.so"
    error = command("compile", "model.onnxtxt", *options, cwd=example, status=1).stderr
    assert "kernels.o is incompatible" in error
    build(
        example / "kernels.c",
        example / "kernels.o",
        "--target=aarch64-linux-gnu",
        compiler="clang-22",
    )
    command("compile", "model.onnxtxt", *options, cwd=example)


def test_the_cache_sees_every_file(example):
    def run():
        engine = session(example / "model.onnxtxt", kernels=[example / "kernels.yaml"])
        return [y.item() for y in engine.run(["rough", "squared"], {"x": sevens(1, 1)})]

    def change(name, old, new):
        (example / name).write_text((example / name).read_text().replace(old, new))

    assert run() == [1, 24.5]
    change("functions.onnxtxt", "Mul(x, x)", "Add(x, x)")
    assert run() == [1, 7]
    change("kernels.c", "y[i] = v *", "y[i] = -v *")
    build(example / "kernels.c", example / "kernels.o")
    assert run() == [-1, 7]
    change("kernels.yaml", "op: Tanh", "op: Sinh")
    assert run() == pytest.approx([np.tanh(7), 7])


def test_other_types_fall_through_and_shapes_come_from_the_built_in_kernel(files):
    graph = """g (float[n, 2] a, double[n, 2] b) => (float[?, ?] y, double[?, ?] z) {
        y = Concat <axis = 0> (a, a)
        z = Concat <axis = 0> (b, b) }"""
    manifest = entry("op: Concat", rest="types: [float]").replace("k.o", "libk.a")
    model, kernels = files(manifest, graph)
    b = random(3, 2).astype(float)
    outputs = session(model, kernels=kernels).run(None, {"a": random(3, 2), "b": b})
    assert_same(outputs, [sevens(6, 2), np.concatenate([b, b])])

    listing = json.loads(command("kernels", "list", model, "--kernels", kernels, "--json").stdout)
    assert listing == {
        "kernels": [
            {"op": "Concat", "provider": "custom", "kernel": "sevens"},
            {"op": "Concat", "provider": "portable", "kernel": "concat"},
        ],
        "functions": ["nicolo_kernel_custom", "nicolo_kernel_string_constant", "sevens"],
        "objects": [str(model.with_name("libk.a"))],
    }


def test_shape_expressions(engine):
    shapes = {
        "a": (5, 1),
        "'broadcast(a, b)'": (5, 3),
        "[]": (),
        "['a[0] - 1 - 1', 'a[0] / 2 * k', 'b[-1:]']": (3, 8, 3),
        "'pads, values(s)'": (1, 2, 6, 2),
        "'product(a, b), min(k, a[0]), max(b, 1) + (1)'": (15, 4, 4),
    }
    results = ", ".join(["Tensor"] * len(shapes))
    arguments = "Tensor a, Tensor b, Tensor<int64> s, *, int k=4, int[] pads=[1, 2]"
    names = ", ".join(f"y{i}" for i in range(len(shapes)))
    graph = f"g (float[n, m] a, float[3] b, int64[2] s) => ({names}) {{ {names} = my.F(a, b, s) }}"
    rest = f"shapes: [{', '.join(shapes)}]"
    run = engine(entry(f"func: my::F({arguments}) -> ({results})", rest=rest), graph).run
    feed = {"a": random(5, 1), "b": random(3), "s": np.array([6, 2])}
    assert_same(run(None, feed), [sevens(*shape) for shape in shapes.values()])
    with pytest.raises(nicolo.Error, match="-6"):
        run(None, feed | {"s": np.array([-6, 2])})


def test_strings_and_inputs_that_are_left_out(engine):
    arguments = 'Tensor x, Tensor? a, Tensor<float>? b, Tensor? c, str prefix="é "'
    head = f"func: my::F({arguments}) -> (Tensor<int64>, Tensor)"
    graph = 'g (string[n] x, float[1] b) => (kinds, y) { kinds, y = my.F(x, "", b) }'
    run = engine(entry(head, "report", 'shapes: ["?", x]'), graph).run
    outputs = run(None, {"x": np.array(["", "ab"], object), "b": random(1)})
    assert_same(outputs, [np.array([1, 0, 1, 0]), np.array(["é ", "é ab"], object)])


def test_a_kernel_without_shapes_chooses_the_rank(engine):
    manifest = entry("func: my::F(Tensor<int64> s) -> Tensor<float>", "zeros")
    run = engine(manifest, "g (int64[n] s) => (y) { z = my.F(s) y = Cos(z) }").run
    for shape in [2], [1, 3, 2]:
        assert_same(run(None, {"s": np.array(shape)}), [np.ones(shape, np.float32)])


def test_a_kernel_that_breaks_its_promise_fails_the_run(engine):
    manifest = entry("func: my::F(Tensor<int64> s) -> Tensor<float>", "zeros", "shapes: 2, ?")
    run = engine(manifest, "g (int64[n] s) => (y) { y = my.F(s) }").run
    for shape, message in {
        (): "did not allocate output 0",
        (2,): "wrong rank",
        (3, 1): "the manifest says 2",
        (2, -1): "negative",
        (2, 2**60): "out of memory",
    }.items():
        with pytest.raises(nicolo.Error, match=message):
            run(None, {"s": np.array(shape, np.int64)})
    assert run(None, {"s": np.array([2, 5])})[0].shape == (2, 5)


def test_opsets_choose_the_entry(engine):
    head = "func: my::F.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)"
    manifest = entry(head, rest="opsets: 1\n  shapes: 1") + entry(head, rest="shapes: 2")
    run = engine(manifest, "g (float[1] x) => (y) { y = my.F(x) }").run
    assert_same(run(None, {"x": random(1)}), [sevens(2)])


def test_an_onnx_function_may_wrap_the_operator_that_it_replaces(engine, tmp_path):
    functions = """unused () => () {}
        <domain: "my", opset_import: ["": 21]>
        Flipped <alpha> (x) => (y) { n = Neg(x) y = LeakyRelu <alpha: float = @alpha> (n) }"""
    onnx.save(onnx.parser.parse_model(HEAD + functions), tmp_path / "f.onnx")
    manifest = "- {op: LeakyRelu, kernels: [{kernel_name: Flipped, onnx: f.onnx}]}"
    run = engine(manifest, "g (float[n] x) => (y) { y = LeakyRelu(x) }").run
    x = random(9)
    assert_same(run(None, {"x": x}), [np.where(x < 0, -x, -0.01 * x)])


def test_an_entry_may_pick_a_built_in_kernel(files):
    manifest = "- {op: Relu, kernels: [{kernel_name: function_body}]}"
    model, kernels = files(manifest, "g (float[n] x) => (y) { y = Relu(x) }")
    rows = command("kernels", "list", model, "--kernels", kernels).stdout.splitlines()
    assert ["Relu", "custom", "function_body"] in map(str.split, rows)
    assert ["Max", "portable"] in [row.split()[:2] for row in rows]


def test_the_error_for_an_unsupported_operator_prints_an_entry_that_works(files, tmp_path):
    graph = 'g (float[2] x) => (y, z) { y, z = my.F <k = 1, names = ["a"]> (x, "", x) }'
    model, kernels = files("", graph)
    error = command("compile", model, "--emit", "core", status=1).stderr
    suggested = error[error.index("- {") :]
    assert (
        "F(Tensor x0, Tensor? x1, Tensor x2, int k, str[] names) -> (Tensor, Tensor)" in suggested
    )
    kernels.write_text(suggested.replace("my_kernel.o", "k.o").replace("my_kernel", "zeros"))
    command("compile", model, "--kernels", kernels, "-o", tmp_path / "libx.so")


F = "func: my::F(Tensor x, int k) -> Tensor"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (entry("op: Blur"), "my.yaml:1: unknown operator ai.onnx::Blur"),
        (entry(F, "eights"), "my.yaml:1: unknown kernel 'eights'"),
        ("- {op: Relu, kernels: [{kernel_name: fast}]}", "my.yaml:1: unknown kernel 'fast'"),
        ("- {op: MatMul, kernels: [{kernel_name: tunedMatMul}]}", "limit the entry with 'types'"),
        ("- {op: Relu, kernels: [{kernel_name: G, onnx: model.onnx}]}", "no such function"),
        (entry(F).replace("k.o", "absent.o"), "absent.o: No such file"),
        (entry(F).replace("k.o", "k.c"), "k.c: The file was not recognized"),
        (entry("func: Relu(Tensor x) -> Tensor"), "Relu is a known operator"),
        (entry("op: Loop"), "has a subgraph"),
        (entry("op: Relu", rest="opsets: 21"), "which has the versions 1, 6, 13, 14"),
        (entry(F, rest="type: [float]"), "my.yaml:2: unknown key 'type'"),
        (entry(F, rest="types: [float32]"), "cannot be of type 'float32'"),
        (entry(F, rest="types: [int8]"), "types: [float], kernels"),
        (entry("func: my::F(Tensor x"), "my.yaml:1: in the signature: expected ')'"),
        (entry("func: my::F(Tensor x) -> Tensor"), "has no attribute 'k'"),
        (entry("func: my::F(Tensor x, float k) -> Tensor"), "'k' must be float"),
        (entry("func: my::F(Tensor x, Tensor y, int k) -> Tensor"), "needs the input 'y'"),
        (entry("func: my::F(Tensor<bool> x, int k) -> Tensor<bool>"), "cannot be float"),
        (entry(F, rest="shapes: [x, x]"), "one item for each of the 1 output(s)"),
        (entry(F, rest="shapes: w"), "my.yaml:1: in the shape 'w': the node has no input"),
        (entry(F, rest="shapes: x[1]"), "out of range for rank 1"),
    ],
)
def test_refusals(files, manifest, message):
    model, kernels = files(manifest, "g (float[2] x) => (y) { y = my.F <k = 1> (x) }")
    assert (
        message in command("compile", model, "--kernels", kernels, "--emit=core", status=1).stderr
    )
