"""The tuned kernels for quantised models, on seeded random cases against the portable provider."""

import numpy as np
import pytest
from single_node import check_node, integers, node_model

from c_program import CProgram
from harness import assert_same, check, command, model, random, save, session
from machines import ARM, ARM_COMPILER, ARM_EMULATOR, needs_cpu, on_x86

# The host's own CPU gets the most cases. Only the last three have 512 bits or byte dot products.
CPUS = ["native"] * 8 + ["x86-64-v3", "x86-64-v2"] * 3 + ["sandybridge"]
CPUS += ["cascadelake", "alderlake", "x86-64-v4"]
CASES = [pytest.param(seed, cpu, marks=needs_cpu(cpu)) for seed, cpu in enumerate(CPUS)]
each_case = pytest.mark.parametrize(("seed", "cpu"), CASES)


def compare(proto, feeds, cpu, **tolerances):
    tuned, portable = session(proto, cpu=cpu), session(proto, provider="portable")
    for feed in feeds:
        assert_same(tuned.run(None, feed), portable.run(None, feed), **tolerances)


def pick(generator, *choices):
    return choices[generator.integers(len(choices))]


def powers_of_two(generator, exponent, *shape):
    """With such scales the portable provider's float arithmetic is exact too."""
    return np.exp2(exponent + generator.integers(0, 2, shape)).astype(np.float32)


@each_case
def test_matmul_integer(seed, cpu):
    g = np.random.default_rng(seed)
    left, right = pick(g, np.uint8, np.int8), pick(g, np.uint8, np.int8)
    depth, columns = pick(g, 3, 64, 70, 129, 4500), pick(g, 17, 64, 100)
    batch = pick(g, (), (), (2,))
    b = integers(right, *batch, depth, columns)
    b_zero = pick(g, None, integers(right), integers(right, *batch, 1, columns))
    by_row = seed % 3 == 0
    cases = [
        (integers(left, 2, rows, depth), b, integers(left, *(2, rows, 1) * by_row), b_zero)
        for rows in (1, 7, 83, 0)
    ]
    compare(*node_model("MatMulInteger", cases, open_shapes=seed % 4 == 3), cpu)


@pytest.mark.parametrize(
    "cpu", [pytest.param(cpu, marks=needs_cpu(cpu)) for cpu in sorted({*CPUS})]
)
def test_the_largest_products_do_not_saturate(cpu):
    b = np.tile(np.int8([-128, 127]), (256, 16))
    cases = [(np.full((rows, 256), 255, np.uint8), b) for rows in (1, 9)]
    proto, feeds = node_model("MatMulInteger", cases)
    assert_same(session(proto, cpu=cpu).run(None, feeds[1]), [cases[1][0].astype(np.int32) @ b])


@each_case
def test_conv_integer(seed, cpu):
    g = np.random.default_rng(seed)
    left, right, rank = pick(g, np.uint8, np.int8), pick(g, np.uint8, np.int8), pick(g, 1, 2, 2)
    groups, inputs, outputs = [(1, 3, 40), (1, 16, 70), (3, 6, 18), (24, 1, 1), (2, 8, 16)][
        seed % 5
    ]
    w = integers(right, groups * outputs, inputs, *g.integers(2, 4, rank))
    zeros = integers(left, seed=seed), pick(g, None, integers(right), integers(right, len(w)))
    cases = [
        (integers(left, n, groups * inputs, *[s] * rank), w, *zeros) for n, s in ((1, 7), (2, 13))
    ]
    attributes = {
        "group": groups,
        "strides": g.integers(1, 3, rank).tolist(),
        "dilations": g.integers(1, 3, rank).tolist(),
        "pads": g.integers(0, 3, 2 * rank).tolist(),
    }
    compare(*node_model("ConvInteger", cases, open_shapes=seed % 7 == 6, **attributes), cpu)


def qdq_network(seed):
    g = np.random.default_rng(seed)
    activations, weights = pick(g, np.uint8, np.int8), pick(g, np.uint8, np.int8)
    values, lines = {}, []

    def requantise(name, exponent):
        values[f"{name}_s"] = powers_of_two(g, exponent)
        values[f"{name}_z"] = activations(np.iinfo(activations).min + g.integers(64, 192))
        lines.append(f"{name}_q = QuantizeLinear({name}, {name}_s, {name}_z)")
        lines.append(f"{name}_d = DequantizeLinear({name}_q, {name}_s, {name}_z)")

    def weight(name, *shape):
        channels = pick(g, (), shape[:1])
        middle = np.iinfo(weights).min + 128
        values[f"{name}_q"] = integers(weights, *shape, seed=seed)
        values[f"{name}_s"] = powers_of_two(g, -10, *channels)
        values[f"{name}_z"] = integers(weights, *channels, low=middle - 3, high=middle + 3)
        values[f"{name}_b"] = integers(np.int8, shape[0]) / np.float32(64)
        lines.append(f"{name} = DequantizeLinear<axis = 0>({name}_q, {name}_s, {name}_z)")

    weight("u", 24, 3, 3, 3)
    weight("v", 24, 24, 1, 1)
    weight("w", 10, 24)
    requantise("x", -5)
    lines.append("first = Conv<pads = [1, 1, 1, 1]>(x_d, u, u_b)  a = Relu(first)")
    requantise("a", -6)
    lines.append("p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(a_d)")
    requantise("p", -6)
    lines.append("b = Conv(p_d, v, v_b)")
    requantise("b", -6)
    lines.append("c = Add(b_d, p_d)")
    requantise("c", -5)
    lines.append("pooled = GlobalMaxPool(c_d)  f = Flatten(pooled)")
    requantise("f", -5)
    lines.append("y = Gemm<transB = 1>(f_d, w, w_b)")
    body = "\n".join(lines)
    return model(f"g (float[n, 3, h, h] x) => (float[n, 10] y) {{ {body} }}", **values)


