"""Many runs and many loads give right answers, and leave memory flat."""

import gc
import resource
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest

from harness import assert_same, command, dense_layer, random, save, session

DENSE, FUNCTION = dense_layer(64, 64)
SLACK_BYTES = 8 << 20


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modèles à l'essai")
    command("compile", save(DENSE, folder / "réseau dense.onnx"), "-o", folder / "libdense.so")
    return folder / "libdense.so"


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("runs", [8_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_eight_threads_on_one_session(runs, library):
    engine, feeds = session(library, threads=2), [{"x": random(n, 64)} for n in range(0, 130, 3)]
    results = [engine.run(None, feed)[0] for feed in feeds]
    assert_same(results, [FUNCTION(feed["x"]) for feed in feeds], atol=1e-4)

    def count_right(count, seed):
        order = islice(cycle(np.random.default_rng(seed).integers(len(feeds), size=499)), count)
        return sum(np.array_equal(engine.run(None, feeds[n])[0], results[n]) for n in order)

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(count_right, [500] * 8, range(8))) == 4000
        before = resident_bytes()
        assert sum(threads.map(count_right, [runs // 8] * 8, range(8))) == runs
        assert resident_bytes() - before < SLACK_BYTES


@pytest.mark.parametrize("loads", [100, pytest.param(1000, marks=pytest.mark.full)])
def test_loads_and_unloads(loads, library):
    x = random(500, 64)

    def usage_after(count):
        for _ in range(count):
            assert_same(session(library, threads=2).run(None, {"x": x}), [FUNCTION(x)], atol=1e-4)
        return resident_bytes(), sum(
            len([*Path("/proc/self", n).iterdir()]) for n in ("fd", "task")
        )

    (before, handles), (after, later_handles) = usage_after(10), usage_after(loads)
    assert after - before < SLACK_BYTES
    assert later_handles <= handles
