"""The random operators. Each bound is six standard errors wide, and the seeds are fixed."""

import numpy as np
import pytest
from open_node import Constant, assert_refused, open_model, run_node

from harness import PROVIDERS, model, session

COUNT = 100_000


def assert_mean(samples, mean, deviation):
    assert abs(samples.mean(dtype=float) - mean) <= 6 * deviation / samples.size**0.5


def assert_frequency(events, chance):
    assert_mean(events, chance, (chance * (1 - chance)) ** 0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_uniform(dtype):
    (x,) = run_node("RandomUniformLike", [np.zeros(COUNT, dtype)], low=-1.0, high=3.0, seed=1.0)
    assert x.dtype == dtype
    assert -1 <= x.min() <= x.max() <= 3
    for tenth in range(1, 10):
        assert_frequency(x < -1 + 0.4 * tenth, tenth / 10)
    assert_mean((x[1:] - 1) * (x[:-1] - 1), 0, 4 / 3)


def test_normal():
    (x,) = run_node("RandomNormal", [], shape=[4, COUNT // 4], mean=2.0, scale=3.0, seed=1.0)
    assert_mean(x, 2, 3)
    for bound, chance in [(-2, 0.02275), (-1, 0.15866), (0, 0.5), (3, 0.99865)]:
        assert_frequency(x < 2 + 3 * bound, chance)


def test_like_takes_only_the_shape():
    (x,) = run_node("RandomNormalLike", [np.zeros((2, 0, 3), bool)], dtype=10)
    assert (x.shape, x.dtype) == ((2, 0, 3), np.float16)


def test_bernoulli():
    chances = np.float32([0, 0.2, 1])
    (x,) = run_node("Bernoulli", [np.tile(chances, (COUNT, 1))], dtype=9, seed=1.0)
    for events, chance in zip(x.T, chances, strict=True):
        assert_frequency(events, chance)


def test_multinomial():
    logits = np.float32([[-np.inf, 100, 100 + np.log(3), -np.inf], [0, 0, 0, 0]])
    (x,) = run_node("Multinomial", [logits], sample_size=COUNT, seed=1.0)
    for row, chances in zip(x, [[0, 0.25, 0.75, 0], [0.25] * 4], strict=True):
        for label, chance in enumerate(chances):
            assert_frequency(row == label, chance)


def test_dropout():
    x = np.arange(COUNT, dtype=np.float32)
    y, mask = run_node("Dropout", [x, np.float32(0.75), True], outputs=2, seed=1)
    assert_frequency(mask, 0.25)
    np.testing.assert_array_equal(y, mask * x * 4)
    y, mask = run_node("Dropout", [x, np.float32(0.75), False], outputs=2)
    assert mask.all()
    np.testing.assert_array_equal(y, x)


def test_a_seed_repeats_the_series_of_runs():
    proto, _ = open_model("RandomUniform", [[]], shape=[COUNT], seed=5.0)
    engines = [session(proto, threads=n + 1, provider=name) for n, name in enumerate(PROVIDERS)]
    first, second = ([engine.run(None, {})[0] for _ in range(2)] for engine in engines)
    np.testing.assert_array_equal(first, second)
    assert_mean((first[0] - 0.5) * (first[1] - 0.5), 0, 1 / 12)


def test_nothing_is_merged_or_folded():
    graph = """g () => (double[8] a, double[8] b, double[3, 8] c) {
        a = RandomUniformLike(like)
        b = RandomUniformLike(like)
        c = Loop(three, "") <body = step (int64 i, bool go) => (bool on, double[8] drawn) {
            on = Identity(go)
            drawn = RandomUniformLike(like)
        }>
    }"""
    proto = model(graph, like=np.zeros(8), three=3)
    drawn = [x.ravel() for _ in range(2) for x in session(proto).run(None, {})]
    assert len(set(np.concatenate(drawn))) == 2 * 5 * 8


def test_refusals():
    assert_refused("numbers of type i64", "RandomUniformLike", [np.arange(3)])
    assert_refused("cannot be -1", "RandomNormal", [], shape=[-1])
    assert_refused("no classes", "Multinomial", [np.zeros((1, 0), np.float32)])
    assert_refused("below 1", "Dropout", [np.zeros(3), np.float32(1), Constant(True)])
