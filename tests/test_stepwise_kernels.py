"""The kernels for decoding and for recurrences against the portable provider, on seeded shapes."""

import ml_dtypes
import numpy as np
import pytest

from harness import assert_same, check, command, model, random, save, session
from test_tuned_kernels import agree


def fused(proto, folder):
    return command("compile", save(proto, folder / "model.onnx"), "--emit", "fused").stdout


def decoder_layer(heads, shared, depth, width, keys_are_transposed):
    """Attention on a cache as exporters write it, with each key head repeated `shared` times."""
    key_shape, axis = (f"{depth}, past", 3) if keys_are_transposed else (f"past, {depth}", 2)
    new_shape = f"{depth}, l" if keys_are_transposed else f"l, {depth}"

    def repeated(name):
        return f"""{name}_one = Unsqueeze({name}, two)
            {name}_all = Expand({name}_one, copies)
            {name}_tail = Shape<start=2>({name})
            {name}_shape = Concat<axis=0>(head, {name}_tail)
            {name}_repeated = Reshape({name}_all, {name}_shape)"""

    graph = f"""g (float[b, {heads * shared}, l, {depth}] q, float[b, 1, l, n] mask,
                  float[b, {heads}, {key_shape}] old_k, float[b, {heads}, {new_shape}] new_k,
                  float[b, {heads}, past, {width}] old_v, float[b, {heads}, l, {width}] new_v)
                  => (float y, float k, float v) {{
        k = Concat<axis={axis}>(old_k, new_k)
        v = Concat<axis=2>(old_v, new_v)
        {repeated("k")}
        {repeated("v")}
        scaled = Mul(k_repeated, scale)
        keys = {"Identity" if keys_are_transposed else "Transpose<perm=[0, 1, 3, 2]>"}(scaled)
        scores = MatMul(q, keys)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        mixed = MatMul(weights, v_repeated)
        y = Transpose<perm=[0, 2, 1, 3]>(mixed)
    }}"""
    constants = {"two": [2], "copies": [1, 1, shared, 1, 1], "head": [0, heads * shared]}
    return model(graph, scale=np.float32(depth**-0.5), **constants)


@pytest.mark.parametrize("seed", range(12))
def test_attention_on_a_cache(seed):
    rng = np.random.default_rng([20, seed])
    heads, shared = int(rng.integers(1, 4)), [1, 2, 3, 4, 5, 6][seed % 6]
    depth, width = rng.choice([2, 7, 24, 32, 64, 80, 128, 133], 2).tolist()
    keys_are_transposed = seed % 3 == 2

    def feed(batch, tokens, past):
        def keys(count):
            values = random(batch, heads, count, depth, seed=1)
            return values.swapaxes(2, 3).copy() if keys_are_transposed else values

        return {
            "q": random(batch, heads * shared, tokens, depth),
            "mask": random(batch, 1, tokens, past + tokens),
            "old_k": keys(past),
            "new_k": -keys(tokens),
            "old_v": random(batch, heads, past, width, seed=2),
            "new_v": random(batch, heads, tokens, width, seed=3),
        }

    sizes = [(1, 1, 0), (2, 1, int(rng.integers(1, 300))), (1, 4, 60), (2, 5, 17), (1, 1, 15)]
    proto = decoder_layer(heads, shared, depth, width, keys_are_transposed)
    agree(proto, [feed(*size) for size in sizes], seed)


@pytest.mark.parametrize("seed", range(4))
def test_grouped_attention_operator(seed):
    heads, shared, depth = 2, seed + 1, [16, 40, 64, 9][seed]
    graph = f"""g (float[b, {heads * shared}, l, {depth}] q, float[b, {heads}, n, {depth}] k,
                  float[b, {heads}, n, {depth}] v) => (float y) {{
        y = Attention<is_causal={seed % 2}>(q, k, v)
    }}"""
    feeds = [
        {
            "q": random(batch, heads * shared, tokens, depth),
            "k": random(batch, heads, length, depth, seed=1),
            "v": random(batch, heads, length, depth, seed=2),
        }
        for batch, tokens, length in [(1, 1, 70), (2, 2, 33), (1, 9, 20)]
    ]
    agree(model(graph, opset=23), feeds, seed)


def test_one_token_skips_packing(tmp_path):
    assert fused(decoder_layer(2, 3, 64, 64, False), tmp_path).count("{packs}") == 2


