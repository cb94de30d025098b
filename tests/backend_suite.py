"""ONNX's backend suite as parameters for pytest, with the tests that are expected to fail."""

import re
import warnings

import numpy as np
import onnx.backend.test
import pytest

import nicolo

WRONG_VALUES = pytest.RaisesExc(AssertionError, match="Mismatched elements")
# The pattern of the tests' names, why they fail, and the error. Any other outcome is a failure.
EXPECTED_FAILURES = [
    (
        r"bernoulli.*|training_dropout(_default)?(_mask)?",
        "expects NumPy's random draws",
        WRONG_VALUES,
    ),
    (
        r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "counts what overhangs the padding, which PyTorch and ONNX Runtime do not",
        WRONG_VALUES,
    ),
    (
        r"logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?",
        "the old body rounds the result away, in ONNX's own reference too",
        WRONG_VALUES,
    ),
    (
        r"gradient_of_.*",
        "Gradient is refused",
        pytest.RaisesExc(nicolo.CompileError, match=r"(?s)not supported.*::Gradient"),
    ),
    (
        r"image_decoder_decode_(jpeg2k|tiff|webp)_rgb",
        "the format is refused",
        pytest.RaisesExc(nicolo.Error, match="(JPEG 2000|TIFF|WebP) images are not supported"),
    ),
    (r"image_decoder_decode_jpeg_.*", "expects libjpeg's rounding", WRONG_VALUES),
]


class Suite(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *arguments, **options):
        """ONNX takes each tensor of a sequence for a list, which fails on a scalar."""
        if isinstance(ref_outputs, np.ndarray):
            ref_outputs, outputs = [ref_outputs], [outputs]
        super().assert_similar_outputs(ref_outputs, outputs, *arguments, **options)


def expected_failures(name):
    return [
        pytest.mark.xfail(reason=reason, raises=error, strict=True)
        for pattern, reason, error in EXPECTED_FAILURES
        if re.fullmatch(pattern, name)
    ]


def add_seeds(model):
    """Without a seed, ten random draws would match NumPy's in about one run in 60."""
    for node in model.graph.node:
        is_seeded = any(attribute.name == "seed" for attribute in node.attribute)
        if node.op_type in ("Bernoulli", "RandomUniformLike") and not is_seeded:
            node.attribute.append(onnx.helper.make_attribute("seed", 1.0))
    return model


def cpu_tests(backend):
    """The tests by category, such as "OnnxBackendNodeModelTest". Each is called with None."""

    class SeededBackend(backend):
        @classmethod
        def prepare(cls, model, *arguments, **options):
            return super().prepare(add_seeds(model), *arguments, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the expected values overflows on purpose.
        categories = Suite(SeededBackend, __name__).test_cases

    def parameters(category, tests):
        marks = [pytest.mark.full] if category == "OnnxBackendRealModelTest" else []
        for name, test in sorted(vars(tests).items()):
            if name.endswith("_cpu"):
                short = name.removeprefix("test_")[:-4]
                yield pytest.param(test, id=short, marks=marks + expected_failures(short))

    return {category: list(parameters(category, tests)) for category, tests in categories.items()}