@pytest.mark.parametrize(("seed", "cpu"), CASES[5:10])
def test_qdq_network(seed, cpu):
    feeds = [{"x": random(1, 3, 5, 5)}, {"x": random(2, 3, 18, 18)}]
    compare(qdq_network(seed), feeds, cpu, rtol=0, atol=0)


def test_qdq_network_runs_on_integers(tmp_path):
    path = save(qdq_network(0), tmp_path / "qdq.onnx")
    lines = command("compile", path, "--emit", "fused").stdout.splitlines()
    results = [line.rpartition("-> ")[2] for line in lines if "core.product" in line]
    assert len(results) == 3
    assert all("i32[" in result for result in results)


def test_scales_along_the_sum_stay_in_floats():
    graph = """g (uint8[n, 40] q) => (float[n, 20] y) {
        x = DequantizeLinear(q, step)
        w = DequantizeLinear<axis = 0>(codes, steps)
        y = MatMul(x, w)
    }"""
    proto = model(graph, step=np.float32(0.01), codes=integers(np.int8, 40, 20), steps=random(40))
    compare(proto, [{"q": integers(np.uint8, 5, 40)}], "native", atol=1e-3)


def block_product(seed, *leading):
    g = np.random.default_rng(seed)
    bits, size = [4, 8, 4, 2][seed % 4], pick(g, 16, 32, 128, 256)
    depth, columns = pick(g, 40, 256, 2100), pick(g, 1, 48, 150)
    blocks = -(-depth // size)
    codes = integers(np.uint8, columns, blocks, size * bits // 8)
    scales = random(columns, blocks) / np.float32(2**bits * depth**0.5)
    zeros = [None, integers(np.uint8, columns, -(-blocks * bits // 8)), random(columns, blocks)]
    cases = [(random(*shape, depth), codes, scales, zeros[seed % 3]) for shape in leading]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": size}
    return node_model("com.microsoft::MatMulNBits", cases, open_shapes=seed == 7, **attributes)


@each_case
def test_matmul_nbits(seed, cpu):
    compare(*block_product(seed, (1, 1), (2, 1), (1, 3), (3, 53), (0, 2)), cpu)


def test_blocks_are_packed_when_compiling(tmp_path):
    path = save(block_product(0, (1,), (5,))[0], tmp_path / "blocks.onnx")
    fused = command("compile", path, "--emit", "fused").stdout
    assert fused.count("core.group") - fused.count("{constant}") == 1


@pytest.mark.parametrize("shift", [0, 9, -9])
def test_dynamic_quantize_over_many_rows(shift):
    cases = [(random(*shape, 300) + shift,) for shape in ((1, 1), (2, 37))]
    check_node("DynamicQuantizeLinear", cases, outputs=3)


@on_x86
@pytest.mark.parametrize("cpu", ["generic", "neoverse-n1"])
def test_aarch64_under_qemu(cpu, tmp_path):
    for name, (proto, feeds) in {
        "qdq": (qdq_network(1), [{"x": random(2, 3, 9, 9)}]),
        "blocks": block_product(4, (1,), (9,)),
    }.items():
        (folder := tmp_path / name).mkdir()
        program = CProgram(
            save(proto, folder / "model.onnx"),
            folder,
            *("--target", ARM, "--cpu", cpu),
            compiler=ARM_COMPILER,
            emulator=ARM_EMULATOR,
        )
        portable = session(proto, provider="portable")
        for feed in feeds:
            assert_same([program(*feed.values())], portable.run(None, feed))


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_an_infinity_stays_one_through_few_bits(rows):
    node = "com.microsoft.MatMulNBits<K=64, N=70, bits=4, block_size=32>(x, w, s)"
    w = np.random.default_rng(0).integers(0, 256, (70, 2, 16), np.uint8)
    proto = model(f"g (float[n, 64] x) => (float[] y) {{ y = {node} }}", w=w, s=random(140))
    proto.opset_import.add(domain="com.microsoft", version=1)
    x = random(rows, 64)
    x[-1, 5] = np.inf
    check(proto, {"x": x}, atol=1e-3)
