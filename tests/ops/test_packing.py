"""Packed codes, and GGUF's block formats."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from single_node import assert_refused, check_node, given_results, integers, node_model

from harness import check, reference

GROUPINGS = [
    *({"bits": bits} for bits in (1, 3, 4, 8)),
    *({"radix": radix, "group_size": size} for radix, size in [(3, 5), (5, 3), (3, 39), (2, 62)]),
]


@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize("grouping", GROUPINGS, ids=str)
def test_pack_and_unpack(grouping, words):
    most = grouping.get("radix", 2 ** grouping.get("bits", 0)) - 1
    axis, options = int(words == TensorProto.UINT8), {"version": 29, **grouping}
    codes = [integers(np.uint8, *shape, high=most) for shape in [(3, 131), (67, 5), (0, 0), (1, 1)]]
    proto, feeds = node_model("Pack", [[x] for x in codes], axis=axis, **options)
    proto.graph.node[0].attribute.add(name="output_type", i=words, type="INT")
    packed = [reference(proto)(feed)[0] for feed in feeds]
    check(proto, *feeds, expected=reference(proto))
    cases = [[y, np.int64(x.shape[axis])] for x, y in zip(codes, packed, strict=True)]
    check_node("Unpack", cases, given_results([x] for x in codes), axis=axis, **options)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_formats(name):
    """Random bytes also give scales that are subnormal, infinite or NaN."""
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    cases = [[integers(np.uint8, 66 * size, seed=seed)] for seed in range(2)]
    options = {"format": name, "shape": [33, 2 * elements], "version": 29}
    check_node("DequantizePacked", cases, reference, rtol=0, atol=0, **options)


def test_gguf_weights_are_decoded_when_compiling():
    weights = integers(np.uint8, 8 * 144, high=63)
    options = {"format": "gguf:q4_k", "shape": [8, 256], "version": 29}
    check_node("DequantizePacked", [[weights], [weights]], reference, rtol=0, atol=0, **options)


@pytest.mark.parametrize(
    ("message", "op", "attributes"),
    [
        ("either bits, or both", "Pack", {"bits": 2, "radix": 3}),
        ("bits must be from 1 to 8", "Pack", {"bits": 64}),
        ("must fit in int64", "Pack", {"radix": 3, "group_size": 2**40}),
        ("no format 'q4_0'", "DequantizePacked", {"format": "q4_0", "shape": [32]}),
        ("multiple of 32", "DequantizePacked", {"format": "gguf:q4_0", "shape": [32, 1]}),
        ("bytes must have shape", "DequantizePacked", {"format": "gguf:q4_0", "shape": [64]}),
    ],
)
def test_refusals(message, op, attributes):
    assert_refused(message, op, [np.zeros(18, np.uint8)], version=29, **attributes)


def test_unpack_refuses_too_few_words():
    case = [np.zeros(2, np.uint8), np.int64(6)]
    assert_refused("6 codes take 3 words, not 2", "Unpack", case, version=29, bits=3)
