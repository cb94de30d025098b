"""Static libraries, separate weights, the C++ wrapper and the CMake package."""

import os
import shutil

import numpy as np
import pytest

from harness import (
    COMMAND,
    ROOT,
    assert_same,
    command,
    dense_layer,
    execute,
    model,
    random,
    save,
    session,
)
from machines import on_x86

DENSE, FUNCTION = dense_layer()
X = random(3, 19)
STRICT = "-Wall", "-Wextra", "-pedantic", "-Werror"

# `square` is a product, which would go wrong if it wrote to a buffer that it reads.
TWO_MODELS = r"""
#include "first.h"
#include "second.h"

#include <atomic>
#include <cassert>
#include <cstdlib>
#include <filesystem>

static std::atomic<int> allocations;
void *operator new(size_t bytes) { return ++allocations, std::malloc(bytes); }
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }
static const nicolo_allocator counting{
    nullptr,
    [](void *, size_t bytes, size_t alignment) {
      return ++allocations, std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
    },
    [](void *, void *memory, size_t) { std::free(memory); }};

template <typename Action> std::string failureOf(Action action) {
  try {
    action();
  } catch (const nicolo::Failure &failure) {
    return failure.what();
  }
  return "";
}

int main() {
  static_assert(first_input_x == 0 && first_output_square == 0 && second_output_count == 1);
  constexpr int64_t n = 200;
  nicolo_pool pool;
  second_get_pool(NICOLO_NO_SPIN, &pool);
  nicolo::Context first(first_describe(), {.threads = 3, .allocator = counting, .pool = pool});
  nicolo::Context second(second_describe(), {.threads = 3});

  std::vector<float> x(n * n, 1), y(n * n + 1, -1);
  auto all = [](auto &&range, float value) { return std::ranges::count(range, value) == n * n; };
  nicolo::Output squares[1];
  nicolo_buffer buffer = nicolo::buffer(y);
  for (int run = 0; run < 8; ++run) {
    int before = allocations;
    first.runInto({{x, {n, n}}}, squares, {.buffers = {&buffer, 1}});
    assert(run < 3 || allocations == before);
  }
  assert(all(y, n) && y.back() == -1 && squares[0].as<float>().data() == y.data());
  assert(all(second.run({squares[0]})[0].as<float>(), -n));
  using Folder = std::filesystem::directory_iterator;
  assert(std::distance(Folder("/proc/self/task"), Folder()) == 3);

  // Only an output that goes straight to its buffer fits this limit.
  nicolo::Context small(second_describe(), {.threads = 1, .memoryLimit = 10000});
  small.run({{x, {n, n}}}, {.buffers = {&buffer, 1}});
  assert(failureOf([&] { small.run({{x, {n, n}}}); }).ends_with("its limit is 10000"));

  buffer = nicolo::buffer(x);
  first.trim();
  first.run({{x, {n, n}}}, {.buffers = {&buffer, 1}});
  assert(all(x, n));

  assert(failureOf([&] { first.run({{x, {n * n}}}); }).starts_with("input 'x': expected"));
  assert(failureOf([&] { first.run({{x, {n, 2}}}); }).ends_with("does not fit its elements"));
  assert(failureOf([&] { first.run({}); }) == "expected 1 inputs, got 0");
  assert(failureOf([&] { squares[0].as<int>(); }).ends_with("of that element type"));
}
"""

WEIGHTS_ELSEWHERE = r"""
#include "model.h"
#include <stdio.h>

static _Alignas(64) char file[1 << 16];

static void create(nicolo_context_options options) {
  nicolo_context *context;
  nicolo_error error;
  options.size = sizeof options;
  puts(model_create_context(&options, &context, &error) ? error.message : "ok");
  model_destroy_context(context);
}

int main(void) {
  size_t size = fread(file, 1, sizeof file, fopen("data/w", "rb"));
  create((nicolo_context_options){.weights_path = "data/w"});
  create((nicolo_context_options){.weights = file, .weights_size = size});
  create((nicolo_context_options){.weights = file, .weights_size = size - 1});
  create((nicolo_context_options){.weights = file + 1, .weights_size = size});
}
"""

pytestmark = pytest.mark.usefixtures("folder")


def run_c_example(*program):
    X.tofile("x.bin")
    execute(*program, "y.bin", "3x19", "x.bin")
    assert_same(np.fromfile("y.bin", np.float32).reshape(3, 35), FUNCTION(X))


@pytest.mark.parametrize("linking", [[], ["-static"], ["-fuse-ld=lld", "-Wl,--gc-sections"]])
@pytest.mark.parametrize("weights", [[], ["--weights", "w"]])
def test_static_library(linking, weights):
    command("compile", "dense.onnx", "-o", "libmodel.a", *weights)
    source = ROOT / "examples/c/run_model.c"
    execute("gcc", *STRICT, "-I.", source, "libmodel.a", "-lm", *linking, "-o", "run")
    run_c_example("./run")


@on_x86
def test_static_library_for_arm():
    command("compile", "dense.onnx", "-o", "libmodel.a", "--target", "aarch64-linux-gnu")
    source = ROOT / "examples/c/run_model.c"
    execute("aarch64-linux-gnu-gcc", "-I.", source, "libmodel.a", "-lm", "-static", "-o", "run")
    run_c_example("qemu-aarch64", "./run")


def test_a_static_library_inside_a_shared_one():
    command("compile", "dense.onnx", "-o", "libmodel.a")
    execute("gcc", "-shared", "-Wl,-u,model_run", "libmodel.a", "-lm", "-o", "libplugin.so")
    source = ROOT / "examples/c/run_model.c"
    execute("gcc", "-I.", source, "./libplugin.so", "-o", "run")
    run_c_example("./run")


