"""Einsum and Det."""

from functools import partial

import numpy as np
import pytest
from open_node import assert_refused, check_node, computed_by

from harness import random


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bkhd -> bqhk", [(2, 3, 5, 7), (2, 19, 3, 7)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iij,Ak->jA", [(3, 3, 2), (4, 5)]),
        ("bA,,Ac", [(2, 3), (), (3, 4)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ij,jk", [(2, 0), (0, 4)]),
        ("ii", [(4, 4)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [random(*shape) for shape in shapes]
    oracle = computed_by(partial(np.einsum, equation))
    check_node("Einsum", inputs, equation=equation, oracle=oracle)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float64])
def test_einsum_types(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    check_node("Einsum", [x, x], equation="ij,kj", oracle=computed_by(lambda a, b: a @ b.T))


def test_det():
    runs = [[random(3, 5, 5)], [np.ones((1, 3, 3), np.float32)], [random(2, 0, 0)]]
    check_node("Det", *runs, oracle=computed_by(np.linalg.det))


def test_refusals():
    x = random(2, 3)
    assert_refused("does not fit", "Einsum", [x], equation="ii")
    assert_refused("does not fit", "Einsum", [x], equation="ijk...")
    assert_refused("is not a term", "Einsum", [x], equation="i.j")
    assert_refused("distinct letters", "Einsum", [x], equation="ij->k")
    assert_refused("does not have 2 inputs", "Einsum", [x, x], equation="ij")
    assert_refused("cannot broadcast", "Einsum", [x, x], equation="ij,jk")
    assert_refused("square matrices", "Det", [x])
