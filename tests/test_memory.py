"""What a run allocates is counted, and is freed once it is no longer needed."""

import io
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nicolo
from harness import assert_same, command, execute, model, save, session

MEBIBYTE = 1 << 20

# Prints the status, the peak of the run and that of the allocator, and the bytes that are left.
COUNTING_PROGRAM = r"""
#include "m.h"
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static size_t live_bytes, peak_bytes;

static void *allocate(void *self, size_t bytes, size_t alignment) {
  live_bytes += bytes;
  peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
static void deallocate(void *self, void *memory, size_t bytes) {
  live_bytes -= bytes;
  munmap(memory, bytes);
}
static size_t get_malloc_bytes(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

int main(int argc, char **argv) {
  static _Alignas(8) char data[1 << 20];
  int64_t count = fread(data, 1, sizeof data, fopen("x.bin", "rb"));
  const nicolo_type *type = m_describe()->inputs[0].type;
  nicolo_value input = {NICOLO_TENSOR, type->element_type, type->rank, &count, data}, *output;
  nicolo_context_options options = {sizeof options, 1, {NULL, allocate, deallocate}};
  options.memory_limit = atol(argv[1]);
  nicolo_context *context;
  m_create_context(&options, &context, NULL);
  size_t malloc_bytes = get_malloc_bytes();
  int status = m_run(context, &input, 1, &output, 1, NULL, NULL);
  size_t run_bytes = m_get_peak_bytes(context);
  m_release_output(output);
  m_destroy_context(context);
  size_t leaked_bytes = live_bytes + get_malloc_bytes() - malloc_bytes;
  printf("%d %zu %zu %zu", status, run_bytes, peak_bytes, leaked_bytes);
}"""


def build_counting_program(proto):
    """Returns a function from the input's bytes and a memory limit to what the program prints."""
    command("compile", save(proto, "m.onnx"), "-o", "libm.a")
    Path("main.c").write_text(COUNTING_PROGRAM)
    execute("gcc", "main.c", "libm.a", "-lm", "-pthread", "-o", "main")

    def run_program(data, memory_limit=0):
        Path("x.bin").write_bytes(data)
        return tuple(map(int, execute("./main", memory_limit).stdout.split()))

    return run_program


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_image_decoder_uses_the_allocator_and_obeys_the_limit(image_format):
    run_program = build_counting_program(
        model("g (uint8[n] x) => (uint8[h, w, 3] y) { y = ImageDecoder(x) }")
    )
    Image.new("RGB", (1024, 1024)).save(file := io.BytesIO(), image_format)
    status, run_bytes, allocated_bytes, leaked_bytes = run_program(file.getvalue())
    assert (status, leaked_bytes) == (0, 0)
    assert min(run_bytes, allocated_bytes) > 6 * MEBIBYTE  # The output has only 3 MiB.
    for limit in MEBIBYTE, 5 * MEBIBYTE:
        status, _, allocated_bytes, leaked_bytes = run_program(file.getvalue(), limit)
        assert (status, leaked_bytes) == (3, 0)
        assert allocated_bytes < 2 * limit


def create_string_loop(body):
    return model(
        f"""g (int64 trip_count) => (string[1] y) {{
            y = Loop(trip_count, , seed) <body = step (int64 i, bool on, string[1] old)
                => (bool proceed, string[1] new) {{
                proceed = Identity(on)
                {body}
            }}>
        }}""",
        seed=np.array(["a" * 100], object),
        three=3,
    )


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "body",
    [
        "text = Cast<to = 8>(i) new = StringConcat(seed, text)",
        """new = Loop(three, , old) <body = inner (int64 j, bool c, string[1] a)
            => (bool d, string[1] b) {
            d = Identity(c)
            text = Cast<to = 8>(i)
            b = StringConcat(seed, text)
        }>""",
    ],
    ids=["flat", "nested"],
)
def test_loop_frees_its_strings(body):
    run_program = build_counting_program(create_string_loop(body))
    status, _, allocated_bytes, leaked_bytes = run_program(np.int64(100_000).tobytes(), MEBIBYTE)
    assert (status, leaked_bytes) == (0, 0)
    assert allocated_bytes < MEBIBYTE


