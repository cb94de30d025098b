"""Results do not depend on threads, and sessions can be shared between them."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import assert_same, command, dense_layer, execute, model, random, save, session

MODELS = {
    "matmul": (dense_layer(300, 200)[0], (257, 300)),
    "convolution": (
        model(
            "g (float[n, 32, h, w] x) => (float[] y) { y = Conv<pads = [1, 1, 1, 1]>(x, k) }",
            k=random(48, 32, 3, 3),
        ),
        (2, 32, 37, 41),
    ),
    "softmax": (model("g (float[a, b] x) => (float[a, b] y) { y = Softmax(x) }"), (301, 1001)),
    "sum": (model("g (float[a, b] x) => (float[1, 1] y) { y = ReduceSum(x) }"), (1001, 1001)),
}


@pytest.mark.parametrize("name", MODELS)
def test_same_bits_at_any_thread_count(name):
    proto, shape = MODELS[name]
    feed = {"x": random(*shape)}
    results = {session(proto, threads).run(None, feed)[0].tobytes() for threads in (1, 2, 3, 8)}
    assert len(results) == 1


def test_many_threads_call_one_session():
    proto, function = dense_layer(100, 100)
    engine = session(proto, threads=2)
    inputs = [random(1 + 7 * (i % 50), 100, seed=i) for i in range(200)]
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda x: engine.run(None, {"x": x})[0], inputs))
    assert_same(results, list(map(function, inputs)), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_session_survives_fork():
    proto, shape = MODELS["matmul"]
    engine, feed = session(proto, threads=2), {"x": random(*shape)}
    before = engine.run(None, feed)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(engine.run(None, feed), before, 0, 0), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


NOISE = model("g () => (float[200000] y) { y = RandomUniform<shape = [200000], seed = 1.0>() }")


def test_threads_draw_from_one_seeded_series():
    def draw_numbers(engine):
        return engine.run(None, {})[0][:4].tobytes()

    sequential, shared = session(NOISE), session(NOISE)
    expected = {draw_numbers(sequential) for _ in range(40)}
    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(draw_numbers, [shared] * 40)) == expected
    assert len(expected) == 40


SEEDED_CONTEXTS = """#include "m.h"
#include <cassert>

float drawNumber(nicolo::Context &context) { return context.run({})[0].as<float>()[0]; }

int main() {
  float first = 0, second = 0;
  {
    nicolo::Context a(m_describe()), b(m_describe());
    first = drawNumber(a);
    second = drawNumber(a);
    float other = drawNumber(b);
    assert(first != second && other != first && other != second);
  }
  uint64_t counter = 0;
  nicolo::Context a(m_describe(), {.randomCounter = &counter});
  nicolo::Context b(m_describe(), {.randomCounter = &counter}), only(m_describe());
  assert(drawNumber(a) == first && drawNumber(b) == second && drawNumber(only) == first);
}"""


def test_contexts_that_exist_at_once_draw_different_numbers(folder):
    command("compile", save(NOISE, "m.onnx"), "-o", "libm.a")
    (folder / "main.cpp").write_text(SEEDED_CONTEXTS)
    execute("g++", "-std=c++20", "main.cpp", "libm.a", "-o", "main")
    execute("./main")


@pytest.mark.parametrize(
    "call",
    [
        "engine.run(None, {'x': x})",
        "engine.run(None, {'x': SlowArray()})",
        "nicolo.ops.sin(x[::2])",
        "nicolo.ops.sin(SlowArray())",
    ],
)
def test_interpreter_exits_during_a_run(call, folder):
    save(model("g (float[n] x) => (float[n] y) { y = Sin(x) }"), "m.onnx")
    program = f"""import threading, time, nicolo, numpy as np
engine, x = nicolo.InferenceSession("m.onnx"), np.ones(100_000, np.float32)
class SlowArray:
    def __array__(self, dtype=None, copy=None):
        time.sleep(0.002)
        return x
class SlowFinalizer:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
def run_forever():
    while True:
        {call}
{call}
time.finalizer = SlowFinalizer()
for _ in range(3):
    threading.Thread(target=run_forever, daemon=True).start()
time.sleep(0.05)"""
    assert execute(sys.executable, "-c", program, timeout=120).stderr == ""
