"""Times eager operators beside NumPy: the first call, small arrays and large ones."""

import os
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nicolo
from nicolo import ops


def best(*calls: Callable[[], object], number: int) -> list[float]:
    """Seconds for one call of each. They take turns, so that a noisy moment hits all alike."""
    rounds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(15)]
    return [min(times) / number for times in zip(*rounds, strict=True)]


def first_calls() -> None:
    x, image = np.ones((8, 8), np.float32), np.ones((1, 8, 8, 8), np.float32)
    calls: dict[str, Callable[[], object]] = {
        "add": lambda: ops.add(x, x),
        "exp": lambda: ops.exp(x),
        "softmax": lambda: ops.softmax(x),
        "mat_mul": lambda: ops.mat_mul(x, x),
        "conv": lambda: ops.conv(image, image),
    }
    print("| First call | ms |\n|---|---|")
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        print(f"| `{name}` | {(time.perf_counter() - start) * 1e3:.0f} |")


def warm_calls() -> None:
    fused = nicolo.trace(lambda a, b: (a + b) * a - b)
    print("\n| Warm call | Elements | Nicolo, µs | NumPy, µs | Ratio |\n|---|---|---|---|---|")
    for size, number in (16, 20_000), (100_000, 200), (10_000_000, 2):
        a, b = np.random.default_rng(0).uniform(1, 2, (2, size)).astype(np.float32)
        out = np.empty_like(a)
        pairs: dict[str, tuple[Callable[..., Any], Callable[..., Any], tuple[Any, ...]]] = {
            "add(a, b)": (ops.add, np.add, (a, b)),
            "mul(a, 2.0)": (ops.mul, np.multiply, (a, 2.0)),
            "div(a, b)": (ops.div, np.divide, (a, b)),
            "exp(a)": (ops.exp, np.exp, (a,)),
            "add(a, b, out=c)": (partial(ops.add, out=out), partial(np.add, out=out), (a, b)),
            "(a + b) * a - b, traced": (fused, lambda a, b: (a + b) * a - b, (a, b)),
        }
        for name, (*functions, operands) in pairs.items():
            ours, theirs = best(*(partial(f, *operands) for f in functions), number=number)
            times = f"{ours * 1e6:.2f} | {theirs * 1e6:.2f} | {ours / theirs:.2f}"
            print(f"| `{name}` | {size:,} | {times} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NICOLO_CACHE_DIR"] = empty
        first_calls()
        warm_calls()
