"""Sequences and optionals, alone and through If, Loop, Scan and SequenceMap."""

import numpy as np
import pytest

import nicolo
from harness import check, model, random, session


@pytest.mark.parametrize("new_axis", [0, 1])
def test_split_and_concatenate_at_run_time(new_axis):
    graph = f"""g (float[a, b, 2] x, int64[k] lengths) => (seq(float) parts, float[] y) {{
        parts = SplitToSequence<axis = 1>(x, lengths)
        rows = SplitToSequence<axis = -2, keepdims = 0>(x)
        y = ConcatFromSequence<axis = -1, new_axis = {new_axis}>(rows)
    }}"""
    feeds = [{"x": random(3, 5, 2), "lengths": np.array(n)} for n in ([2, 0, 3], [5])]

    def expected(feed):
        x, join = feed["x"], np.stack if new_axis else np.concatenate
        return [np.split(x, np.cumsum(feed["lengths"])[:-1], 1), join(list(x.swapaxes(0, 1)), -1)]

    check(model(graph), *feeds, expected=expected)
    for lengths in [2, 2], [6, -1], [2**63 - 1, 2**63 - 1, 7]:
        with pytest.raises(nicolo.Error, match="add up to 5"):
            session(model(graph)).run(None, feeds[0] | {"lengths": np.array(lengths)})


def test_split_into_a_fixed_number_of_parts():
    graph = """g (float[n, 7] x, int64 at) => (float[] last, float[] any, float[] y) {
        parts = SplitToSequence<axis = 1>(x, three)
        last = SequenceAt(parts, minus)
        any = SequenceAt(parts, at)
        y = ConcatFromSequence<axis = 1>(parts)
    }"""
    feeds = [{"x": random(n, 7), "at": np.array(n - 2)} for n in (1, 2)]
    check(model(graph, three=3, minus=-1), *feeds)


def test_elements_of_different_ranks():
    graph = """g (seq(float[]) s, float[2] x, int64 at) => (float[] y, seq(float[]) mapped) {
        longer = SequenceInsert(s, x, at)
        shorter = SequenceErase(longer)
        element = SequenceAt(longer, at)
        y = Neg(element)
        mapped = SequenceMap(shorter) <body = each (float[] e) => (float[] r) {
            total = ReduceSum<keepdims = 0>(x)
            r = Add(e, total)
        }>
    }"""
    items, x = [random(3), random(2, 2), np.array(1, np.float32), random(1, 2, 3)], random(2)
    feed = {"s": items, "x": x, "at": np.array(3)}
    mapped = [np.asarray(item + x.sum()) for item in [*items[:3], x]]
    check(model(graph), feed, expected=lambda _: [-x, mapped])
    with pytest.raises(nicolo.Error, match="position 9 is outside a sequence of length 4"):
        session(model(graph)).run(None, feed | {"at": np.array(9)})


def test_nested_loops_grow_a_tensor_and_a_sequence():
    graph = """g (float[n] x, int64 count) => (float[] grown, seq(float[]) all) {
        none = SequenceEmpty()
        grown, all = Loop(count, "", x, none) <body = outer (
                int64 i, bool go, float[m] v, seq(float[]) list
        ) => (bool on, float[] w, seq(float[]) l) {
            on = Identity(go)
            w = Loop(i, "", v) <body = inner (int64 j, bool c, float[k] u) => (bool d, float[] t) {
                d = Identity(c)
                t = Concat<axis = 0>(u, x)
            }>
            odd = Mod(i, two)
            isOdd = Cast<to = 9>(odd)
            l = If(isOdd) <
                then_branch = yes () => (seq(float[]) a) { a = SequenceInsert(list, w) },
                else_branch = no () => (seq(float[]) b) { b = Identity(list) }>
        }>
    }"""

    def expected(feed):
        steps = [np.tile(feed["x"], 1 + i * (i + 1) // 2) for i in range(feed["count"])]
        return [[feed["x"], *steps][-1], steps[1::2]]

    feeds = [{"x": random(n), "count": np.array(count)} for n, count in [(2, 0), (3, 5), (0, 2)]]
    check(model(graph, two=2), *feeds, expected=expected)


def test_a_loop_fills_an_optional():
    graph = """g (optional(float[n]) start, float[m] x) => (float[] y) {
        y = Loop(three, "", start) <body = step (
                int64 i, bool go, optional(float[k]) o) => (bool on, float[] next) {
            on = Identity(go)
            has = OptionalHasElement(o)
            next = If(has) <
                then_branch = yes () => (float[] a) {
                    v = OptionalGetElement(o)
                    a = Add(v, v)
                },
                else_branch = no () => (float[] b) { b = Identity(x) }>
        }>
    }"""
    feeds = [{"start": start, "x": random(2)} for start in (None, random(3))]
    results = iter([[4 * random(2)], [8 * random(3)]])
    check(model(graph, three=3), *feeds, expected=lambda _: next(results))


def test_an_empty_optional_cannot_be_read():
    graph = "g (optional(float[2]) o) => (float[2] y) { y = OptionalGetElement(o) }"
    with pytest.raises(nicolo.Error, match="holds no value"):
        session(model(graph)).run(None, {"o": None})


def test_scan_over_strings_backwards():
    graph = """g (string start, string[n] words) => (string last, string[n] steps) {
        last, steps = Scan(start, words) <num_scan_inputs = 1, scan_input_directions = [1],
                body = step (string text, string word) => (string longer, string out) {
            longer = StringConcat(text, word)
            out = Identity(longer)
        }>
    }"""
    feed = {"start": np.array(">", object), "words": np.array(["a", "", "é"], object)}
    expected = [np.array(">éa", object), np.array([">é", ">é", ">éa"], object)]
    check(model(graph), feed, expected=lambda _: expected)


def test_mapped_sequences_must_have_one_length():
    graph = """g (seq(float[n]) a, seq(float[n]) b) => (seq(int64[]) y) {
        y = SequenceMap(a, b) <body = each (float[i] p, float[j] q) => (int64[] r) {
            both = Concat<axis = 0>(p, q)
            r = Shape(both)
        }>
    }"""
    check(model(graph), {"a": [random(1), random(4)], "b": [random(2), random(3)]})
    with pytest.raises(nicolo.Error, match="differ in length: 1 and 2"):
        session(model(graph)).run(None, {"a": [random(1)], "b": [random(2), random(3)]})
