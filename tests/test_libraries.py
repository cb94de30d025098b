"""Unchanged libraries give the same results on Nicolo as on ONNX Runtime, and Ray scales it out."""

import pickle

import numpy as np
import pytest

from harness import ROOT, assert_same, dense_layer, execute, random, save
from libraries import LIBRARIES, Tasks, environment, python

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def result_of(tmp_path_factory):
    tasks = Tasks(tmp_path_factory.mktemp("libraries"))

    def run(library, engine):
        result = tasks.folder / f"{library}.{engine}"
        if not result.exists():
            tasks.run(library, engine)
        return pickle.loads(result.read_bytes())

    return run


@pytest.mark.parametrize("engine", ["nicolo", "nicolo without onnxruntime"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_same_results(result_of, library, engine):
    # On Piper's samples, which reach 1, ONNX Runtime differs by 7e-5 from itself unoptimised.
    tolerance = 5e-4 if library == "piper" else 1e-4
    assert_same(result_of(library, engine), result_of(library, "onnxruntime"), atol=tolerance)


RAY_SCRIPT = """import subprocess, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
x = np.load("x.npy")
rows = pa.table({"id": range(len(x)), "x": pa.FixedSizeListArray.from_arrays(x.ravel(), 19)})
pq.write_to_dataset(rows, "rows", max_rows_per_file=500, row_group_size=500)
subprocess.run([sys.executable, sys.argv[1], "dense.onnx", "rows", "scored"], check=True)
scored = pq.read_table("scored").sort_by("id")
np.save("y.npy", np.array(scored["y"].to_pylist(), np.float32))
"""


def test_ray_example_on_two_workers(tmp_path):
    proto, function = dense_layer()
    save(proto, tmp_path / "dense.onnx")
    np.save(tmp_path / "x.npy", x := random(4000, 19))
    # The cluster gets a network of its own, with nothing in it but the loopback interface.
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    example = ROOT / "examples" / "python" / "ray_batch.py"
    settings = {**environment(), "NICOLO_CACHE_DIR": str(tmp_path / "cache")}
    execute(*isolated, "-", python(), "-c", RAY_SCRIPT, example, cwd=tmp_path, env=settings)
    assert_same(np.load(tmp_path / "y.npy"), function(x))
    assert len(list(tmp_path.glob("cache/v1/*.so"))) == 1
