"""Batch inference with Ray Data: adds a model's outputs as columns to a Parquet data set.

    python ray_batch.py model.onnx rows/ scored/ [--workers 2] [--address auto]

Each input of the model is the column of that name. It needs `pip install "ray[data]"`.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import nicolo


class Scorer:
    def __init__(self, session: nicolo.InferenceSession) -> None:
        # The session arrives as a pickle, and compiles for this host unless its cache has it.
        self.session = session

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        feed = {port.name: np.stack(batch[port.name]) for port in self.session.get_inputs()}
        names = [port.name for port in self.session.get_outputs()]
        return batch | dict(zip(names, self.session.run(names, feed), strict=True))


def keep_cluster_private(home: Path) -> None:
    """Makes a local cluster stay on loopback, report no usage, and ask for no cloud metadata."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On Linux too, this means loopback.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # Even with usage reports off, Ray asks which cloud it is on unless its home has this file.
    os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    os.environ["HOME"] = str(home)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("rows", help="a Parquet file, or a folder of them")
    parser.add_argument("scored", help="the folder to write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--address", help="of a Ray cluster (default: start a local one)")
    arguments = parser.parse_args()

    session = nicolo.InferenceSession(
        arguments.model, nicolo.SessionOptions(intra_op_num_threads=1)
    )
    with tempfile.TemporaryDirectory() as home:
        if not arguments.address:
            keep_cluster_private(Path(home))
        import ray  # It reads some of those settings on import.

        if arguments.address:
            ray.init(arguments.address)
        else:
            cpus = arguments.workers + 2  # The others list, read and write files.
            ray.init("local", num_cpus=cpus, resources={"TPU": 0}, include_dashboard=False)
        rows = ray.data.read_parquet(arguments.rows, override_num_blocks=4 * arguments.workers)
        rows.map_batches(
            Scorer,
            fn_constructor_args=[session],
            compute=ray.data.ActorPoolStrategy(size=arguments.workers),
            num_cpus=1,
            batch_size=256,
        ).write_parquet(arguments.scored)
        ray.shutdown()


if __name__ == "__main__":
    main()
