"""The benchmark's models match ONNX Runtime from Python, from the command and from C."""

import numpy as np
import onnx
import onnx.version_converter
import pytest

from c_program import CProgram
from families.encoders import text
from harness import command, ort, reference, session
from models import SUITE
from real_models import check_model, workloads

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", SUITE)
def test_from_python(name):
    check_model(SUITE[name])


def test_quantised_model_matches_the_reference():
    """Any one input may meet a rounding that goes the other way, but most must not."""
    model = SUITE["minilm-int8"]
    # The reference has DequantizeLinear only from opset 19.
    proto = onnx.version_converter.convert_version(onnx.load(model.fetch()), 19)
    engine, oracle = session(model.fetch()), reference(proto)
    feeds = [text(batch, length)() for batch in (1, 2) for length in (3, 7, 11, 16)]
    errors = [model.error(engine.run(None, feed), oracle(feed)) for feed in feeds]
    assert sum(error <= 1e-3 for error in errors) >= 6
    assert max(errors) <= model.tolerance


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_from_c_and_the_command(name, tmp_path):
    model = SUITE[name]
    path = model.fetch()
    oracle, program, graph = ort(path), CProgram(path, tmp_path), onnx.load(path).graph
    for feed in workloads(model):
        expected = oracle(feed)
        inputs = [feed[argument.name] for argument in graph.input]
        assert model.error([program(*inputs)], expected[:1]) <= model.tolerance

        files = [tmp_path / f"{position}.npy" for position in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        command("run", program.library, *files, "--output-dir", tmp_path)
        outputs = [np.load(tmp_path / f"{output.name}.npy") for output in graph.output]
        assert model.error(outputs, expected) <= model.tolerance
