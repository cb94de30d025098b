"""Attention in all its operators, rotary embeddings, and the layers with a state of fixed size."""

import numpy as np
import pytest
from onnx import TensorProto
from single_node import assert_refused, check_node, given_results, integers, node_model

from harness import check, model, ort, random, reference

MS = "com.microsoft::"
HEADS, SHARED, SIZE = 4, 2, 16
WIDTH = HEADS * SIZE
STEPS = [(2, 3, 4), (1, 5, 0), (3, 1, 6)]  # batch, new tokens, past tokens


def projections(batch, tokens, heads=HEADS):
    return [random(batch, tokens, n * SIZE, seed=s) for s, n in enumerate((HEADS, heads, heads))]


def cache(batch, tokens, heads=HEADS):
    return [random(batch, heads, tokens, SIZE, seed=seed) for seed in (3, 4)]


def angles(pairs):
    return [np.cos(random(12, pairs)), np.sin(random(12, pairs))]


@pytest.mark.parametrize(
    "attributes",
    [
        {"is_causal": 1, "qk_matmul_output_mode": 3},
        {"softcap": 2.0, "scale": 0.4, "qk_matmul_output_mode": 2, "open_shapes": True},
        {"left_window_size": 1, "right_window_size": 2, "softmax_precision": 11},
    ],
)
def test_attention_with_a_cache(attributes):
    cases = []
    for batch, tokens, past in STEPS:
        mask = random(batch, 1, tokens, max(past + tokens - 1, 1)) > -0.5
        mask[0, 0, 0] = False
        cases.append([*projections(batch, tokens, SHARED), mask, *cache(batch, past, SHARED)])
    heads = {"q_num_heads": HEADS, "kv_num_heads": SHARED}
    check_node("Attention", cases, reference, outputs=4, version=25, **heads, **attributes)


def test_attention_with_padded_keys():
    cases = [
        [random(b, HEADS, n, SIZE), *cache(b, 7, SHARED), None, None, None, np.int64([1, 7, 0][:b])]
        for b, n, _ in STEPS
    ]
    check_node("Attention", cases, reference, open_shapes=True, is_causal=1)


def padding(form, batch, tokens, total):
    ends = np.int32([total, total - 1, 2][:batch])
    return {
        None: None,
        "ends": ends,
        "starts": np.concatenate([ends, np.int32([0, 1, 1][:batch])]),
        "keys": np.int32(np.arange(total) < ends[:, None]),
        "pairs": np.int32(random(batch, tokens, total) > -0.5) | np.int32(np.arange(total) == 0),
    }[form]


@pytest.mark.parametrize(
    ("form", "attributes"),
    [
        (None, {"unidirectional": 1}),
        ("ends", {"scale": 0.1}),
        ("starts", {}),
        ("keys", {"unidirectional": 1}),
        ("pairs", {"mask_filter_value": -1.5}),
    ],
)
def test_microsoft_attention(form, attributes):
    layer = [random(9, 3 * WIDTH) * 0.3, random(3 * WIDTH)]
    cases = [
        [random(b, n, 9), *layer, padding(form, b, n, n + past), np.stack(cache(b, past))]
        for b, n, past in STEPS
    ]
    check_node(MS + "Attention", cases, outputs=2, num_heads=HEADS, **attributes)


def test_microsoft_attention_with_narrow_values_and_a_bias():
    layer = [random(9, 2 * WIDTH + 8) * 0.3, random(2 * WIDTH + 8)]
    cases = [[random(b, n, 9), *layer, None, None, random(1, HEADS, n, n)] for b, n, _ in STEPS]
    check_node(MS + "Attention", cases, num_heads=HEADS, qkv_hidden_sizes=[WIDTH, WIDTH, 8])


@pytest.mark.parametrize("columns", [(), (3 * WIDTH,)])
def test_qattention(columns):
    layer = [integers(np.uint8, 9, 3 * WIDTH), random(3 * WIDTH), np.float32(0.01)]
    layer.append(np.asarray(abs(random(*columns)) * 0.003, np.float32))
    zeros = [np.uint8(120), integers(np.uint8, *columns, low=120, high=135)]
    cases = [
        [
            integers(np.uint8, b, n, 9),
            *layer,
            padding("keys", b, n, n + p),
            *zeros,
            np.stack(cache(b, p)),
        ]
        for b, n, p in STEPS
    ]
    check_node(MS + "QAttention", cases, outputs=2, num_heads=HEADS, unidirectional=1)


