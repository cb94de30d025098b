"""Real models beyond the benchmark's suite, from many exporters, match ONNX Runtime."""

from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest

from engines import load_float64_reference, load_nicolo, load_onnxruntime
from families import encoders, published
from model import Model
from models import FURTHER, SUITE
from real_models import check_model
from sources import Converted, Exported
from workloads import noise

pytestmark = pytest.mark.full


def checked_on(source, *inputs):
    return Model("", source, {}, inputs)


def steady_the_spectrum(source, target):
    """Puts fixed values in place of those spectra, so that samples can be compared."""
    proto = onnx.load(source)
    (stft,) = (node for node in proto.graph.node if node.op_type == "STFT")
    nodes = [
        onnx.helper.make_node("Shape", ["unsteady"], ["unsteady shape"]),
        onnx.helper.make_node("Slice", ["steady", "origin", "unsteady shape"], stft.output),
    ]
    stft.output[0] = "unsteady"
    proto.graph.node.extend(nodes)
    for name, array in ("steady", 0.1 * noise(1, 20000, 11, 2)), ("origin", np.zeros(4, np.int64)):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(proto, target)


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def optimise_graph(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)
    assert "BiasGelu" in operators(target)


def optimise_transformer(source, target):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", 12, 384, opt_level=0).save_model_to_file(str(target))
    assert {"Attention", "SkipLayerNormalization"} <= operators(target)


def optimised_minilm(name, optimise):
    source = Converted(name, SUITE["minilm"].fetch, optimise)
    return checked_on(source, encoders.text(1, 16), encoders.text(3, 37))


# The benchmark's large inputs are left to it.
MODELS = {
    name: replace(model, timed=dict([next(iter(model.timed.items()))]))
    for name, model in FURTHER.items()
    if name not in published.RESIZED
}
MODELS |= {
    "kokoro-steady": checked_on(
        Converted("kokoro-steady", MODELS["kokoro"].fetch, steady_the_spectrum),
        *(partial(published.styled_phonemes, length) for length in (4, 13)),
    ),
    "minilm-optimised": optimised_minilm("minilm-optimised", optimise_graph),
    "minilm-fused": optimised_minilm("minilm-fused", optimise_transformer),
}
MODELS |= {
    f"{name}-dynamo": replace((SUITE | MODELS)[name], fetch=Exported(name, dynamo=True))
    for name in ("distilgpt2", "t5", "whisper", "vit", "detr")
}


@pytest.mark.parametrize("name", MODELS)
def test_published_model(name):
    check_model(MODELS[name])


@pytest.mark.parametrize(
    ("name", "label"), [("piper", "32x12 phonemes"), ("ocr-recogniser-sizes", "32x320 columns")]
)
def test_input_that_magnifies_rounding(name, label):
    """ONNX Runtime's result confirms the reference, which Nicolo computes too."""
    model = FURTHER[name]
    path, feed = model.fetch(), model.timed[label]()
    expected = load_float64_reference(path, 0)(feed)
    for load_engine in load_onnxruntime, load_nicolo:
        assert model.error(load_engine(path, 0)(feed), expected) <= model.tolerance
