"""Steps with subgraphs, sequences and optionals."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from onnx import helper

from .oracle import allow_half_rounding
from .patterns import F32, axis_of, binary, concat, maybe, normalise, pad, select, slice_, unary
from .values import FEEDS, OPTIONAL, SEQUENCE, Expectation, require


@dataclass
class Subgraph:
    nodes: list
    captures: list
    parameter: object  # the value that a loop passes in, or None
    result: object

    @property
    def protos(self):
        return [node.proto for node in self.nodes]

    def predict(self, captured, argument=None):
        """The result's expectation. Each node adds its own rounding to the error bound."""
        known = dict(zip(self.captures, captured, strict=True)) | {self.parameter: argument}
        for node in self.nodes:
            results = node.predict([value and known[value] for value in node.operands])
            known.update(zip(node.outputs, results, strict=True))
        return known[self.result]


def build_subgraph(g, build, parameter=None):
    """Collects the nodes that `build` adds, apart from the graph."""
    nodes, values, g.nodes, g.values = g.nodes, g.values, [], list(g.values)
    try:
        result = g.op("Identity", build())
        used = dict.fromkeys(value for node in g.nodes for value in node.inputs)
        captures = [v for v in used if v.node not in g.nodes and v is not parameter]
        return Subgraph(g.nodes, captures, parameter, result)
    finally:
        g.nodes, g.values = nodes, values


def take_steps(g, x, steps):
    return maybe(g, x, *g.random.choices(steps, k=3), probability=0.7)


def combine_expectations(function, expectations):
    """`function` makes one item of a list of tensors, by moving their elements."""
    bounds = [np.zeros_like(e.item) if e.bound is None else e.bound for e in expectations]
    return Expectation(function([e.item for e in expectations]), function(bounds), is_exact=False)


def negate(expectation):
    return replace(expectation, item=np.asarray(-expectation.item))


def flag(g):
    return g.feed([np.array(g.chance(0.5)) for _ in range(FEEDS)])


def branch(g, x):
    def build_side():
        steps = [unary, binary, select, normalise, slice_, concat, pad, branch]
        return take_steps(g, x, steps if g.chance(0.7) else [unary])

    sides = [build_subgraph(g, build_side) for _ in range(2)]
    require(sides[0].result.rank == sides[1].result.rank)
    captures = list(dict.fromkeys(sides[0].captures + sides[1].captures))

    def predict(operands):
        side, known = sides[not operands[0].item], dict(zip(captures, operands[1:], strict=True))
        result = side.predict([known[value] for value in side.captures])
        return [allow_half_rounding(result) if x.is_half else result]

    then, otherwise = (helper.make_graph(s.protos, "side", [], [s.result.info()]) for s in sides)
    branches = {"then_branch": then, "else_branch": otherwise}
    return g.op("If", flag(g), **branches, captures=captures, predict=predict)


def build_body(g, x):
    """A few steps that keep the shape of a placeholder for x."""
    require(x.dtype == F32 and x.is_filled and not x.is_special)
    carried = g.make_placeholder(x)
    steps = [unary, binary, normalise, normalise]
    body = build_subgraph(g, lambda: take_steps(g, carried, steps), carried)
    require(body.result.shape == x.shape)
    return body


def loop(g, x):
    """It carries a tensor, and stacks each step's or appends it to a sequence."""
    body = build_body(g, x)
    nodes, y = body.protos, body.result
    count, going, still = (g.value("c", [np.asarray(n)]) for n in (0, True, True))
    nodes.append(helper.make_node("Identity", [going.name], [still.name]))
    inputs = [count.info([]), going.info([]), body.parameter.info()]
    trips = g.feed([np.int64(g.one_of(1, 2, 3)) for _ in range(FEEDS)])
    operands, wrapper = [trips, g.constant(True, bool), x], None
    if g.chance(0.3):
        wrapper = SEQUENCE
        operands.append(g.op("SequenceConstruct", x, wrapper=SEQUENCE))
        before, after = (g.make_placeholder(x, SEQUENCE) for _ in range(2))
        nodes.append(helper.make_node("SequenceInsert", [before.name, y.name], [after.name]))
        inputs.append(before.info())
    else:
        after = g.make_placeholder(x)
        nodes.append(helper.make_node("Neg", [y.name], [after.name]))

    def predict(given):
        states = [given[2]]
        for _ in range(given[0].item):
            states.append(body.predict(given[len(operands) :], states[-1]))
        if wrapper:
            collected = combine_expectations(list, states)
        else:
            collected = negate(combine_expectations(np.stack, states[1:]))
        return [states[-1], collected]

    graph = helper.make_graph(nodes, "body", inputs, [still.info([]), y.info(), after.info()])
    options = {"body": graph, "captures": body.captures, "predict": predict, "outputs": 2}
    last, all_ = g.op("Loop", *operands, **options)
    all_.wrapper = wrapper
    return last