def run_bound(engine, feed, buffers):
    binding = engine.io_binding()
    for name, value in feed.items():
        binding.bind_cpu_input(name, value)
    for name, buffer in buffers.items():
        binding.bind_output(name, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
    engine.run_with_iobinding(binding)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("reader", ["present", "past"])
def test_cache_grows_within_one_buffer(axis, reader):
    """A second reader of the past must still see it as it was."""
    graph = f"""g (float[a, b, c] past, float[d, e, f] new) => (float present, float twice) {{
        present = Concat<axis={axis}>(past, new)
        twice = Add({reader}, {reader})
    }}"""
    engine, memory = session(model(graph)), np.zeros(1000, np.float32)
    expected = random(3, 4, 5).take([], axis)
    for count in (2, 1, 0, 3):
        feed = {
            "past": memory[: expected.size].reshape(expected.shape),
            "new": random(3, 4, 5, seed=count).take(range(count), axis),
        }
        values = {"past": expected, "present": np.concatenate([expected, feed["new"]], axis)}
        expected, twice = values["present"], np.empty_like(values[reader])
        present = memory[: expected.size].reshape(expected.shape)
        run_bound(engine, feed, {"present": present, "twice": twice})
        assert_same([present, twice], [expected, 2 * values[reader]], 0, 0)


def test_cache_that_is_also_the_new_part_is_not_moved_early():
    graph = "g (float[2, a] past, float[2, b] new) => (float y) { y = Concat<axis=1>(past, new) }"
    memory = np.arange(12, dtype=np.float32)
    past = memory[:6].reshape(2, 3)
    expected = np.tile(past, 2)
    run_bound(session(model(graph)), {"past": past, "new": past}, {"y": memory.reshape(2, 6)})
    assert_same(memory.reshape(2, 6), expected, 0, 0)


def test_cache_of_fixed_size_is_updated_in_place():
    graph = """g (float[2, 3, n, 4] past, float[2, 3, 1, 4] new, int64[2] at) => (float present) {
        present = TensorScatter(past, new, at)
    }"""
    engine, cache = session(model(graph, opset=24)), random(2, 3, 9, 4)
    feed = {"past": cache, "new": random(2, 3, 1, 4), "at": np.array([7, 2])}
    (expected,) = engine.run(None, feed)
    run_bound(engine, feed, {"present": cache})
    assert_same(cache, expected, 0, 0)


@pytest.mark.parametrize("capacity", [5, 9])
def test_group_query_attention_shares_its_cache(capacity):
    """As in ONNX Runtime, the room to spare is then left as it is. Here that holds NaN."""
    graph = """g (float[b, 1, 32] q, float[b, 1, 16] k, float[b, 2, n, 8] old_k,
                  float[b, 2, n, 8] old_v, int32[b] last, int32 total)
                  => (float y, float new_k, float new_v) {
        y, new_k, new_v = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
            q, k, k, old_k, old_v, last, total)
    }"""
    proto = model(graph)
    proto.opset_import.add(domain="com.microsoft", version=1)
    engine, last = session(proto), np.int32([5, 2])
    feed = {
        "q": random(2, 1, 32),
        "k": random(2, 1, 16),
        "last": last,
        "total": np.array(6, np.int32),
    }
    buffers = {}
    for seed, name in enumerate("kv"):
        buffers[f"new_{name}"] = buffer = np.full((2, 2, max(capacity, 6), 8), np.nan, np.float32)
        past = buffer.reshape(-1)[: 32 * capacity].reshape(2, 2, capacity, 8)
        for sequence, count in enumerate(last):
            past[sequence, :, :count] = random(2, count, 8, seed=seed)
        feed[f"old_{name}"] = past
    y, *caches = engine.run(None, feed)
    buffers["y"] = np.empty_like(y)
    run_bound(engine, feed, buffers)
    assert np.isfinite(y).all()
    assert_same(buffers.pop("y"), y, 0, 0)
    for actual, expected in zip(buffers.values(), caches, strict=True):
        assert_same(actual[:, :, :6], expected[:, :, :6], 0, 0)
        assert np.isnan(actual[1, :, 6:]).all()


@pytest.mark.parametrize("narrow", [ml_dtypes.bfloat16, np.float16, np.float32])
def test_embeddings_are_stored_narrow_if_no_value_changes(narrow, tmp_path):
    table = random(4000, 100).astype(ml_dtypes.bfloat16).astype(np.float16).astype(np.float32)
    table = table.astype(ml_dtypes.bfloat16).astype(np.float32)
    table[-1] = random(100).astype(narrow)
    proto = model("g (int64[n] ids) => (float y) { y = Gather(table, ids) }", table=table)
    check(proto, {"ids": np.array([0, 3999, 17, -1])}, rtol=0, atol=0)
    command("compile", save(proto, tmp_path / "model.onnx"), "-o", tmp_path / "model.so")
    assert ((tmp_path / "model.so").stat().st_size < table.nbytes) == (narrow is not np.float32)


@pytest.mark.parametrize(("first", "step", "scatters"), [("zero", 1, False), ("last", -1, True)])
def test_assignment_to_a_whole_axis_needs_no_scatter(first, step, scatters, tmp_path):
    graph = f"""g (float[n, 3] x, float[n, 3] new) => (float y) {{
        shape = Shape(x)
        n = Gather(shape, zero)
        last = Sub(n, one)
        positions = Range({first}, {"n" if step == 1 else "step"}, step)
        indices = Unsqueeze(positions, axes)
        flipped = Neg(x)
        both = Add(new, x)
        y = ScatterND(flipped, indices, both)
    }}"""
    proto = model(graph, zero=0, one=1, step=step, axes=[1])
    check(proto, {"x": random(5, 3), "new": random(5, 3, seed=1)})
    assert ("core.scatter" in fused(proto, tmp_path)) == scatters


def recurrence(rng, kind, hidden, direction, has_lengths=False, weights_are_inputs=False):
    """A model and a function from a batch and a number of steps to its feed."""
    gates, count = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind], 2 if direction == "bidirectional" else 1
    weights = {
        "w": random(count, gates * hidden, 9) / 3,
        "r": random(count, gates * hidden, hidden, seed=1) / np.float32(2 * hidden**0.5),
        "bias": random(count, 2 * gates * hidden) / 4,
    }
    given = {"r": weights.pop("r")} if weights_are_inputs else {}
    inputs = ["float[t, b, 9] x", f"float[{count}, b, {hidden}] h"]
    inputs += [f"float{list(value.shape)} {name}" for name, value in given.items()]
    inputs += ["int32[b] lengths"] * has_lengths
    operands = ["x", "w", "r", "bias", "lengths" if has_lengths else '""', "h"]
    attributes = [f"hidden_size={hidden}", f'direction="{direction}"']
    outputs = ["y", "last"]
    if kind == "GRU":
        attributes.append(f"linear_before_reset={rng.integers(2)}")
    if kind == "LSTM":
        outputs.append("memory")
        if rng.integers(2):
            weights["p"] = random(count, 3 * hidden) / 4
            operands += ["h", "p"]
    wanted = outputs[rng.integers(2) :]
    graph = f"""g ({", ".join(inputs)}) => ({", ".join(f"float {name}" for name in wanted)}) {{
        {", ".join(outputs)} = {kind}<{", ".join(attributes)}>({", ".join(operands)})
    }}"""

    def feed(batch, steps):
        own = {"x": random(steps, batch, 9), "h": random(count, batch, hidden) / 2} | given
        lengths = rng.integers(0, steps + 1, batch).astype(np.int32)
        return own | ({"lengths": lengths} if has_lengths else {})

    return model(graph, **weights), feed


