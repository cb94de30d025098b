"""Writes the initial inputs of a fuzzer.

usage: write_seeds.py compile|image DIRECTORY
"""

import random
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from PIL import Image

MAX_MODEL_BYTES = 8192


def write_models(directory):
    """One case of each operator in ONNX's backend suite, so that loading them is quick."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    random.Random(0).shuffle(cases)
    operators = set()
    for case in cases:
        graph = case.model.graph
        if len(graph.node) > 1 or graph.node[0].op_type in operators:
            continue
        # Exporters write sizes and axes as constants.
        for port, value in zip(graph.input, case.data_sets[0][0], strict=False):
            if isinstance(value, np.ndarray) and value.dtype == np.int64 and value.size <= 8:
                graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        if case.model.ByteSize() <= MAX_MODEL_BYTES:
            operators.add(graph.node[0].op_type)
            onnx.save(case.model, directory / f"{case.name}.onnx")
    for path in Path(__file__).parents[1].glob("cases/*/model.onnx"):
        if path.stat().st_size <= MAX_MODEL_BYTES:
            shutil.copyfile(path, directory / f"{path.parent.name}.onnx")


def write_images(directory):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 17, 3), np.uint8))
    for mode, suffixes in {
        "RGB": ["png", "jpg", "bmp", "ppm"],
        "L": ["png", "jpg", "bmp", "pgm"],
        "RGBA": ["png", "bmp"],
        "P": ["png", "bmp"],
        "1": ["png", "bmp"],
        "CMYK": ["jpg"],
    }.items():
        for suffix in suffixes:
            image.convert(mode).save(directory / f"{mode}.{suffix}")
    image.save(directory / "progressive.jpg", progressive=True)
    image.save(directory / "restart.jpg", restart_marker_blocks=1, subsampling=1, optimize=True)
    image.convert("P").save(directory / "transparent.png", transparency=1)
    for suffix in "png", "pgm":
        image.convert("L").convert("I;16").save(directory / f"16-bit.{suffix}")


kind, output_directory = sys.argv[1], Path(sys.argv[2])
output_directory.mkdir(parents=True, exist_ok=True)
{"compile": write_models, "image": write_images}[kind](output_directory)
