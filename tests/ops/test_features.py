"""The operators of ai.onnx.ml that prepare features, and its linear models."""

import numpy as np
import pytest

import nicolo
from harness import check, model, random, session

ROWS = np.float32([[1, np.nan, -0.0], [2.5, 3, -7]])
WORDS = np.array(["b", "", "é", "z"], object)
SUPPORT = (
    "support_vectors = [1., 0., 2., -1., 1., 0., 0.5, 0.5, -2.], kernel_params = [0.3, 1., 3.]"
)
CLASSES = "coefficients = [1., -2., 3., 0.5, 1., -1.], intercepts = [0.5, -1.]"


def one_node(node, source="float[n, 3]", result="float[]"):
    return model(f"g ({source} x) => ({result} y) {{ y = ai.onnx.ml.{node} }}")


@pytest.mark.parametrize(
    "node",
    [
        "Scaler<offset = [1., 2., 3.], scale = [2., 0.5, -1.]>(x)",
        'Normalizer<norm = "MAX">(x)',
        'Normalizer<norm = "L1">(x)',
        'Normalizer<norm = "L2">(x)',
        "Binarizer<threshold = 0.25>(x)",
        "Imputer<imputed_value_floats = [7., 8., 9.]>(x)",
        "FeatureVectorizer<inputdimensions = [2, 5]>(x, x)",
        f"LinearRegressor<targets = 2, {CLASSES}>(x)",
        f'LinearRegressor<targets = 2, {CLASSES}, post_transform = "SOFTMAX_ZERO">(x)',
        "SVMRegressor<coefficients = [1., 2., 3.], rho = [0.5], one_class = 1,"
        " kernel_params = [0., 0., 0.]>(x)",
        *[
            f'SVMRegressor<kernel_type = "{kernel}", n_supports = 3, {SUPPORT},'
            " coefficients = [1., -2., 0.5], rho = [0.5]>(x)"
            for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]
        ],
    ],
)
def test_numbers(node):
    check(one_node(node), {"x": random(5, 3)}, {"x": np.zeros((1, 3), np.float32)})


def test_label_encoder_finds_nan_and_both_zeros():
    node = 'LabelEncoder<keys_floats = [nan, 0., 2.5], values_strings = ["none", "", "half"]>(x)'
    expected = np.array([["_Unused", "none", ""], ["half", "_Unused", "_Unused"]], object)
    check(one_node(node, result="string[]"), {"x": ROWS}, expected=lambda _: [expected])


def test_categories():
    cats = 'cats_strings = ["é", "b", ""]'
    mapper = f"CategoryMapper<{cats}, cats_int64s = [5, -2, 0]>(x)"
    check(one_node(mapper, "string[n]", "int64[]"), {"x": WORDS})
    check(one_node(mapper, "int64[n]", "string[]"), {"x": np.arange(-2, 6)})
    check(one_node(f"OneHotEncoder<{cats}>(x)", "string[n]"), {"x": WORDS})
    check(one_node("OneHotEncoder<cats_int64s = [2, -7, 0]>(x)"), {"x": ROWS})
    with pytest.raises(nicolo.Error, match="category that is not known"):
        session(one_node(f"OneHotEncoder<{cats}, zeros = 0>(x)", "string[n]")).run(
            None, {"x": WORDS}
        )


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("DictVectorizer<int64_vocabulary = [3, 8, 0]>(x)", np.float32([[1.5, 0, -2]])),
        ("CastMap(x)", np.float32([[-2, 1.5, 4]])),
        ('CastMap<cast_to = "TO_STRING">(x)', np.array([["-2", "1.5", "4"]], object)),
        (
            'CastMap<cast_to = "TO_INT64", map_form = "SPARSE", max_map = 5>(x)',
            np.int64([[-2, 0, 0, 1, 0]]),
        ),
    ],
)
def test_maps(node, expected):
    result = {"f": "float[]", "O": "string[]", "i": "int64[]"}[expected.dtype.kind]
    proto = one_node(node, "map(int64, float)", result)
    check(proto, {"x": {3: 1.5, 9: 4.0, 0: -2.0}}, expected=lambda _: [expected])


def test_zip_map():
    node = 'ZipMap<classlabels_strings = ["a", "b", "c"]>(x)'
    check(one_node(node, result="seq(map(string, float))"), {"x": random(2, 3)}, {"x": ROWS[:0]})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Scaler<scale = [1., 2.]>(x)", "2 values for the features"),
        ("LinearRegressor<coefficients = [1., 2.]>(x)", "has 2 features"),
        ("LabelEncoder<keys_floats = [1.], values_floats = [1., 2.]>(x)", "1 keys but 2 values"),
        (f"SVMRegressor<n_supports = 3, {SUPPORT}, coefficients = [1.]>(x)", "coefficients"),
    ],
)
def test_attributes_must_fit(node, message):
    with pytest.raises(nicolo.Error, match=message):
        session(one_node(node))
