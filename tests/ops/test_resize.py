"""Resize and Upsample."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from open_node import Constant, Fixed, assert_refused, check_node, open_model, run_node

from harness import check, model, random, reference, session

IMAGES = [random(2, 3, 7, 19), random(1, 17, 2, 5)]


@pytest.mark.parametrize(
    ("scales", "mode", "transformation", "options"),
    [
        ([2, 3], "nearest", "asymmetric", {"nearest_mode": "floor"}),
        ([2, 2], "nearest", "half_pixel", {}),
        ([2, 2], "nearest", "asymmetric", {"nearest_mode": "round_prefer_ceil"}),
        ([0.7, 1.3], "nearest", "half_pixel", {"nearest_mode": "ceil"}),
        ([2, 2], "linear", "align_corners", {}),
        ([0.6, 1.7], "linear", "align_corners", {}),
        ([0.5, 1.5], "linear", "pytorch_half_pixel", {}),
        ([1.7, 0.6], "cubic", "half_pixel_symmetric", {"exclude_outside": 1}),
        ([0.6, 0.3], "linear", "half_pixel", {"antialias": 1}),
    ],
)
def test_constant_scales(scales, mode, transformation, options):
    scales = Constant([1, 1, *scales], np.float32)
    runs = [[x, None, scales] for x in IMAGES]
    check_node("Resize", *runs, mode=mode, coordinate_transformation_mode=transformation, **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_sizes_at_run_time_on_every_axis(mode):
    sizes = [[2, 3, 9, 4], [3, 2, 7, 40], [2, 3, 0, 4]]
    runs = [[IMAGES[0], None, None, Fixed(size)] for size in sizes]
    check_node("Resize", *runs, mode=mode, oracle=reference)


HALF = Fraction(1, 2)
ROUNDINGS = {
    "round_prefer_floor": lambda position: math.ceil(position - HALF),
    "round_prefer_ceil": lambda position: math.floor(position + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
TRANSFORMATIONS = {
    "half_pixel": lambda index, old, new: (index + HALF) * old / new - HALF,
    "half_pixel_symmetric": lambda index, old, new: (index + HALF) * old / new - HALF,
    "pytorch_half_pixel": lambda index, old, new: ((index + HALF) * old / new - HALF) * (new > 1),
    "asymmetric": lambda index, old, new: Fraction(index * old, new),
    "align_corners": lambda index, old, new: Fraction(index * (old - 1), max(new - 1, 1)),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
def test_nearest_with_sizes_matches_rational_arithmetic(transformation, rounding):
    attributes = {"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
    proto, _ = open_model("Resize", [[np.arange(2), None, None, Fixed([1])]], **attributes)
    engine = session(proto)
    for old, new in [*itertools.product(range(1, 27), repeat=2), (1000, 600), (1080, 224)]:
        positions = (TRANSFORMATIONS[transformation](index, old, new) for index in range(new))
        expected = np.clip([*map(ROUNDINGS[rounding], positions)], 0, old - 1)
        (y,) = engine.run(None, {"x0": np.arange(old), "x3": np.int64([new])})
        assert y.tolist() == expected.tolist(), (old, new)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_with_rounded_scales_matches_onnxruntime(rounding):
    x = np.arange(60, dtype=np.float32)
    runs = [
        [x, None, Fixed([scale], np.float32)] for scale in (0.3, 0.1, 0.6, 0.7, 1 / 3, 1.1, 1.5)
    ]
    check_node("Resize", *runs, nearest_mode=rounding)


@pytest.mark.parametrize(("policy", "choose"), [("not_larger", min), ("not_smaller", max)])
def test_keep_aspect_ratio_rounds_halfway_up(policy, choose):
    operands = [random(1, 1), None, None, Fixed([1, 1])]
    engine = session(open_model("Resize", [operands], keep_aspect_ratio_policy=policy)[0])
    for height, width, size in itertools.product(range(1, 24), range(2, 50, 4), (0, 7, 15, 27)):
        scale = choose(Fraction(size, height), Fraction(size, width))
        (y,) = engine.run(None, {"x0": random(height, width), "x3": np.int64([size, size])})
        assert y.shape == tuple(math.floor(extent * scale + HALF) for extent in (height, width))


def test_images_of_a_batch_stay_apart():
    x = np.stack([np.ones((1, 2, 2), np.float32), np.full((1, 2, 2), np.nan, np.float32)])
    (y,) = run_node("Resize", [x, None, Fixed([1, 1, 2, 2], np.float32)], mode="linear")
    np.testing.assert_array_equal(y[0], np.ones((1, 4, 4)))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
def test_other_types(dtype):
    x = (np.arange(24).reshape(1, 2, 3, 4) % 2 * 255).astype(dtype)
    inputs = [x, None, None, Constant([1, 2, 3, 7])]
    check_node("Resize", inputs, mode="cubic", oracle=reference, atol=0.26)


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 9), ("Resize", 10)])
def test_old_forms(op, opset):
    check_node(op, [IMAGES[0], Fixed([1, 1, 1.5, 2], np.float32)], opset=opset)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_between_convolutions(mode):
    graph = f"""g (float[n, 5, h, w] x) => (float[n, 5, ?, ?] y) {{
        a = Conv(x, filter)
        b = Resize<mode="{mode}">(a, "", scales)
        y = Conv(b, filter)
    }}"""
    proto = model(graph, filter=random(5, 5, 1, 1), scales=np.float32([1, 1, 2, 2]))
    check(proto, {"x": random(2, 5, 3, 9)}, {"x": random(1, 5, 1, 1)})


def test_refusals():
    x, two = IMAGES[0], Fixed([1, 1, 2, 2], np.float32)
    assert_refused("must be positive", "Resize", [x, None, Fixed([1, 1, np.nan, 2], np.float32)])
    assert_refused("either scales or sizes", "Resize", [x, None, two, Fixed([1, 1, 2, 2])])
    assert_refused("the scales must have shape", "Resize", [x[0], None, two])
    assert_refused("empty axis 2", "Resize", [x[:, :, :0], None, None, Fixed([2, 3, 4, 4])])
    assert_refused("no mode 'area'", "Resize", [x, None, two], mode="area")