@pytest.mark.parametrize(
    ("form", "attributes"),
    [
        (None, {"unidirectional": 1, "outputs": 3}),
        ("ends", {"scale": 0.1, "outputs": 3}),
        ("keys", {"mask_filter_value": -2.0, "outputs": 4, "output_type": TensorProto.FLOAT}),
        ("pairs", {"outputs": 3, "open_shapes": True}),
    ],
)
def test_multi_head_attention(form, attributes):
    cases = []
    for b, n, past in STEPS:
        masks = [padding(form, b, n, n + past), random(b, 1, n, n + past)]
        cases.append([*projections(b, n), random(3 * WIDTH), *masks, *cache(b, past)])
    check_node(MS + "MultiHeadAttention", cases, num_heads=HEADS, **attributes)


def test_multi_head_attention_to_cached_keys():
    cases = [[random(b, n, WIDTH), *cache(b, past + 1), random(3 * WIDTH)] for b, n, past in STEPS]
    check_node(MS + "MultiHeadAttention", cases, num_heads=HEADS)


@pytest.mark.parametrize("count", [2, 3])
def test_multi_head_attention_packed(count):
    """ONNX Runtime takes packed inputs only on a GPU, so it gets them apart."""
    cases = [projections(b, n) for b, n, _ in STEPS]
    proto, feeds = node_model(MS + "MultiHeadAttention", cases, num_heads=HEADS)
    packed = [
        [*c[:-count], np.stack([x.reshape(*x.shape[:2], HEADS, SIZE) for x in c[-count:]], 3)]
        for c in cases
    ]
    oracle = given_results(map(ort(proto), feeds))
    check_node(MS + "MultiHeadAttention", packed, oracle, num_heads=HEADS)


GROUPS = {"num_heads": HEADS, "kv_num_heads": SHARED}


