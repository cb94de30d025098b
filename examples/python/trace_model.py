"""Writes a small network as a Python function, runs it eagerly and traced, and saves it as ONNX.

python trace_model.py network.onnx
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import nicolo
from nicolo import ops

random = np.random.default_rng(0)
filters = random.standard_normal((8, 3, 3, 3), np.float32)
weights = random.standard_normal((8, 10), np.float32)


def network(images: Any) -> Any:
    features = ops.relu(ops.conv(images / 255, filters, strides=[2, 2]))
    return ops.softmax(ops.reduce_mean(features, [2, 3], keepdims=0) @ weights)


images = random.uniform(0, 255, (4, 3, 32, 32)).astype(np.float32)
traced = nicolo.trace(network)
print("largest difference:", np.abs(traced(images) - network(images)).max())
Path(sys.argv[1]).write_bytes(traced.to_onnx())
