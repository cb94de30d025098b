"""One engine with one model in a process of its own, so that no two thread pools meet."""

import multiprocessing
import statistics
import time
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from engines import LOADERS
from workloads import Workload, perform

# What the worker's process holds between requests.
held: dict[str, Any] = {}


def status_bytes(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0])


def load(engine: str, path: Path, threads: int) -> None:
    held["run"] = LOADERS[engine](path, threads)
    held["loaded"] = status_bytes("RssAnon")


def outputs(workload: Workload) -> list[Any]:
    held["workload"] = workload
    return list(perform(held["run"], workload))


def median_time(seconds: float) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # The peak of memory starts anew.
    run, workload = held["run"], held["workload"]
    if hasattr(run, "repeat"):  # A C program times itself.
        own: list[float] = run.repeat(workload, seconds)[1].tolist()
        return statistics.median(own[1:] or own)
    task, arguments = (
        (run, [workload]) if isinstance(workload, dict) else (perform, [run, workload])
    )
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        task(*arguments)
        times.append(time.perf_counter() - start)
    # The first run refills the caches, unless it is so long that they do not matter.
    return statistics.median(times[1:] or times)


def working_bytes() -> int:
    """The most private memory held in the last turn, beyond that of the loaded model."""
    return status_bytes("VmHWM") - status_bytes("RssFile") - int(held["loaded"])


class Worker(ProcessPoolExecutor):
    """Starts to load the model at once, so that several workers load side by side."""

    def __init__(self, engine: str, path: Path, threads: int) -> None:
        super().__init__(1, multiprocessing.get_context("forkserver"))
        self.loaded = self.submit(load, engine, path, threads)

    def outputs(self, workload: Workload) -> Future[list[Any]]:
        self.loaded.result()
        return self.submit(outputs, workload)

    def median_time(self, seconds: float) -> float:
        """Times the workload that `outputs` was last given."""
        time.sleep(0.05)  # The engine that ran last spins for a while before it sleeps.
        return self.submit(median_time, seconds).result()

    def working_bytes(self) -> int:
        return self.submit(working_bytes).result()
