"""Each tuned kernel against the portable provider, over seeded random shapes and attributes."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pytest

from harness import PROVIDERS, assert_same, command, model, random, save, session

OPTIONS = [[], ["--tiling", "avx512"], [], ["--tiling", "neon"], [], ["--tiling", "avx2"]]


def compiled(proto, *options, threads=0):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "libtuned.so")
        command("compile", save(proto, Path(folder, "tuned.onnx")), "-o", library, *options)
        return session(library, threads)


def agree(proto, feeds, seed):
    """The seed picks the tiling. There are more threads than most machines have cores."""
    tuned = compiled(proto, *OPTIONS[seed % len(OPTIONS)], threads=64)
    portable = session(proto, provider="portable")
    for feed in feeds:
        for actual, expected in zip(tuned.run(None, feed), portable.run(None, feed), strict=True):
            assert actual.shape == expected.shape
            scale = np.abs(expected).max(initial=1e-30)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * scale)


def conv(rng, source, result, rank, inputs, outputs, size, groups=1, stride=1, dilation=1):
    """A Conv node with random padding, and its weights."""
    pads = (
        rng.integers(0, max(size) // 2 + 2, 2 * rank).tolist() if max(size) > 1 else [0] * 2 * rank
    )
    attributes = f"pads={pads}, strides={[stride] * rank}, dilations={[dilation] * rank}"
    node = f"{result} = Conv<{attributes}, group={groups}>({source}, {result}_w, {result}_b)"
    weights = random(outputs, inputs // groups, *size) / np.sqrt(inputs // groups * np.prod(size))
    return node, {f"{result}_w": weights.astype(np.float32), f"{result}_b": random(outputs)}


def check_layers(rng, seed, rank, channels, layers, least):
    """Half of the models have fixed sizes, from which other tiles and algorithms follow."""
    sizes = [[int(rng.integers(1, 3)), channels, *rng.integers(least, least + most, rank).tolist()]
             for most in ([3, 12, 150 // rank**2] if seed % 2 else [40 // rank])]  # fmt: skip
    declared = ["n", channels, *"dhw"[:rank]] if seed % 2 else sizes[0]
    nodes = "\n".join(node for node, _ in layers)
    graph = f"g (float[{', '.join(map(str, declared))}] x) => (float y) {{ {nodes} }}"
    weights = {name: value for _, own in layers for name, value in own.items()}
    agree(model(graph, **weights), [{"x": random(*shape)} for shape in sizes], seed // 2)


@pytest.mark.parametrize("seed", range(12))
def test_direct_convolution(seed):
    rng = np.random.default_rng([1, seed])
    rank, groups = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 5]))
    inputs, outputs = (groups * int(rng.integers(1, 40)) for _ in range(2))
    size = rng.integers(1, 4, rank).tolist()
    stride, dilation = rng.integers(1, 4).item(), rng.integers(1, 3).item()
    layer = conv(rng, "x", "c", rank, inputs, outputs, size, groups, stride, dilation)
    check_layers(rng, seed, rank, inputs, [layer, ("y = Relu(c)", {})], least=5)


@pytest.mark.parametrize("seed", range(12))
def test_winograd_convolution(seed):
    rng = np.random.default_rng([2, seed])
    size, stride = [([3, 3], 1), ([3], 1), ([5, 5], 1), ([7, 7], 2), ([1, 3], 1), ([5], 1)][
        seed // 2
    ]
    inputs, outputs = int(rng.integers(24, 80)), int(rng.integers(17, 150))
    layer = conv(rng, "x", "c", len(size), inputs, outputs, size, stride=stride)
    check_layers(rng, seed, len(size), inputs, [layer, ("y = Tanh(c)", {})], least=7)


@pytest.mark.parametrize("seed", range(16))
def test_depthwise_convolution(seed):
    rng = np.random.default_rng([3, seed])
    rank, inputs = 1 if seed % 8 == 7 else 2, int(rng.integers(2, 60)) * (1 + seed % 2)
    size = [int(rng.choice([2, 3, 3, 5, 9]))] * rank
    stride, dilation = rng.integers(1, 3).item(), 2 if seed % 5 == 4 else 1
    layers, channels, source = [], inputs, "x"
    if seed % 3:
        channels, source = int(rng.integers(8, 140)) * (1 + seed % 2 * 3), "a"
        layers = [conv(rng, "x", "e", rank, inputs, channels, [1] * rank), ("a = HardSwish(e)", {})]
    outputs = channels * (3 if seed % 6 == 3 else 1)
    layers.append(conv(rng, source, "d", rank, channels, outputs, size, channels, stride, dilation))
    layers.append(("s = Sigmoid(d)\ny = Mul(d, s)", {}))
    check_layers(rng, seed, rank, inputs, layers, least=size[0] * dilation)


@pytest.mark.parametrize("seed", range(12))
def test_matmul(seed):
    rng = np.random.default_rng([4, seed])
    depth, columns = int(rng.choice([1, 7, 100, 257, 770, 5003])), int(rng.integers(2, 300))
    first = f"float[{depth}, m] t" if seed % 3 == 2 else f"float[m, {depth}] x"
    turn = "x = Transpose(t)" if seed % 3 == 2 else ""
    graph = f"g ({first}) => (float y) {{ {turn} \n p = MatMul(x, w) \n y = Add(p, b) }}"
    proto = model(graph, w=random(depth, columns), b=random(columns))
    rows = [0, 1, 2, 7, 9, 50, 151]
    feeds = [{"t": random(depth, m)} if turn else {"x": random(m, depth)} for m in rows]
    agree(proto, feeds, seed)


@pytest.mark.parametrize("seed", range(8))
def test_attention(seed):
    rng = np.random.default_rng([5, seed])
    heads, depth, width = (
        int(rng.integers(1, 4)),
        int(rng.integers(3, 70)),
        int(rng.integers(2, 80)),
    )
    between = ["s = Add(scaled, mask)", "c = Tanh(scaled) \n s = Add(c, mask)"][seed % 2]
    graph = f"""g (float[b, {heads}, l, {depth}] q, float[b, {heads}, n, {depth}] k,
                  float[b, {heads}, n, {width}] v, float[m0, 1, m1, n] mask) => (float y) {{
        keys = Transpose<perm=[0, 1, 3, 2]>(k)
        scores = MatMul(q, keys)
        scaled = Div(scores, root)
        {between}
        weights = Softmax(s)
        mixed = MatMul(weights, v)
        y = Transpose<perm=[0, 2, 1, 3]>(mixed)
    }}"""
    feeds = [
        {
            "q": random(batch, heads, rows, depth),
            "k": random(batch, heads, length, depth, seed=1),
            "v": random(batch, heads, length, width, seed=2),
            "mask": random(*mask, length),
        }
        for batch, rows, length, mask in [
            (1, 1, 1, (1, 1, 1)),
            (2, 1, 37, (2, 1, 1)),
            (2, 25, 64, (1, 1, 25)),
            (1, 70, 131, (1, 1, 1)),
        ]
    ]
    agree(model(graph, root=np.float32(depth**0.5)), feeds, seed)


def test_an_expansion_whose_panels_are_not_the_filters():
    """Paired sums pick narrower panels for the 1x1 convolution than the depthwise one has."""
    rng = np.random.default_rng(7)
    layers = [
        conv(rng, "x", "e", 2, 80, 480, [1, 1]),
        conv(rng, "e", "y", 2, 480, 480, [3, 3], groups=480),
    ]
    check_layers(rng, 0, 2, 80, layers, least=7)


def dense(weights):
    depth = weights.shape[0]
    return model(f"g (float[m, {depth}] x) => (float y) {{ y = MatMul(x, w) }}", w=weights)


def assert_rounds_like_a_plain_sum(weights, x):
    """Each element errs by little beside its own terms, however large the other elements are."""
    (actual,) = session(dense(weights)).run(None, {"x": x})
    exact, terms = x.astype(float) @ weights, np.abs(x).astype(float) @ np.abs(weights)
    assert np.all(np.abs(actual - exact) <= 2e-6 * terms)


def test_products_keep_their_accuracy_at_any_scale():
    rng = np.random.default_rng(6)
    features, outputs, rows = (10.0 ** rng.uniform(-3, 3, n) for n in (384, 200, 40))
    weights = (random(384, 200) / features[:, None] * outputs).astype(np.float32)
    x = (np.abs(random(40, 384)) * features * rows[:, None]).astype(np.float32)
    x[3], x[11, 1:], x[20], x[30] = 0, 0, x[20] * 1e-24, x[30] * 1e22
    assert_rounds_like_a_plain_sum(weights, x)


def test_products_keep_unrelated_blocks_apart():
    weights = np.kron(np.eye(2), random(192, 128)).astype(np.float32)
    x = random(24, 384) * np.repeat(np.float32([1e6, 1]), 192)
    assert_rounds_like_a_plain_sum(weights, x)


def test_products_carry_infinity_and_nan_in_their_own_rows():
    weights, x = random(384, 256), random(24, 384)
    x[2, 5], x[17, 9] = np.inf, np.nan
    (actual,) = session(dense(weights)).run(None, {"x": x})
    np.testing.assert_allclose(actual, x @ weights, rtol=0, atol=2e-4)


@pytest.mark.parametrize("narrow", ["float16", "bfloat16"])
def test_weights_that_fit_a_narrow_type_take_half_the_room(narrow, tmp_path):
    wide = random(700, 640)
    wide[0, :4] = 1e-7, -3e-5, 0, 60000
    weights = wide.astype(narrow).astype(np.float32)
    assert_rounds_like_a_plain_sum(weights, random(3, 700))
    library = tmp_path / "libdense.so"
    command("compile", save(dense(weights), tmp_path / "m.onnx"), "--tiling", "avx2", "-o", library)
    assert library.stat().st_size < 0.7 * weights.nbytes


@pytest.mark.parametrize(
    ("operator", "exact", "low", "high"),
    [
        ("Exp", np.exp, -104, 88.7),
        ("Erf", np.vectorize(math.erf), -5, 5),
        ("Log", np.log, 1e-44, 1e-36),
        ("Sin", np.sin, -40, 3e6),
        ("Cos", np.cos, -1000, 1000),
    ],
)
@pytest.mark.parametrize("options", [[], ["--cpu", "x86-64"]], ids=["host", "baseline"])
def test_polynomials_are_within_a_few_ulp(operator, exact, low, high, options):
    x = np.concatenate([np.linspace(low, high, 20001), np.geomspace(1e-30, 1, 500)]).astype(
        np.float32
    )
    special = np.float32([np.inf, -np.inf, np.nan])
    engine = compiled(model(f"g (float[n] x) => (float[n] y) {{ y = {operator}(x) }}"), *options)
    wanted = exact(x.astype(float))
    error = np.abs(engine.run(None, {"x": x})[0] - wanted)
    assert np.all(error <= 4 * np.spacing(np.abs(wanted).astype(np.float32)))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(engine.run(None, {"x": special})[0], exact(special))


def test_threads_that_outnumber_the_blocks_give_the_same_bits():
    rng = np.random.default_rng(8)
    layers = [conv(rng, "x", "c", 2, 128, 128, [3, 3]), conv(rng, "c", "y", 2, 128, 96, [1, 1])]
    nodes = "\n".join(node for node, _ in layers)
    graph = f"g (float[1, 128, 19, 19] x) => (float y) {{ {nodes} }}"
    proto = model(graph, **layers[0][1], **layers[1][1])
    feed = {"x": random(1, 128, 19, 19)}
    alone, *others = (session(proto, threads).run(None, feed)[0] for threads in (1, 5, 64))
    for other in others:
        np.testing.assert_array_equal(other, alone)


@pytest.mark.parametrize("seed", range(8))
def test_convolution_in_small_groups(seed):
    rng = np.random.default_rng([9, seed])
    rank, members, groups = 1 + (seed != 5), 2 ** (1 + seed % 4), int(rng.integers(2, 20))
    size, stride = [int(rng.choice([1, 3, 3, 5]))] * rank, int(rng.integers(1, 3))
    channels = members * groups
    layers = [
        conv(rng, "x", "e", rank, 24, channels, [1] * rank),
        conv(rng, "e", "y", rank, channels, channels, size, groups, stride, 1 + (seed == 2)),
    ]
    check_layers(rng, seed, rank, 24, layers, least=2 * size[0])


@pytest.mark.parametrize("options", OPTIONS[1::2], ids=lambda options: options[1])
def test_matmul_in_f64(options):
    graph = """g (double[b, m, k] x, double[b, k, n] z, double[r, 700] v) => (double y, double u) {
        y = MatMul(x, z)
        u = Gemm<transB=1>(v, w, c)
    }"""
    w, c = random(45, 700).astype(float) / 3, random(45).astype(float)
    engine = compiled(model(graph, w=w, c=c), *options, threads=3)
    for b, m, k, n in [(1, 1, 1, 1), (2, 13, 7, 35), (1, 150, 3001, 17), (3, 4, 0, 2)]:
        x, z, v = (random(*shape).astype(float) / 3 for shape in [(b, m, k), (b, k, n), (m, 700)])
        y, u = engine.run(None, {"x": x, "z": z, "v": v})
        np.testing.assert_allclose(y, x @ z, rtol=0, atol=1e-12)
        np.testing.assert_allclose(u, v @ w.T + c, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("size", "stride"), [([3, 3], 1), ([7, 7], 2), ([5], 1)])
def test_winograd_keeps_infinity_and_nan_in_their_own_windows(size, stride):
    node, weights = conv(np.random.default_rng(10), "x", "y", len(size), 48, 70, size, 1, stride)
    weights["y_w"][::3, :, 1] = 0
    proto = model(
        f"g (float[n, 48, {', '.join('hw'[: len(size)])}] x) => (float y) {{ {node} }}", **weights
    )
    x = random(2, 48, *[41] * len(size))
    spoilt = np.random.default_rng(11).choice(x.size, 6 * len(size) ** 2, replace=False)
    x.flat[spoilt] = np.resize([np.inf, -np.inf, np.nan], len(spoilt))
    (actual,), (expected,) = (session(proto, provider=p).run(None, {"x": x}) for p in PROVIDERS)
    assert 0.2 < np.isfinite(expected).mean() < 1
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_dilated_winograd_convolution(seed):
    rng = np.random.default_rng([12, seed])
    size, dilation = [([3, 3], 2), ([3, 3], 3), ([5], 6)][seed // 2]
    layer = conv(rng, "x", "y", len(size), 50, 70, size, dilation=dilation)
    check_layers(rng, seed, len(size), 50, [layer], least=size[0] * dilation)


@pytest.mark.parametrize("seed", range(10))
def test_convolution_with_few_outputs(seed):
    rng = np.random.default_rng([13, seed])
    size, inputs, outputs = [([3, 3], 64, 1), ([9, 9], 32, 3), ([7], 50, 1), ([3, 3, 3], 40, 2),
                             ([5, 4], 1, 1)][seed // 2]  # fmt: skip
    layer = conv(rng, "x", "c", len(size), inputs, outputs, size, dilation=1 + (seed % 3 == 0))
    check_layers(rng, seed, len(size), inputs, [layer, ("y = Tanh(c)", {})], least=2 * size[0])


@pytest.mark.parametrize("seed", range(8))
def test_few_rows_times_a_matrix_that_is_no_weight(seed):
    turns, width = seed % 2, ["n", 1100, 48, 1024][seed // 2]
    right = f"{width}, k" if turns else f"k, {width}"
    graph = f"""g (float[b, m, k] x, float[b, {right}] z) => (float y) {{
        t = Transpose<perm={[0, 2, 1] if turns else [0, 1, 2]}>(z)
        p = MatMul(x, t)
        y = Relu(p)
    }}"""
    feeds = []
    for b, m, k, n in [(1, 1, 300, 1030), (2, 3, 17, 5), (1, 4, 0, 9), (1, 5, 33, 513)]:
        z = random(b, k, n if width == "n" else width)
        feeds.append({"x": random(b, m, k), "z": z.transpose(0, 2, 1) if turns else z})
    agree(model(graph), feeds, seed)


def test_panels_of_doubles_that_are_not_whole_vectors_of_floats(tmp_path):
    """A panel of six columns must not write into the next, which another thread may have done."""
    x, w = random(53, 770).astype(float), random(770, 100).astype(float)
    path = save(
        model("g (double[n, 770] x) => (double[] y) { y = MatMul(x, w) }", w=w), tmp_path / "m"
    )
    command("compile", path, "-o", tmp_path / "libm.so", "--tiling", "neon")
    assert_same(session(tmp_path / "libm.so", 7).run(None, {"x": x}), [x @ w], 1e-9, 1e-9)
