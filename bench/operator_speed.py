"""Times each operator beside ONNX Runtime, and prints the worst ratios first, as Markdown."""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from engines import load_nicolo, load_onnxruntime
from operator_cases import CASES
from operator_models import SIZES, Case
from workloads import Run

GOAL = 0.9
RANDOM = "Random|Bernoulli|Multinomial"
# ONNX Runtime has no kernel for these, and refuses their function bodies too.
REFUSED_FUNCTIONS = {"SwiGLU", "ai.onnx.preview::FlexAttention"}
REFUSED_FUNCTIONS |= {"GeGLU", "GroupedMatMul", "LogCumSumExp", "Pack", "Unpack"}
# Of the largest expected value, by the bytes in a float.
TOLERANCES = {2: 1e-2, 4: 2e-4, 8: 1e-6}


def without_case() -> tuple[list[str], list[str]]:
    """The registry's operators that lack a case: those that ONNX Runtime runs, and the others."""
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

    def full(domain: str, name: str) -> str:
        return f"{domain}::{name}".removeprefix("::")

    command = [sys.prefix + "/bin/nicolo", "kernels", "list", "--json"]
    registry = {row["op"] for row in json.loads(subprocess.check_output(command))["kernels"]}
    missing = registry - {full(case.domain, case.name) for case in CASES}
    runnable = {full(kernel.domain, kernel.op_name) for kernel in get_all_opkernel_def()}
    for schema in onnx.defs.get_all_schemas():
        if schema.has_function or schema.has_context_dependent_function:  # type: ignore[attr-defined]
            runnable.add(full(schema.domain, schema.name))
    runnable -= REFUSED_FUNCTIONS
    return sorted(missing & runnable), sorted(missing - runnable)


def agree(case: Case, ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(agree(case, *pair) for pair in pairs)
    if isinstance(theirs, dict):
        return bool(ours == theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if re.match(RANDOM, case.name) or np.array_equal(ours, theirs):
        return True
    if theirs.dtype.kind == "f":
        allowed = TOLERANCES[theirs.itemsize] * float(np.abs(theirs).max())
    elif theirs.itemsize == 1 and re.search("^Q|Quantize|Resize", case.name):
        allowed = 1  # Rounding may land one step away.
    else:
        return False
    return bool(np.abs(np.subtract(ours, theirs, dtype=float)).max() <= allowed)


def best_time(run: Run, feed: dict[str, Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 2:
        run(feed)
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class Timing:
    case: Case
    ours: list[float]
    theirs: list[float]

    def ratio(self, size: int = 1) -> float:
        return self.theirs[size] / self.ours[size]


def measure(case: Case, threads: int) -> Timing:
    model, feeds = case.model(), [case.feed(size) for size in range(len(SIZES))]
    ours = load_nicolo(model, threads)
    timing = Timing(case, [math.inf] * len(feeds), [math.inf] * len(feeds))

    def take_turn(run: Run, best: list[float]) -> None:
        for size, seconds in enumerate([0.001, 0.012]):
            best[size] = min(best[size], best_time(run, feeds[size], seconds))

    # A noisy moment must not pass for a loss, so both engines get more turns at a close case.
    for turn in range(3):
        theirs = load_onnxruntime(model, threads)
        for size, feed in zip(SIZES, feeds if turn == 0 else [], strict=False):
            if not agree(case, ours(feed), theirs(feed)):
                raise ValueError(f"the outputs differ on the {size} input")
        take_turn(theirs, timing.theirs)
        del theirs  # Its threads would spin on.
        take_turn(ours, timing.ours)
        if not 0.5 < timing.ratio() < 1.1:
            break
    return timing


def report(timings: list[Timing], rows: int | None) -> None:
    print("| Large | Nicolo, µs | ONNX Runtime, µs | Small | Case |\n|---|---|---|---|---|")
    for each in sorted(timings, key=Timing.ratio)[:rows]:
        times = f"{each.ours[1] * 1e6:.0f} | {each.theirs[1] * 1e6:.0f}"
        print(f"| {each.ratio():.2f} | {times} | {each.ratio(0):.2f} | `{each.case.label}` |")
    operators = {(each.case.domain, each.case.name) for each in timings}
    print(f"\n{len(timings)} cases of {len(operators)} operators.")
    for size, name in enumerate(SIZES):
        ratios = [each.ratio(size) for each in timings]
        mean, below = statistics.geometric_mean(ratios), sum(ratio < GOAL for ratio in ratios)
        print(f"On {name} inputs the geometric mean is {mean:.2f}x, and {below} are below {GOAL}x.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench operators", description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", default="", metavar="REGEX", help="only cases that start so: Reduce")
    add("--threads", type=int, default=1, help="default: 1")
    add("--rows", type=int, help="print only so many of the worst cases")
    add("--compile-only", action="store_true", help="fill the cache, and time nothing")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    forgotten, unsupported = without_case()
    if forgotten:
        sys.exit(f"bench/operator_cases.py has no case for {', '.join(forgotten)}")
    cases = [case for case in CASES if re.match(rf"(\w+\.)?({options.only})", case.label)]
    if not cases:
        sys.exit(f"no case starts with {options.only}")
    if options.compile_only:
        with ThreadPoolExecutor(options.threads) as pool:
            compiles = [pool.submit(load_nicolo, case.model(), 1) for case in cases]
        outcomes = zip(cases, compiles, strict=True)
        faults = [f"{case.label}: {job.exception()}" for case, job in outcomes if job.exception()]
        sys.exit("\n".join(faults) or None)
    timings, faults = [], []
    for case in cases:
        try:
            timings.append(measure(case, options.threads))
        except Exception as error:  # One case must not end the whole comparison.
            faults.append(f"{case.label}: {error}")
    if timings:
        report(timings, options.rows)
    print(f"ONNX Runtime cannot run {', '.join(unsupported)}.")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
