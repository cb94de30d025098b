"""Spellings and shapes of graphs that exporters write, each taken from a real model."""

import re

import numpy as np
import pytest

from harness import check, command, emitted, model, random, save, session


def test_graph_that_starts_with_an_unused_node():
    proto = model("""g (float[n] x) => (float[n] y) {
        unused = Constant<value = float {1}>()
        y = Relu(x)
    }""")
    check(proto, {"x": random(3)})


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_slice_to_the_end_keeps_shapes_simple(end, tmp_path):
    graph = "g (float[n, 4] x) => (float[n, 3] y) { y = Slice(x, starts, ends) }"
    proto = model(graph, starts=[0, 1], ends=[end, end])
    check(proto, {"x": random(5, 4)}, {"x": random(0, 4)})
    assert "min(" not in emitted(proto, "core", tmp_path)


def test_slice_of_the_last_n_keeps_shapes_simple(tmp_path):
    def last(counted):
        return model(
            f"""g (float[n] x, float[m] other) => (float[k] y) {{
                count = Shape({counted})
                starts = Neg(count)
                y = Slice(x, starts, ends)
            }}""",
            ends=[2**63 - 1],
        )

    check(last("other"), *({"x": random(3), "other": random(count)} for count in range(5)))
    assert "min(" not in emitted(last("x"), "core", tmp_path)


@pytest.mark.parametrize("shape", ["{2, 3, 8}", "{1, 1, 1}"])
def test_product_of_a_tensor_filled_with_one_value(shape):
    proto = model(
        f"""g (float[n] x) => (float[a, b, c] y) {{
            shape = Constant<value = int64[3] {shape}>()
            count = Shape(x)
            whole = Concat<axis = 0>(count, shape)
            filled = ConstantOfShape<value = float[1] {{1.5}}>(whole)
            y = MatMul(filled, w)
        }}""",
        w=random(int(shape[-2]), 20),
    )
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    check(proto, {"x": random(3)})


def test_sizes_divide_towards_zero():
    proto = model(
        """g (float[n] x) => (int64[4] y) {
            size = Shape(x)
            less = Sub(size, offsets)
            y = Div(less, divisors)
        }""",
        offsets=[1, 3, 9, 9],
        divisors=[2, 3, 4, -4],
    )
    check(proto, *({"x": random(size)} for size in range(14)))


def layers_with_caches(count):
    """Each layer attends to its own cache, whose dimensions have symbols of their own."""
    caches = "".join(f", float[b, p, 8] past{i}" for i in range(count))
    layers = "".join(
        f"""keys{i} = Concat<axis = 1>(past{i}, h{i})
            columns{i} = Transpose<perm = [0, 2, 1]>(keys{i})
            scores{i} = MatMul(h{i}, columns{i})
            weights{i} = Softmax(scores{i})
            mixed{i} = MatMul(weights{i}, keys{i})
            h{i + 1} = Add(mixed{i}, x)
        """
        for i in range(count)
    )
    inputs = f"float[b, n, 8] x, float[b, n, 8] positions{caches}"
    return model(f"g ({inputs}) => (float[b, n, 8] h{count}) {{ h0 = Add(x, positions) {layers} }}")


def test_layers_with_their_own_caches_share_kernels(tmp_path):
    def kernels(count):
        library = tmp_path / "libmodel.so"
        command("compile", save(layers_with_caches(count), tmp_path / "model.onnx"), "-o", library)
        return set(re.findall(rb"nicolo_group_\d+", library.read_bytes()))

    assert 0 < len(kernels(3)) == len(kernels(6))
    feeds = [
        {"x": random(rows, 3, 8), "positions": random(2, 1, 8)}
        | {f"past{i}": random(2, length, 8) for i, length in enumerate([5, 0, 70, 1])}
        for rows in (1, 2)
    ]
    check(layers_with_caches(4), *feeds)


@pytest.mark.parametrize("groups", [1, 4, 24])
def test_group_normalisation_keeps_channels_last(groups, tmp_path):
    graph = """g (float[n, 3, h, w] x) => (float[] y) {
        wide = Conv(x, first)
        shape = Shape(wide)
        grouped = Reshape(wide, groups)
        normal = InstanceNormalization(grouped, scale, bias)
        again = Reshape(normal, shape)
        y = Conv(again, second)
    }"""
    weights = {"first": random(24, 3, 1, 1), "second": random(5, 24, 1, 1) / 5}
    affine = {"scale": random(groups), "bias": random(groups, seed=1)}
    proto = model(graph, groups=[0, groups, -1], **weights, **affine)
    check(proto, {"x": random(2, 3, 9, 7)}, {"x": random(1, 3, 1, 40)})
    assert "[s0,24,s1,s2]" not in emitted(proto, "core", tmp_path)


