"""Random forests of every kind of node: both kernels must agree with a plain walk."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import nicolo
from harness import assert_same, check, session
from machines import needs_cpu

FEATURES = 7
VALUES = np.float32([*range(-3, 70), 0.5, -0.0, 1e-40, 0.1, 3e38, np.inf, -np.inf, np.nan])
TESTS = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def grow(random, leaves, modes, targets, votes):
    """A leaf is a dict of weights, and a branch is (mode, feature, value, missing, true, false)."""
    if leaves == 1:
        return {int(t): random.integers(-8, 9) / 8 for t in random.permutation(targets)[:votes]}
    left, mode, feature = random.integers(1, leaves), *map(random.choice, (modes, FEATURES))
    yes, no = (grow(random, count, modes, targets, votes) for count in (left, leaves - left))
    for _ in range(random.integers(1, 4) if mode == 4 and left < 3 else 1):
        value = random.choice(VALUES[:-1], 20) if mode == 6 else random.choice(VALUES)
        no = mode, feature, value, random.integers(2), yes, no
    return no


def walk(tree, x, targets):
    """Each row's votes, with NaN for none."""
    if isinstance(tree, dict):
        return np.array([tree.get(target, np.nan) for target in range(targets)])
    mode, feature, value, missing, yes, no = tree
    passes = np.where(np.isnan(x[:, feature]), missing, TESTS[mode](x[:, feature], value))
    return np.where(passes[:, None], walk(yes, x, targets), walk(no, x, targets))


def columns(prefix, names, rows):
    pairs = zip(names.split(), zip(*rows, strict=True), strict=True)
    return {prefix + name: list(column) for name, column in pairs}