def test_loop_keeps_every_string_that_is_still_reachable():
    """Strings come from outside, and live on in a tensor, a substring, a sequence and a scan."""
    graph = """g (int64 count, string[1] x)
        => (string[1] outer, string[1] first, string[1, t] tokens,
            seq(string[1]) kept, string[n, 1] all) {
        outer = StringConcat(x, x)
        empty = SequenceEmpty<dtype = 8>()
        start, unused = StringSplit<delimiter = "-">(x)
        first, tokens, kept, all = Loop(count, , x, start, empty) <body = step
            (int64 i, bool on, string[1] old, string[1, a] old_tokens, seq(string[1]) list)
            => (bool proceed, string[1] new, string[1, b] new_tokens,
                seq(string[1]) longer, string[1] row) {
            proceed = Identity(on)
            text = Cast<to = 8>(i)
            row = StringConcat(outer, text)
            item = StringConcat(text, x)
            garbage = StringConcat(row, item)
            parts, counts = StringSplit<delimiter = "-">(garbage)
            is_early = Less(i, three)
            new = Where(is_early, garbage, old)
            new_tokens = If(is_early) <
                then_branch = a () => (string[1, c] r) { r = Identity(parts) },
                else_branch = b () => (string[1, c] r) { r = Identity(old_tokens) }>
            longer = SequenceInsert(list, item)
        }>
    }"""
    x, count = "p" * 150 + "-" + "q" * 150, 3000
    outputs = session(model(graph, three=3)).run(None, {"count": count, "x": [x]})
    first = f"{x}{x}22{x}"
    rows = [[f"{x}{x}{i}"] for i in range(count)]
    items = [np.array([f"{i}{x}"], object) for i in range(count)]
    expected = [np.array(value, object) for value in ([x + x], [first], [first.split("-")])]
    assert_same(outputs, [*expected, items, np.array(rows, object)])


def get_resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def create_grown_session(thread_count):
    """A session whose contexts each have held 64 MiB, and the resident size before that."""
    graph = """g (int64[1] n) => (float y) {
        ones = Expand(one, n)
        sums = CumSum(ones, axis)
        y = ReduceMax<keepdims = 0>(sums)
    }"""
    engine = session(model(graph, one=np.float32(1), axis=0), threads=1)
    engine.run(None, {"n": [1]})
    baseline = get_resident_bytes()
    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(lambda _: engine.run(None, {"n": [16 * MEBIBYTE]}), range(thread_count)))
    return engine, baseline


def wait_until_trimmed(baseline, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while get_resident_bytes() > baseline + 32 * MEBIBYTE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def fast_timer(monkeypatch):
    monkeypatch.setattr("nicolo.trimming.INTERVAL_SECONDS", 0.01)


@pytest.mark.usefixtures("fast_timer")
def test_idle_contexts_are_trimmed():
    engine, baseline = create_grown_session(4)
    wait_until_trimmed(baseline)
    assert engine.run(None, {"n": [5]}) == [5]


@pytest.mark.usefixtures("fast_timer")
def test_idle_contexts_are_trimmed_in_a_forked_child():
    engine, baseline = create_grown_session(1)

    def run_and_wait():
        engine.run(None, {"n": [16 * MEBIBYTE]})
        wait_until_trimmed(baseline)

    (child := multiprocessing.get_context("fork").Process(target=run_and_wait)).start()
    child.join()
    assert child.exitcode == 0


@pytest.fixture
def without_timer(monkeypatch):
    monkeypatch.setattr("nicolo.trimming.schedule_trim", lambda library: None)


def test_one_context_outlasts_a_short_pause(monkeypatch):
    libraries = []
    monkeypatch.setattr("nicolo.trimming.schedule_trim", libraries.append)
    _, baseline = create_grown_session(4)
    for _ in range(10):
        libraries[0].trim_idle_contexts()
    assert 48 * MEBIBYTE < get_resident_bytes() - baseline < 96 * MEBIBYTE


@pytest.mark.usefixtures("without_timer")
def test_small_runs_trim_contexts():
    engine, baseline = create_grown_session(4)
    assert get_resident_bytes() > baseline + 48 * MEBIBYTE
    for _ in range(128):
        engine.run(None, {"n": [1]})
    wait_until_trimmed(baseline, timeout_seconds=0)


@pytest.mark.usefixtures("without_timer")
def test_arena_shrinkage_entry_trims_the_context():
    engine, baseline = create_grown_session(1)
    options = nicolo.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    engine.run(None, {"n": [1]}, options)
    wait_until_trimmed(baseline, timeout_seconds=0)