@pytest.mark.parametrize("shape", [[0, 3, -1], [0, 8, -1], [-1, 2, 10], [0, 2, 2, -1]])
def test_instance_normalisation_of_other_reshapes(shape):
    graph = """g (float[n, 4, 6, 10] x) => (float[] y) {
        reshaped = Reshape(x, shape)
        y = InstanceNormalization(reshaped, scale, scale)
    }"""
    check(model(graph, shape=shape, scale=random(shape[1])), {"x": random(2, 4, 6, 10)})


def test_sizes_do_not_grow_from_layer_to_layer(tmp_path):
    """T5 reshapes to its input's batch what has the batch of its mask."""

    def layers(count):
        lines = "".join(
            f"""masked{i} = Mul(h{i}, mask)
                merged{i} = Reshape(masked{i}, shape)
                h{i + 1} = Add(h{i}, merged{i})
            """
            for i in range(count)
        )
        graph = f"""g (float[b, n, 4] h0, float[c, 1, 1] mask) => (float[] h{count}) {{
            batch = Shape<end = 1>(h0)
            shape = Concat<axis = 0>(batch, rest)
            {lines}
        }}"""
        return model(graph, rest=[-1, 4])

    def shapes(count):
        return set(re.findall(r"f32\[.*?\]", emitted(layers(count), "core", tmp_path)))

    assert shapes(3) == shapes(8)
    check(layers(3), *({"h0": random(3, 5, 4), "mask": random(c, 1, 1)} for c in (1, 3)))
    uneven = {"h0": random(1, 1, 4), "mask": random(2, 1, 1)}
    check(layers(1), uneven)
    with pytest.raises(Exception, match="cannot broadcast"):
        session(layers(2)).run(None, uneven)


def test_a_mask_that_is_counted_twice_gives_one_size(tmp_path):
    graph = """g (float[n] x) => (int64[] y) {
        one = Greater(x, zero)
        other = Greater(x, zero)
        first = NonZero(one)
        second = NonZero(other)
        y = Add(first, second)
    }"""
    proto = model(graph, zero=np.float32(0))
    check(proto, {"x": random(20)}, {"x": -np.ones(3, np.float32)})
    assert "broadcast" not in emitted(proto, "core", tmp_path)


def test_random_masks_have_sizes_of_their_own(tmp_path):
    draw = "r{0} = RandomUniformLike(x) \n m{0} = Less(r{0}, x) \n y{0} = NonZero(m{0}) \n"
    proto = model(
        f"g (float[n] x) => (int64[] y0, int64[] y1) {{ {draw.format(0)} {draw.format(1)} }}"
    )
    engine, feed = session(proto), {"x": np.full(1000, 0.5, np.float32)}
    assert any(a.shape != b.shape for a, b in (engine.run(None, feed) for _ in range(20)))


def test_scores_skewed_by_padding(tmp_path):
    """VITS turns relative positions into absolute ones so."""
    graph = """g (float[2, n, m] x) => (float[] y) {
        n = Shape<start = 1, end = 2>(x)
        fewer = Sub(n, one)
        more = Add(n, one)
        width = Add(n, fewer)
        twice = Add(n, n)
        area = Mul(n, twice)
        flat_shape = Concat<axis = 0>(two, area)
        tail = Concat<axis = 0>(zero, zero, zero, fewer)
        skewed_shape = Concat<axis = 0>(two, more, width)
        starts = Concat<axis = 0>(zero, fewer)
        ends = Concat<axis = 0>(n, width)
        wider = Pad(x, column)
        flat = Reshape(wider, flat_shape)
        longer = Pad(flat, tail)
        skewed = Reshape(longer, skewed_shape)
        y = Slice(skewed, starts, ends, axes)
    }"""
    proto = model(graph, zero=[0], one=[1], two=[2], axes=[1, 2], column=[0, 0, 0, 0, 0, 1])
    check(proto, *({"x": random(2, n, 2 * n - 1)} for n in (1, 2, 19)))
    assert "core.symbols" not in emitted(proto, "core", tmp_path)