@pytest.mark.parametrize("seed", range(18))
def test_recurrence(seed, tmp_path):
    rng = np.random.default_rng([21, seed])
    kind = ["LSTM", "GRU", "RNN"][seed % 3]
    direction = ["forward", "bidirectional", "reverse"][seed // 3 % 3]
    hidden = int(rng.choice([2, 13, 32, 100, 128, 161]))
    proto, feed = recurrence(rng, kind, hidden, direction, seed % 2, seed % 5 == 0)
    assert "by_rows" in fused(proto, tmp_path)
    sizes = [(1, 7), (3, 1), (int(rng.integers(4, 16)), 4), (21, 3), (2, 0), (0, 2)]
    agree(proto, [feed(*size) for size in sizes], seed)


def test_large_recurrence_shares_each_step_among_threads(tmp_path):
    proto, feed = recurrence(np.random.default_rng(22), "LSTM", 300, "bidirectional", False, True)
    text = fused(proto, tmp_path)
    assert "by_rows" not in text
    # The weights are packed before each loop, and not in each step.
    assert all(
        "core.compute" not in loop.split("sequence_insert")[0]
        for loop in text.split("core.loop")[1:]
    )
    agree(proto, [feed(3, 4)], 0)


def test_recurrence_gives_the_same_bits_on_any_threads():
    proto, feed = recurrence(np.random.default_rng(23), "GRU", 128, "bidirectional")
    inputs = feed(11, 20)
    one, three = (session(proto, threads).run(None, inputs) for threads in (1, 3))
    for actual, expected in zip(three, one, strict=True):
        np.testing.assert_array_equal(actual, expected)