def grouped_case(tokens, lengths, capacity, extra=()):
    """`lengths` count the past and the new tokens."""
    batch, total = len(lengths), max(lengths)
    q, k, v = projections(batch, tokens, SHARED)
    if "packed" in extra:
        q, k, v = np.concatenate([q, k, v], -1), None, None
    case = [q, k, v, *cache(batch, capacity, SHARED), np.int32(lengths) - 1, np.int32(total)]
    case += angles(SIZE // 2) if "angles" in extra else [None, None]
    case.append(integers(np.int64, batch, tokens, low=0, high=6) if "positions" in extra else None)
    case.append(random(batch, 1, tokens, total) if "bias" in extra else None)
    return [*case, random(HEADS) if "sink" in extra else None]


@pytest.mark.parametrize(
    ("extra", "attributes"),
    [
        ([], {}),
        (["packed", "angles"], {"do_rotary": 1, "scale": 0.3}),
        (["angles", "positions"], {"do_rotary": 1, "rotary_interleaved": 1}),
        (["bias"], {"softcap": 1.5, "local_window_size": 2}),
        (["sink", "bias"], {}),
        ([], {"smooth_softmax": 1}),
        ([], {"causal": 0}),
        (["bias"], {"qk_output": 1, "outputs": 4, "softcap": 1.5}),
        ([], {"qk_output": 2, "outputs": 4}),
    ],
)
def test_group_query_attention(extra, attributes):
    # A prompt, a second one, a ragged step, and a step in a cache that has room to spare.
    steps = [(4, [4, 4], 0), (3, [7], 4), (1, [6, 3, 5], 5), (1, [4, 4], 9)]
    cases = [grouped_case(*step, extra) for step in steps]
    check_node(MS + "GroupQueryAttention", cases, **({"outputs": 3} | GROUPS | attributes))


def ort_with_zeros_for_nan(proto):
    run = ort(proto)
    return lambda feed: [np.nan_to_num(output) for output in run(feed)]


@pytest.mark.parametrize("extra", [["bias"], ["bias", "sink"]])
def test_group_query_attention_gives_zeros_for_a_masked_row(extra):
    cases = [grouped_case(*step, extra) for step in [(4, [4, 4], 0), (1, [6, 3], 5)]]
    cases[0][10][0, ..., :2] = -np.inf  # left padding, which is all that the first queries see
    cases[1][10][1] = -np.inf
    check_node(MS + "GroupQueryAttention", cases, ort_with_zeros_for_nan, outputs=3, **GROUPS)


@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention"])
def test_microsoft_attention_gives_zeros_for_a_masked_row(op):
    bias = random(2, HEADS, 5, 5)
    bias[0, :, 1] = bias[1, 2, 4] = -np.inf
    operands = projections(2, 5)
    if op == "Attention":
        operands = [operands[0], random(WIDTH, 3 * WIDTH) / 8, random(3 * WIDTH)]
    proto, (feed,) = node_model(MS + op, [[*operands, None, None, bias]], num_heads=HEADS)
    (expected,) = ort(proto)(feed | {"x5": np.nan_to_num(bias, neginf=0)})
    expected[0, 1] = expected[1, 4, 2 * SIZE : 3 * SIZE] = 0
    check(proto, feed, expected=lambda _: [expected])


def test_flex_attention_gives_zeros_for_a_masked_row():
    graph = """g (float[1, 1, 2, 4] x, float[1, 1, 2, 2] bias) => (float[1, 1, 2, 4] y) {
        y = ai.onnx.preview.FlexAttention<score_mod = add (float[] scores) => (float[] biased) {
            biased = Add(scores, bias)
        }>(x, x, x)
    }"""
    proto = model(graph, opset=26)
    proto.opset_import.add(domain="ai.onnx.preview", version=1)
    x, bias = random(1, 1, 2, 4), np.float32([[[[-np.inf, -np.inf], [-np.inf, 0]]]])
    check(proto, {"x": x, "bias": bias}, expected=lambda _: [x * np.float32([[0], [1]])])


def test_group_query_attention_with_counts_of_queries():
    cases = [[*grouped_case(n, [n + 4, n + 1], 9), *[None] * 4, np.int32([n, n])] for n in (1, 3)]
    check_node(MS + "GroupQueryAttention", cases, outputs=3, **GROUPS)


@pytest.mark.parametrize(
    ("has_heads", "is_offset", "attributes"),
    [
        (False, False, {}),
        (False, True, {"interleaved": 1, "num_heads": HEADS, "rotary_embedding_dim": 6}),
        (True, True, {}),
        (True, False, {"num_heads": HEADS, "rotary_embedding_dim": 6, "open_shapes": True}),
    ],
)
def test_microsoft_rotary_embedding(has_heads, is_offset, attributes):
    cases = [
        [
            random(b, HEADS, n, SIZE) if has_heads else random(b, n, WIDTH),
            np.int64([past]) if is_offset else integers(np.int64, b, n, low=0, high=11),
            *angles(attributes.get("rotary_embedding_dim", SIZE) // 2),
        ]
        for b, n, past in STEPS
    ]
    check_node(MS + "RotaryEmbedding", cases, **attributes)


def test_linear_attention():
    cases = []
    for b, n, _ in [*STEPS, (2, 0, 0)]:
        gates = [-abs(random(b, n, SHARED * SIZE)), abs(random(b, n, 1))]
        cases.append(
            [*(x * 0.2 for x in projections(b, n, SHARED)), cache(b, SIZE, SHARED)[0], *gates]
        )
    heads = {"q_num_heads": HEADS, "kv_num_heads": SHARED}
    check_node("LinearAttention", cases, reference, outputs=2, version=27, **heads)


@pytest.mark.parametrize("open_shapes", [False, True])
def test_causal_conv_with_state(open_shapes):
    cases = [
        [random(b, 5, n), random(5, 1, 4), random(5), random(b, 5, 3, seed=1)] for b, n, _ in STEPS
    ]
    options = {"outputs": 2, "version": 27, "open_shapes": open_shapes}
    check_node("CausalConvWithState", cases, reference, activation="silu", **options)


SELF = [random(1, 2, 9), random(9, 3 * WIDTH), random(3 * WIDTH)]
STEP = grouped_case(1, [4], 3)
ROTARY = [random(1, 2, WIDTH), np.int64([11]), *angles(SIZE // 2)]


@pytest.mark.parametrize(
    ("message", "op", "case", "attributes"),
    [
        ("cannot share", "Attention", [random(1, 3, 2, SIZE), *cache(1, 2, SHARED)], {}),
        ("need q_num_heads", "Attention", projections(1, 2), {}),
        ("do_rotary", MS + "Attention", SELF, {"num_heads": HEADS, "do_rotary": 1}),
        ("into 5 heads", MS + "Attention", SELF, {"num_heads": 5}),
        (
            "sliding_window_cache",
            MS + "GroupQueryAttention",
            STEP,
            GROUPS | {"sliding_window_cache": 1},
        ),
        ("k_quant_type", MS + "GroupQueryAttention", STEP, GROUPS | {"k_quant_type": "PER_TENSOR"}),
        ("seqlens_k", MS + "GroupQueryAttention", [*STEP[:5], np.int32([4]), STEP[6]], GROUPS),
        ("past tokens", MS + "GroupQueryAttention", grouped_case(1, [9], 3), GROUPS),
        ("is_packed_batching", MS + "RotaryEmbedding", ROTARY, {"is_packed_batching": 1}),
        ("out of range", MS + "RotaryEmbedding", ROTARY, {}),
    ],
)
def test_refusals(message, op, case, attributes):
    assert_refused(message, op, case, **attributes)
