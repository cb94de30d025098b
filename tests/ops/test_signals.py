"""Fourier transforms, windows and the mel scale."""

import numpy as np
import pytest
from open_node import Constant, assert_refused, check_node

from harness import random, reference


@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(2, 0, 0), (1, 0, 1), (2, 1, 0), (1, 1, 0), (2, 1, 1)]
)
def test_dft_of_every_kind_of_length(parts, inverse, onesided):
    x = random(2, 40, 3, parts).astype(np.float64)
    lengths = [1, 2, 3, 8, 17, 60, 400, 1001, 1009, 2 * 19]
    runs = [[x, length, axis] for length in lengths for axis in (1, -2)]
    check_node("DFT", *runs, inverse=inverse, onesided=onesided, oracle=reference, atol=1e-10)


def test_dft_defaults():
    runs = [[random(2, 6, 5, 2)], [random(0, 6, 5, 2)]]
    check_node("DFT", *runs, inverse=1, onesided=1, oracle=reference)
    check_node("DFT", runs[0], opset=17)


def test_stft():
    window = Constant(random(20))
    runs = [[random(2, 100, 1), 7, window], [random(1, 20, 1), 3, window]]
    check_node("STFT", *runs, atol=1e-4)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op):
    check_node(op, [19], [400], periodic=0)


def test_mel_weight_matrix():
    check_node("MelWeightMatrix", [40, 400, 16000, np.float32(20), np.float32(7600)])


def test_refusals():
    assert_refused("1 or 2 numbers", "DFT", [random(1, 4, 3)])
    assert_refused("length 0", "DFT", [random(1, 4, 1), 0])
    assert_refused("last axis holds no signal", "DFT", [random(1, 4, 1), None, -1])
    assert_refused("longer than the signal", "STFT", [random(1, 4, 1), 1, None, 5])
    assert_refused("step cannot be 0", "STFT", [random(1, 4, 1), 0, None, 2])
