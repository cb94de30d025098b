"""f16 and bf16 intermediates stay in f32 between nodes. A Cast and an output round."""

import ml_dtypes
import numpy as np
import pytest

from harness import check, model

X = np.float16([[300, 400, 1, 60000], [0.0001, 2, 257, 0]])


def check_half(nodes, x, expected, element="float16", **initializers):
    graph = f"g ({element}[n, 4] x) => ({element}[] y) {{ {nodes} }}"
    proto = model(graph, **initializers)
    check(proto, {"x": x}, expected=lambda _: [np.asarray(expected, x.dtype)], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("movement", "move"),
    [
        ("moved = Identity(square)", lambda x: x),
        ("moved = Transpose(square)", lambda x: x.T),
        ("moved = Reshape(square, minus_one)", np.ravel),
        ("moved = Concat<axis=0>(x, square)", lambda x: np.vstack([np.sqrt(x.astype("f")), x])),
        ("moved = Gather<axis=1>(square, indices)", lambda x: x[:, [3, 0]]),
        ("moved = Pad(square, pads)", lambda x: np.pad(x, [(0, 1), (1, 0)])),
        ("moved, rest = Split<axis=1, num_outputs=2>(square)", lambda x: x[:, :2]),
        ("same = Equal(x, x) moved = Where(same, square, x)", lambda x: x),
        ("moved = Tile(square, repeats)", lambda x: np.tile(x, (2, 1))),
        ("moved = ScatterND(square, rows, square)", lambda x: x[::-1]),
    ],
)
def test_intermediates_stay_wide_through_data_movement(movement, move):
    constants = {
        "minus_one": [-1],
        "indices": [3, 0],
        "pads": [0, 1, 1, 0],
        "repeats": [2, 1],
        "rows": [[1], [0]],
    }
    check_half(f"square = Mul(x, x) {movement} y = Sqrt(moved)", X, move(X), **constants)


def test_both_operands_of_a_matmul_stay_wide():
    nodes = """square = Mul(x, x) columns = Transpose(square) product = MatMul(square, columns)
        root = Sqrt(product) y = Sqrt(root)"""
    check_half(nodes, np.full((3, 4), 512, np.float16), np.full((3, 3), 512 * 2**0.5))


def test_constant_intermediates_stay_wide():
    nodes = "square = Mul(c, c) product = Mul(x, c) ratio = Div(product, square) y = Mul(ratio, c)"
    check_half(nodes, X, X, c=np.float16(512))


def test_bfloat16_intermediates_keep_their_low_bits():
    x = np.array([[1, 3, 0.5, 7]], ml_dtypes.bfloat16)
    nodes = "raised = Add(x, c) y = Sub(raised, c)"
    check_half(nodes, x, x, "bfloat16", c=ml_dtypes.bfloat16(4096))


def test_an_explicit_cast_rounds():
    x = np.float16([[0.25, 1.25, 2.75, 7]])
    nodes = """raised = Add(x, c) wide = Cast<to=1>(raised) rounded = Cast<to=10>(wide)
        y = Sub(rounded, c)"""
    check_half(nodes, x, np.rint(x), c=np.float16(1024))


def test_a_cast_to_the_same_type_changes_nothing():
    """ONNX Runtime removes it too, and the backend suite's expanded attention relies on that."""
    check_half("square = Mul(x, x) same = Cast<to=10>(square) y = Sqrt(same)", X, X)


def test_an_output_rounds_while_its_other_uses_stay_wide():
    graph = """g (float16[n, 4] x) => (float16[] square, float16[] root) {
        square = Mul(x, x) root = Sqrt(square)
    }"""
    with np.errstate(over="ignore"):
        check(model(graph), {"x": X}, expected=lambda _: [X * X, X], rtol=0, atol=0)


def test_a_small_probability_keeps_its_logarithm():
    x = np.float16([[0, -20, -40, -60]])
    check_half("p = Softmax(x) y = Log(p)", x, x)


def test_a_norm_of_a_row_with_an_outlier():
    graph = """g (float16[n, 768] x) => (float16[n, 768] y) {
        squares = Pow(x, two) mean = ReduceMean(squares, axes) root = Sqrt(mean) y = Div(x, root)
    }"""
    x = np.ones((1, 768))
    x[0, 5] = 400
    expected = (x / np.sqrt((x * x).mean())).astype(np.float16)
    proto = model(graph, two=np.float16(2), axes=[-1])
    check(proto, {"x": x.astype(np.float16)}, expected=lambda _: [expected], rtol=1e-3)
