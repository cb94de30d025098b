"""Cast to and from the narrow types and strings, and BitCast."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from single_node import assert_refused, check_node, given_results, node_model

from harness import session

NARROW_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW_FLOATS += ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]


def cast(x, dtype, **attributes):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    proto, (feed,) = node_model("Cast", [[x]], version=28, to=to, **attributes)
    return session(proto).run(None, feed)[0]


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_round_as_ml_dtypes_does(name, saturate):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)].astype(np.float32)
    expected = numpy_helper.saturate_cast(x, dtype) if saturate else x.astype(dtype)
    actual = cast(x, dtype, saturate=saturate)
    np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8))


@pytest.mark.parametrize(
    ("mode", "saturate", "codes"),
    [
        ("up", 1, [0, 0, 0, 127, 128, 128, 254, 254, 255]),
        ("down", 1, [0, 0, 0, 127, 127, 127, 254, 254, 255]),
        ("nearest", 0, [255, 255, 0, 127, 127, 128, 255, 255, 255]),
    ],
)
def test_powers_of_two_follow_the_specifications_table(mode, saturate, codes):
    x = np.float32([0, 2.0**-130, 2.0**-127, 1, 1.25, 1.5, 3e38, np.inf, np.nan])
    actual = cast(x, ml_dtypes.float8_e8m0fnu, round_mode=mode, saturate=saturate)
    assert actual.view(np.uint8).tolist() == codes


def test_numbers_become_strings_that_read_back():
    x = np.float32([0.5, -3, 1e6, 1e-7, 16777215, 0.1 + 2**-27, np.nan, -np.inf])
    text = cast(x, object)
    assert text[[0, 1, 2, 3, 6, 7]].tolist() == ["0.5", "-3", "1000000", "1e-07", "NaN", "-INF"]
    np.testing.assert_array_equal(cast(text, np.float32), x)
    assert cast(np.uint64([2**64 - 1]), object).tolist() == [str(2**64 - 1)]


def test_strings_become_integers_exactly():
    text = np.array([str(2**63 - 1), "-7", "100.5", "1E3"], object)
    assert cast(text, np.int64).tolist() == [2**63 - 1, -7, 100, 1000]


def test_a_string_that_is_no_number_is_refused():
    text = np.array(["1", "2 apples"], object)
    assert_refused("'2 apples' is not a number", "Cast", [text], to=TensorProto.FLOAT)


def test_bit_cast_needs_equal_widths():
    x = np.float32([1, -2.5])
    oracle = given_results([[x.view(np.int32)]])
    check_node("BitCast", [[x]], oracle, version=26, to=TensorProto.INT32)
    assert_refused("cannot read the bits", "BitCast", [x], version=26, to=TensorProto.INT64)
