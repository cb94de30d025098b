"""Measures this process's first run of a model: start.py ENGINE MODEL THREADS WORKLOAD."""

import json
import pickle
import resource
import sys
import time
from pathlib import Path

from engines import ENGINES
from workloads import perform


def private_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0])


engine, model, threads, workload_file = sys.argv[1:]
workload = pickle.loads(Path(workload_file).read_bytes())
before, began = private_bytes(), time.perf_counter()
run = ENGINES[engine](Path(model), int(threads))
perform(run, workload)
measured = {
    "seconds": time.perf_counter() - began,
    "private_bytes": private_bytes() - before,
    "compiler_peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss,
}
print(json.dumps(measured))
