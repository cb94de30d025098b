"""Checks each engine's outputs for one model, and then times the engines in turns."""

import argparse
import json
import re
import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from arithmetic import operations
from engines import OURS, THROUGH_C
from models import MODELS
from results import Result
from sources import CACHE
from worker import Worker


@contextmanager
def noting_failure(faults: dict[str, str], engine: str) -> Iterator[None]:
    """An engine that refuses one model, or crashes on it, must not end the whole comparison."""
    try:
        yield
    except Exception as error:
        faults[engine] = " ".join(str(error).split())[:200]


def record_of(name: str, engine: str, threads: int) -> Path:
    return CACHE / "peer-times" / f"{name} {engine} {threads}.json"


def recall(name: str, engine: str, threads: int) -> dict[str, float]:
    """A peer's latest times, by input."""
    record = record_of(name, engine, threads)
    return json.loads(record.read_text()) if engine not in OURS and record.exists() else {}


def remember(result: Result) -> None:
    for engine in result.seconds.keys() - OURS:
        key = result.model, engine, result.threads
        record_of(*key).parent.mkdir(parents=True, exist_ok=True)
        record_of(*key).write_text(
            json.dumps(recall(*key) | {result.label: result.seconds[engine]})
        )


def take_turns(workers: dict[str, Worker], options: argparse.Namespace) -> dict[str, float]:
    rounds = [
        {engine: worker.median_time(options.seconds) for engine, worker in workers.items()}
        for _ in range(options.rounds)
    ]
    return {engine: statistics.median(turns[engine] for turns in rounds) for engine in workers}


def measure(name: str, options: argparse.Namespace) -> Iterator[Result]:
    model = MODELS[name]
    inputs = {
        label: make() for label, make in model.timed.items() if re.match(options.input, label)
    }
    if not inputs:
        return
    path = model.fetch()
    work = {label: operations(name, label, path, workload) for label, workload in inputs.items()}
    with ExitStack() as outer:
        oracle = outer.enter_context(Worker(model.oracle, path, 1))
        expected = {}
        for threads in options.threads:
            known = {e: recall(name, e, threads) for e in options.engines if options.reuse_peers}
            known = {e: times for e, times in known.items() if times.keys() >= inputs.keys()}
            with ExitStack() as stack:
                engines = [engine for engine in options.engines if engine not in known]
                workers = {e: stack.enter_context(Worker(e, path, threads)) for e in engines}
                for label, workload in inputs.items():
                    if label not in expected:
                        expected[label] = oracle.outputs(workload)
                    faults: dict[str, str] = {}
                    running = {}
                    for engine, worker in workers.items():
                        if engine == THROUGH_C and not isinstance(workload, dict):
                            continue  # The C program repeats single runs only.
                        with noting_failure(faults, engine):
                            outputs = worker.outputs(workload).result()
                            error = model.error(outputs, expected[label].result())
                            if not error <= model.tolerance:
                                faults[engine] = f"its outputs are off by {error:.2g}"
                            running[engine] = worker
                    expected[label].result()
                    seconds = take_turns(running, options)
                    seconds |= {engine: times[label] for engine, times in known.items()}
                    memory = running["nicolo"].working_bytes() if "nicolo" in running else None
                    result = Result(
                        model.family, name, label, threads, seconds, faults, work[label], memory
                    )
                    remember(result)
                    yield result