def forest_model(op, version, element=TensorProto.FLOAT, **attributes):
    graph = helper.make_graph(
        [helper.make_node(op, ["x"], ["y"], domain="ai.onnx.ml", **attributes)],
        "forest",
        [helper.make_tensor_value_info("x", element, [None, None])],
        [helper.make_empty_tensor_value_info("y")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", version)])


def regressor(trees, **attributes):
    nodes, votes = [], []

    def add(number, tree):
        nodes.append(None)
        at = len(nodes) - 1
        if isinstance(tree, dict):
            votes.extend((number, at, *vote) for vote in tree.items())
            nodes[at] = number, at, "LEAF", 0, 0.0, 0, 0, 0
        else:
            children = [add(number, child) for child in tree[4:]]
            nodes[at] = number, at, MODES[tree[0]], tree[1], float(tree[2]), tree[3], *children
        return at

    for number, tree in enumerate(trees):
        add(number, tree)
    names = "treeids nodeids modes featureids values missing_value_tracks_true"
    lists = columns("nodes_", f"{names} truenodeids falsenodeids", nodes)
    lists |= columns("target_", "treeids nodeids ids weights", votes)
    return forest_model("TreeEnsembleRegressor", 3, **lists | attributes)


def ensemble(trees, dtype, **attributes):
    nodes, leaves, members = [], [], []

    def add(tree):
        if isinstance(tree, dict):
            leaves.extend(tree.items())
            return len(leaves) - 1, 1
        mode, feature, value, missing, yes, no = tree
        nodes.append((mode, feature, 0 if mode == 6 else value, missing, *add(yes), *add(no)))
        members.extend([*value, np.nan] if mode == 6 else [])
        return len(nodes) - 1, 0

    roots = [add(tree)[0] for tree in trees]
    names = "modes featureids splits missing_value_tracks_true"
    lists = columns("nodes_", f"{names} truenodeids trueleafs falsenodeids falseleafs", nodes)
    lists |= columns("leaf_", "targetids weights", leaves) | {"membership_values": members}
    for name in "nodes_modes", "nodes_splits", "leaf_weights", "membership_values":
        array = np.array(lists[name], np.uint8 if name == "nodes_modes" else dtype)
        lists[name] = numpy_helper.from_array(array)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return forest_model("TreeEnsemble", 5, element, tree_roots=roots, **lists | attributes)


def check_forest(proto, trees, targets, random, combine=np.nansum, dtype=np.float32, **options):
    def expected(feed):
        shape = len(feed["x"]), targets
        votes = [np.broadcast_to(walk(tree, feed["x"], targets), shape) for tree in trees]
        return [np.nan_to_num(combine(votes, axis=0)).astype(dtype)]

    sizes = 0, 1, 11, 12, 65, 700
    feeds = [
        {"x": random.choice(VALUES, (rows, FEATURES + rows % 2)).astype(dtype)} for rows in sizes
    ]
    check(proto, *feeds, expected=expected, rtol=0, atol=0, **options)


@pytest.mark.parametrize("seed", range(8))
def test_regressors(seed):
    random = np.random.default_rng(seed)
    targets, votes = [(1, 1), (5, 1), (6, 3)][seed % 3]
    modes = 4 if seed % 2 else 6
    sizes = [1, 2, 20, *([31, 32, 33, 400] if seed < 4 else []), *random.integers(1, 7, 530)]
    trees = [grow(random, leaves, modes, targets, votes) for leaves in sizes]
    check_forest(regressor(trees, n_targets=targets), trees, targets, random)


@pytest.mark.parametrize(
    ("dtype", "aggregate", "combine"),
    [(np.float32, 1, np.nansum), (np.float64, 2, np.fmin.reduce), (np.float32, 3, np.fmax.reduce)],
)
def test_ensembles_with_sets(dtype, aggregate, combine):
    random = np.random.default_rng(aggregate)
    trees = [grow(random, leaves, 7, 3, 1) for leaves in (2, 9, 30, 200)]
    proto = ensemble(trees, dtype, n_targets=3, aggregate_function=aggregate)
    check_forest(proto, trees, 3, random, combine, dtype)


@pytest.mark.parametrize(
    "cpu", [pytest.param(cpu, marks=needs_cpu(cpu)) for cpu in ("x86-64", "x86-64-v3", "x86-64-v4")]
)
def test_each_vector_width(cpu):
    random = np.random.default_rng(7)
    trees = [grow(random, leaves, 6, 5, 2) for leaves in (20, 32, 150)]
    check_forest(regressor(trees, n_targets=5), trees, 5, random, cpu=cpu)


def test_threads_give_the_same_bits():
    random = np.random.default_rng(8)
    proto = regressor([grow(random, 40, 4, 1, 1) for _ in range(50)], n_targets=1)
    weights = next(a for a in proto.graph.node[0].attribute if a.name == "target_weights").floats
    weights[:] = random.normal(size=len(weights)) * 10.0 ** random.integers(-9, 9, len(weights))
    feed = {"x": random.choice(VALUES, (321, FEATURES))}
    first, *others = (session(proto, threads).run(None, feed) for threads in (1, 2, 3))
    for other in others:
        assert_same(other, first, 0, 0)


def test_a_threshold_between_two_floats():
    tree = 0, 0, 0, 0, {0: 1.0}, {0: 2.0}
    proto = regressor(
        [tree], nodes_values=None, nodes_values_as_tensor=numpy_helper.from_array(np.full(3, 0.1))
    )
    x = np.float32([[0.1], [np.nextafter(np.float32(0.1), np.float32(0))]])
    check(proto, {"x": x}, expected=lambda _: [np.float32([[2], [1]])])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "has a cycle"),
        ({"nodes_falsenodeids": [5, 0, 0]}, "has no node 5"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature -1 is out of range"),
        ({"nodes_featureids": [2, 0, 0]}, "read 3 features"),
        ({"nodes_values": [1.0]}, "nodes_values must have 3 elements"),
        ({"target_ids": [0, 1]}, "class 1 is out of range"),
    ],
)
def test_bad_trees_are_refused(change, message):
    proto = regressor([(0, 0, 0, 0, {0: 1.0}, {0: 2.0})], **change)
    with pytest.raises(nicolo.Error, match=message):
        session(proto).run(None, {"x": np.zeros((1, 2), np.float32)})
