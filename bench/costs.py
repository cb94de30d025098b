"""What a model costs before its second run: time to compile and to start, memory and disk."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from models import MODELS
from results import print_head, print_row

HERE = Path(__file__).parent
STARTS = 3


@dataclass(frozen=True, order=True)
class Start:
    """One process's import of an engine, load of a model and first run, as start.py reports it."""

    seconds: float
    private_bytes: int
    compiler_peak_bytes: int


def start(engine: str, path: Path, threads: int, folder: Path) -> Start:
    command = [sys.executable, HERE / "start.py", engine, path, threads, folder / "workload"]
    environment = os.environ | {"NICOLO_CACHE_DIR": str(folder / "cache")}
    return Start(**json.loads(subprocess.check_output(list(map(str, command)), env=environment)))


def megabytes(size: float) -> str:
    return f"{size / 1e6:.{0 if size > 1e7 else 2}f}"


def print_costs(names: list[str], threads: int) -> None:
    print("Times are of import, load and first run. Memory is what these add to Python's.")
    times = ["ORT start, s", "First compile, s", "Cached start, s"]
    memory = ["ORT private, MB", "Private, MB", "Compiler peak, MB"]
    print_head(["Model", "File, MB", "Library, MB", *times, *memory])
    for name in names:
        path, make = MODELS[name].fetch(), next(iter(MODELS[name].timed.values()))
        # The cache distrusts the time stamps of a file that has only just been written.
        time.sleep(max(0, path.stat().st_mtime + 2 - time.time()))
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "workload").write_bytes(pickle.dumps(make()))
            first = start("nicolo", path, threads, folder)
            peer, warm = (
                sorted(start(engine, path, threads, folder) for _ in range(STARTS))[STARTS // 2]
                for engine in ("onnxruntime", "nicolo")
            )
            library = max(file.stat().st_size for file in folder.rglob("*.so"))
        print_row(
            [
                name,
                megabytes(path.stat().st_size),
                megabytes(library),
                f"{peer.seconds:.2f}",
                f"{first.seconds:.2f} ({first.seconds / peer.seconds:.1f}x as long)",
                f"{warm.seconds:.2f} ({peer.seconds / warm.seconds:.1f}x as fast)",
                megabytes(peer.private_bytes),
                f"{megabytes(warm.private_bytes)} ({warm.private_bytes / peer.private_bytes:.0%})",
                megabytes(first.compiler_peak_bytes),
            ]
        )
