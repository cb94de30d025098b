"""The compiler's work is linear in the size of models with dynamic shapes. Tests count; the times
are in bench/scaling.py."""

import re
from functools import partial

import numpy as np
import pytest

import nicolo
import scaling_models
from harness import assert_same, check, emitted, model, random, session

FAMILIES = {
    "squeeze chain": (scaling_models.build_squeeze_chain, 6),
    "squeezed inputs": (scaling_models.build_squeezed_inputs, 14),
    "squeezed sum": (scaling_models.build_squeezed_sum, 14),
    "sum": (scaling_models.build_dynamic_sum, 30),
    "concat": (scaling_models.build_concat, 60),
    "concat of dynamic widths": (partial(scaling_models.build_concat, shape="rows, columns"), 60),
    "split": (scaling_models.build_split, 30),
    "nested loops": (scaling_models.build_nested_loops, 7),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_size_of_the_program_is_linear(name, tmp_path):
    build, count = FAMILIES[name]

    def count_tokens(size):
        return len(re.findall(r"\w+", emitted(build(size), "fused", tmp_path)))

    assert count_tokens(4 * count) <= 5 * count_tokens(count)


def test_each_of_nested_loops_is_lowered_a_fixed_number_of_times(tmp_path):
    """Each lowering of a body takes new symbols, so their IDs count the discarded ones too."""

    def count_symbols(depth):
        core = emitted(scaling_models.build_nested_loops(depth), "core", tmp_path)
        return max(map(int, re.findall(r"\bs(\d+)", core)))

    assert count_symbols(28) <= 4 * count_symbols(7)


@pytest.mark.parametrize(
    "build",
    [
        scaling_models.build_concat,
        partial(scaling_models.build_concat, shape="3, 4"),
        partial(scaling_models.build_concat, shape="rows, columns"),
        scaling_models.build_split,
        lambda count: scaling_models.build_split(count, f"{3 * count}, columns"),
    ],
)
@pytest.mark.parametrize("count", [8, 100])
def test_pieces_share_one_kernel(build, count, tmp_path):
    code = emitted(build(count), "vector", tmp_path)
    assert len(set(re.findall(r"nicolo_group_\d+", code))) == 1


def test_many_dynamic_inputs():
    count = 70
    pieces = {f"x{i}": random(i % 4, 4, seed=i) for i in range(count)}
    check(scaling_models.build_concat(count), pieces)
    check(scaling_models.build_concat(count, "rows, columns"), pieces | {"x0": random(0, 7)})
    terms = {f"x{i}": random(5 if i % 9 == 8 else 1, 4, seed=i) for i in range(count)}
    check(scaling_models.build_dynamic_sum(count), terms)
    with pytest.raises(nicolo.CheckFailed, match="cannot broadcast"):
        session(scaling_models.build_dynamic_sum(count)).run(None, terms | {"x60": random(2, 4)})
    check(scaling_models.build_split(count), *({"x": random(rows, 4)} for rows in (70, 139, 210)))


def test_many_squeezed_inputs():
    count = 20
    feeds = [
        {f"x{i}": (np.arange(batch)[:, None] + i) % 3 for i in range(count)} for batch in (1, 5)
    ]
    check(scaling_models.build_squeezed_inputs(count), *feeds)
    feeds = [{f"x{i}": random(n if i == 7 else 1, 1, seed=i) for i in range(count)} for n in (1, 3)]
    check(scaling_models.build_squeezed_sum(count), *feeds)


def test_shared_kernel_of_products_and_transposed_pieces():
    count = 5
    nodes = " ".join(f"p{i} = MatMul(x{i}, w) r{i} = Relu(p{i})" for i in range(count))
    graph = f"""g (float[n, {3 * count}] x) => (float[] y) {{
        {scaling_models.join_names("x", count)} = Split<axis = 1, num_outputs = {count}>(x)
        {nodes}
        y = Concat<axis = 1>({scaling_models.join_names("r", count)})
    }}"""
    check(model(graph, w=random(3, 21)), *({"x": random(n, 3 * count)} for n in (1, 40)))


def test_nested_loops():
    proto = scaling_models.build_nested_loops(4, nest_count=2)
    engine, x = session(proto), random(3)
    for count in range(3):
        result = engine.run(None, {"count": np.array(count), "x0": x})
        assert_same(result, [np.tile(x, 1 + 2 * count**4)])


def test_nested_loops_that_fill_sequences():
    proto = model("""g (int64 count, float[n] x) => (float[] y) {
        none = SequenceEmpty()
        rows = Loop(count, , none) <body = outer (int64 i, bool c, seq(float) list)
                => (bool d, seq(float) longer) {
            d = Identity(c)
            empty = SequenceEmpty()
            items = Loop(count, , empty) <body = inner (int64 j, bool e, seq(float) some)
                    => (bool f, seq(float) more) {
                f = Identity(e)
                sum = Add(i, j)
                factor = Cast<to = 1>(sum)
                item = Mul(x, factor)
                more = SequenceInsert(some, item)
            }>
            row = ConcatFromSequence<axis = 0>(items)
            longer = SequenceInsert(list, row)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(rows)
    }""")
    x, factors = random(2), np.add.outer(np.arange(3), np.arange(3)).astype(np.float32)
    result = session(proto).run(None, {"count": np.array(3), "x": x})
    assert_same(result, [np.multiply.outer(factors, x).reshape(3, 6)])


def test_too_many_combinations_of_ranks_are_refused():
    count = 24
    graph = f"""g ({", ".join(f"float[n{i}, 2] x{i}" for i in range(count))}) => (float[] y) {{
        {" ".join(f"s{i} = Squeeze(x{i})" for i in range(count))}
        y = Einsum<equation = "{",".join(["...i"] * count)}->...">(
            {scaling_models.join_names("s", count)})
    }}"""
    with pytest.raises(nicolo.CompileError, match="too many combinations of ranks"):
        session(model(graph))
