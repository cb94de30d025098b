"""Attention's masks and biases are right, and take no memory at the square of the length."""

import re

import numpy as np
import pytest

from harness import check, emitted, model, random

SIZES = [(1, 1), (5, 5), (1, 40), (30, 37)]


def attention(bias, **weights):
    """Two layers of n queries and m keys, after `bias` has made its tensor of that name."""
    layers = "".join(
        f"""scores{i} = MatMul(q{i}, k)
            biased{i} = Add(scores{i}, bias)
            weights{i} = Softmax(biased{i})
            q{i + 1} = MatMul(weights{i}, v)
        """
        for i in range(2)
    )
    inputs = "float[1, 3, n, 8] q0, float[1, 3, 8, m] k, float[1, 3, m, 8] v"
    graph = f"""g ({inputs}) => (float[] q2) {{
        n = Shape<start = 2, end = 3>(q0)
        m = Shape<start = 3>(k)
        queries = Squeeze(n)
        keys = Squeeze(m)
        places = Range(zero, queries, one)
        rows = Unsqueeze(places, last)
        columns = Range(zero, keys, one)
        {bias} {layers}
    }}"""
    return model(graph, zero=np.int64(0), one=np.int64(1), last=[-1], **weights)


def check_attention(proto, folder, squares=0):
    feeds = (
        {"q0": random(1, 3, n, 8), "k": random(1, 3, 8, m), "v": random(1, 3, m, 8)}
        for n, m in SIZES
    )
    check(proto, *feeds)
    fused = emitted(proto, "fused", folder)
    stored = re.findall(r"^    } : .* -> !core.tensor<\w+\[(.*?)\]>", fused, re.M)
    assert stored
    dynamic = [re.sub(r"\([^()]*\)", "", re.sub(r"\([^()]*\)", "", s)).split(",") for s in stored]
    assert sum(sum(not d.isdigit() for d in shape) > 1 for shape in dynamic) == squares


LOOK_UP = """clipped = Clip(position, low, high)
    found = Gather(table, clipped)
    bias = Transpose<perm = [2, 0, 1]>(found)
"""
TABLE = {"table": random(19, 3), "low": np.int64(-9), "high": np.int64(9)}


@pytest.mark.parametrize("position", ["Sub(columns, rows)", "Sub(rows, columns)"])
def test_a_bias_by_distance(position, tmp_path):
    check_attention(attention(f"position = {position} {LOOK_UP}", **TABLE), tmp_path)


@pytest.mark.parametrize("position", ["Add(columns, rows)", "Mul(rows, columns)"])
def test_another_bias_is_stored_once(position, tmp_path):
    check_attention(attention(f"position = {position} {LOOK_UP}", **TABLE), tmp_path, squares=1)


def test_a_bias_by_distance_and_column(tmp_path):
    bias = """distance = Sub(columns, rows)
        shifted = Add(distance, columns)
        real = Cast<to = 1>(shifted)
        bias = Sin(real)
    """
    check_attention(attention(bias), tmp_path, squares=1)


def test_distances_of_nothing():
    graph = """g (int64 n, int64 m) => (float[] y) {
        places = Range(zero, n, one)
        rows = Unsqueeze(places, last)
        columns = Range(zero, m, one)
        distance = Sub(columns, rows)
        y = Gather(table, distance)
    }"""
    proto = model(graph, zero=np.int64(0), one=np.int64(1), last=[-1], table=random(4))
    sizes = (0, 9), (9, 0), (0, 0), (5, 4)
    check(proto, *({"n": np.array(n), "m": np.array(m)} for n, m in sizes))


def test_a_mask_that_is_joined_to_that_of_the_past(tmp_path):
    bias = """hidden = Less(rows, places)
        causal = Where(hidden, never, always)
        past = Sub(m, n)
        shape = Concat<axis = 0>(n, past)
        visible = ConstantOfShape(shape)
        bias = Concat<axis = 1>(visible, causal)
    """
    check_attention(attention(bias, never=np.float32(-1e9), always=np.float32(0)), tmp_path)


def test_a_mask_that_is_scattered_into(tmp_path):
    bias = """hidden = Less(rows, columns)
        causal = Where(hidden, never, always)
        fewer = Min(keys, three)
        first = Range(zero, fewer, one)
        width = Unsqueeze(fewer, last)
        shape = Concat<axis = 0>(n, width)
        down = Expand(rows, shape)
        across = Expand(first, shape)
        i = Unsqueeze(down, last)
        j = Unsqueeze(across, last)
        indices = Concat<axis = 2>(i, j)
        updates = Cast<to = 1>(across)
        bias = ScatterND(causal, indices, updates)
    """
    constants = {"never": np.float32(-1e9), "always": np.float32(0), "three": np.int64(3)}
    check_attention(attention(bias, **constants), tmp_path)