def scan(g, x):
    """It adds each slice of x to a state, takes a few steps, and stacks the states."""
    require(
        x.dtype == F32 and x.rank > 0 and x.is_filled and max(x.shape[axis := axis_of(g, x)]) < 20
    )
    first = g.op("Gather", x, g.constant(0), axis=axis)
    body = build_body(g, first)
    state, item, row = (g.make_placeholder(first) for _ in range(3))
    before = build_subgraph(g, lambda: g.op("Add", state, item))
    # Tanh keeps the state, and its error, from growing with each step.
    after = build_subgraph(g, lambda: g.op("Tanh", body.result))
    nodes = [
        *before.protos,
        helper.make_node("Identity", [before.result.name], [body.parameter.name]),
        *body.protos,
        *after.protos,
        helper.make_node("Neg", [body.result.name], [row.name]),
    ]
    ports = [value.info([None] * first.rank) for value in (state, item, after.result, row)]
    output_axis, input_step, output_step = axis_of(g, x), g.one_of(1, -1), g.one_of(1, -1)

    def predict(given):
        current, scanned, *captured = given
        rows = []
        for index in range(scanned.item.shape[axis])[::input_step]:
            take = functools.partial(take_slice, index=index, axis=axis)
            total = before.predict([current, combine_expectations(take, [scanned])])
            rows.append(body.predict(captured, total))
            current = after.predict(rows[-1:])
        stack = functools.partial(np.stack, axis=output_axis)
        return [current, negate(combine_expectations(stack, rows[::output_step]))]

    attributes = {
        "body": helper.make_graph(nodes, "body", ports[:2], ports[2:]),
        "num_scan_inputs": 1,
        "scan_input_axes": [axis],
        "scan_output_axes": [output_axis],
        "scan_input_directions": [int(input_step < 0)],
        "scan_output_directions": [int(output_step < 0)],
    }
    options = {"captures": body.captures, "predict": predict, "outputs": 2}
    return g.one_of(*g.op("Scan", first, x, **options, **attributes))


def take_slice(arrays, index, axis):
    return np.asarray(np.take(arrays[0], index, axis))


def position(g, items, past=0):
    """A valid one in each feed, which counts from either end."""
    require(all(counts := [len(each) + past for each in items.arrays]))
    picks = [np.int64(g.random.randrange(past - count, count)) for count in counts]
    return g.feed(picks) if g.chance(0.6) else g.constant(g.one_of(0, 0 if past else -1))


def new_sequence(g, x):
    style = g.random.randrange(3)
    if style == 0:
        others = [g.one_of(x, unary(g, x)) for _ in range(g.one_of(0, 1, 2))]
        return g.op("SequenceConstruct", x, *others, wrapper=SEQUENCE)
    if style == 1:
        require(max(x.shape[axis := axis_of(g, x)]) < 40)
        size = g.one_of(None, g.constant(g.one_of(1, 2, 5)))
        return g.op("SplitToSequence", x, size, axis=axis, wrapper=SEQUENCE)
    items = [[g.sample(a.shape, x.dtype) for _ in range(g.one_of(0, 1, 2, 3, 3))] for a in x.arrays]
    return g.value("x", items, wrapper=SEQUENCE)


def change_sequence(g, items, x):
    style = g.random.randrange(5)
    if style < 2:
        where = g.one_of(None, position(g, items, past=1))
        return g.op("SequenceInsert", items, x, where, wrapper=SEQUENCE)
    if style == 2:
        return g.op("SequenceErase", items, g.one_of(None, position(g, items)), wrapper=SEQUENCE)
    before, after = (g.make_placeholder(x) for _ in range(2))
    if style == 3:
        node = helper.make_node(g.one_of("Neg", "Abs", "Identity"), [before.name], [after.name])
        body = helper.make_graph([node], "body", [before.info()], [after.info()])
        return g.op("SequenceMap", items, body=body, wrapper=SEQUENCE)
    before.wrapper = after.wrapper = SEQUENCE
    steps = [
        ("SequenceInsert", [items.name, x.name], before),
        ("SequenceConstruct", [x.name], after),
    ]
    return choose(g, steps, flag(g), [items, x], SEQUENCE)


def choose(g, steps, test, captures, wrapper=None):
    """An If whose sides are one node each: its operator, its inputs' names and its result."""
    then, otherwise = (
        helper.make_graph([helper.make_node(kind, names, [y.name])], "side", [], [y.info()])
        for kind, names, y in steps
    )
    sides = {"then_branch": then, "else_branch": otherwise}
    return g.op("If", test, **sides, captures=captures, wrapper=wrapper)


def sequence(g, x):
    alike = [
        v for v in g.values if v.wrapper == SEQUENCE and (v.dtype, v.rank) == (x.dtype, x.rank)
    ]
    items = g.one_of(*alike) if alike and g.chance(0.6) else new_sequence(g, x)
    items = maybe(g, items, *[lambda g, items: change_sequence(g, items, x)] * 3, probability=0.5)
    if g.chance(0.2):
        g.op("SequenceLength", items)
    if g.chance(0.5):
        return g.op("SequenceAt", items, position(g, items))
    require(all(items.arrays))
    for parts in items.arrays:  # ONNX Runtime does not check the shapes of empty tensors.
        require(all(part.size for part in parts) or len({part.shape for part in parts}) == 1)
    return g.op("ConcatFromSequence", items, axis=axis_of(g, x), new_axis=g.one_of(0, 1))


def optional(g, x):
    if g.chance(0.3):
        return g.op("OptionalGetElement", g.op("Optional", x, wrapper=OPTIONAL))
    items = [g.one_of(None, g.sample(array.shape, x.dtype)) for array in x.arrays]
    given = g.value("x", items, wrapper=OPTIONAL)
    held, default = (g.make_placeholder(x) for _ in range(2))
    steps = [("OptionalGetElement", [given.name], held), ("Identity", [x.name], default)]
    return choose(g, steps, g.op("OptionalHasElement", given), [given, x])