def test_an_archive_defines_only_its_own_names():
    command("compile", "dense.onnx", "-o", "libnet.a")
    names = execute("llvm-nm-22", "-gUj", "libnet.a").stdout.partition(":")[2].split()
    assert "net_run" in names
    assert all(name.startswith("net_") for name in names)
    assert "a static library cannot be loaded" in command("run", "libnet.a", status=1).stderr


def test_two_models_in_one_program(folder):
    save(model("g (float[n,n] x) => (float[n,n] square) { square = MatMul(x, x) }"), "first.onnx")
    save(model("g (float[n,m] x) => (float[n,m] y) { y = Neg(x) }"), "second.onnx")
    for name in "first", "second":
        command("compile", f"{name}.onnx", "-o", f"lib{name}.a")
    (folder / "main.cpp").write_text(TWO_MODELS)
    execute("clang++-22", "-std=c++20", *STRICT, "main.cpp", "libfirst.a", "libsecond.a")
    execute("./a.out")


def test_the_header_names_each_port(folder):
    graph = 'g (float[n] count, float[2] "a.b", float[2] a_b) => (float[n] y) { y = Neg(count) }'
    command("compile", save(model(graph), "m.onnx"), "-o", "libm.a")
    header = (folder / "m.h").read_text()
    assert "m_input_count_0 = 0, /* 'count': float32[n] */" in header
    assert "m_input_a_b = 1, /* 'a.b': float32[2] */" in header
    assert "m_input_a_b_2 = 2," in header
    assert "m_input_count = 3" in header


def test_weights_beside_the_library(folder):
    (folder / "out").mkdir()
    command("compile", "dense.onnx", "-o", "out/libdense.so", "--weights", "out/dense.weights")
    (folder / "out").rename("moved")
    assert_same(session("moved/libdense.so").run(None, {"x": X})[0], FUNCTION(X))

    other = dense_layer()[0]
    other.graph.initializer[0].raw_data = random(19, 35, seed=1).tobytes()
    command("compile", save(other, "other.onnx"), "-o", "libother.so", "--weights", "other")
    weights = folder / "moved/dense.weights"
    for contents, reason in [
        (weights.read_bytes()[:-100], "it is cut short"),
        ((folder / "other").read_bytes(), "it belongs to another model"),
        ((folder / "dense.onnx").read_bytes(), "it is not a file of Nicolo's weights"),
        (b"", "it is empty"),
    ]:
        weights.write_bytes(contents)
        message = command("run", "moved/libdense.so", "x.npy", status=1).stderr
        assert f"'moved/dense.weights': {reason}" in message
    weights.unlink()
    assert "No such file" in command("run", "moved/libdense.so", "x.npy", status=1).stderr


def test_weights_from_a_path_or_from_memory(folder):
    (folder / "data").mkdir()
    command("compile", "dense.onnx", "-o", "libmodel.a", "--weights", "data/w")
    execute("gcc", "-I.", "-xc", "-", "-xnone", "libmodel.a", "-lm", input=WEIGHTS_ELSEWHERE)
    assert execute("./a.out").stdout.splitlines() == [
        "ok",
        "ok",
        "cannot use the weights: it is cut short",
        "cannot use the weights: they are not aligned to 64 bytes",
    ]


def test_weights_may_not_replace_the_library():
    refusal = command("compile", "dense.onnx", "-o", "liba.so", "--weights", "./a.h", status=1)
    assert "a file of their own" in refusal.stderr


@pytest.mark.parametrize("options", ["-o libm.so", "-o libm.a", "-o libm.so --weights w"])
def test_the_same_input_gives_the_same_bytes(options, folder):
    case = ROOT / "tests/cases/grouped_conv_bn_add_folding/model.onnx"
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    results = []
    for name, prefix in ("a", ()), ("a longer name", one_cpu):
        (place := folder / name).mkdir()
        source = shutil.copy(case, folder / f"{name}.onnx")
        execute(*prefix, COMMAND, "compile", source, *options.split(), cwd=place)
        results.append({path.name: path.read_bytes() for path in place.iterdir()})
    assert len(results[0]) >= 2
    assert results[0] == results[1]


def cmake(source, *settings):
    prefix = f"-DCMAKE_PREFIX_PATH={COMMAND.resolve().parent.parent}"
    execute("cmake", "-S", source, "-B", "out dir", "-GNinja", prefix, *settings)
    execute("cmake", "--build", "out dir", "--parallel", "1")


def test_the_examples_build_with_cmake(folder):
    flags = " ".join(STRICT)
    settings = f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}", "-DCMAKE_CXX_COMPILER=g++"
    cmake(ROOT / "examples", f"-DMODEL={folder}/dense.onnx", *settings)
    run_c_example("out dir/run_model")
    with open("x.bin", "rb") as samples:
        classes = execute("out dir/classify", stdin=samples).stdout.split()
    assert list(map(int, classes)) == FUNCTION(X).argmax(1).tolist()


def test_cmake_compiles_again_when_external_data_changes(folder):
    save(dense_layer()[0], "m.onnx", save_as_external_data=True, location="data")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        # GNU ld's own list of dependencies breaks a path at a space, and so it would link again.
        set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
        project(user C)
        find_package(Nicolo REQUIRED)
        nicolo_add_model(model m.onnx SHARED WEIGHTS model.nicolo/w OPTIONS --dim batch=3)
        add_executable(run {ROOT}/examples/c/run_model.c)
        target_link_libraries(run PRIVATE model)""")
    cmake(".")
    run_c_example("out dir/run")
    assert "no work to do" in execute("cmake", "--build", "out dir").stdout
    (folder / "data").touch()
    assert "Compiling the model" in execute("cmake", "--build", "out dir").stdout
