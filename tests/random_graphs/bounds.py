"""The error that each element of a node's result may have under the numerical contract.

A bound is the node's own rounding, plus what the errors of its operands can cause.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .normalization import NORMALIZATIONS, bound_normalization
from .values import magnitude, map_tensors, require, tensors

# Relative errors in f32: of a product to the sum of |w * x| over an output's own terms, of a
# reduction to the sum of |x|, and of an elementwise function to its result.
PRODUCT_ERROR, SUM_ERROR, ELEMENTWISE_ERROR = 1e-4, 2e-5, 2e-6
F64_ERROR_RATIO = 1e-7
# A smaller error would vanish where it is squared.
MIN_ERROR = 1e-18
# Sums of integers are exact below this, also after a factor of 1/2.
MAX_EXACT_SUM = 2**22

PRODUCTS = {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
SUMS = {"AveragePool", "CumSum", "GlobalAveragePool", "ReduceMean", "ReduceSum", "Resize"}
# These are monotonic or convex, and accurate relative to their result.
RELATIVE = {"Cosh", "DequantizeLinear", "Exp", "LeakyRelu", "Pow", "Reciprocal", "Softsign", "Sqrt"}
# These are monotonic, and accurate relative to the larger of their result and 1.
ABSOLUTE = {
    *("Asinh", "Atan", "Celu", "Elu", "Erf", "HardSigmoid", "Log", "ReduceLogSumExp", "Selu"),
    *("Sigmoid", "Sinh", "Softplus", "Tanh"),
}
# The largest slope of each function that is not monotonic.
SLOPES = {"Cos": 1, "Gelu": 1.2, "HardSwish": 1.5, "Mish": 1.2, "Sin": 1}


@dataclass
class Evaluation:
    """One output of a node in one feed."""

    kind: str
    attributes: dict
    opset: int
    items: list  # the operands, with None for one that is left out
    bounds: list  # their error bounds, with None for 0
    result: object
    run: Callable  # from other operands to this output

    def get_error(self, index):
        bound = self.bounds[index]
        return np.zeros_like(self.items[index]) if bound is None else bound

    def get_magnitude(self, index):
        """The operand's absolute values, with 0 for NaN and infinities."""
        return np.nan_to_num(np.asarray(abs(self.items[index])), nan=0, posinf=0)

    def scale_error(self, error):
        return error * F64_ERROR_RATIO if self.result.dtype == np.float64 else error

    @property
    def elementwise_error(self):
        return self.scale_error(ELEMENTWISE_ERROR)

    @property
    def sum_error(self):
        return self.scale_error(SUM_ERROR)

    @property
    def product_error(self):
        return self.scale_error(PRODUCT_ERROR)


def bound_monotonic(e):
    """How far the result moves when the operands go to the ends of their intervals."""
    bound = map_tensors(np.zeros_like, e.result)
    if all(each is None for each in e.bounds):
        return bound

    def shift(item, error, sign):
        return item if error is None else map_tensors(lambda x, d: x + sign * d, item, error)

    def include_end(bound, result, end):
        # Rounding must not decide between a number, an infinity and NaN.
        is_finite = np.isfinite(result)
        require(np.array_equal(is_finite, np.isfinite(end)))
        require(np.array_equal(result[~is_finite], end[~is_finite], equal_nan=True))
        return np.maximum(bound, abs(end - result))

    corners = [[sign] * len(e.items) for sign in (1, -1)]
    for signs in itertools.product((1, -1), repeat=2) if e.kind == "Pow" else corners:
        end = e.run(list(map(shift, e.items, e.bounds, signs)))
        bound = map_tensors(include_end, bound, e.result, end)
    return bound


def bound_function(e):
    y = abs(e.result)
    require(e.kind not in ("Cosh", "Exp", "Sinh") or magnitude(e.items[0]) < 80)
    if e.kind in SLOPES:
        scale = 1 if e.kind in ("Cos", "Sin") else 1 + abs(e.items[0])
        return SLOPES[e.kind] * e.get_error(0) + e.elementwise_error * scale
    if e.kind in ABSOLUTE:
        return bound_monotonic(e) + e.elementwise_error * (y + 1)
    return bound_monotonic(e) + e.elementwise_error * y + MIN_ERROR * (e.kind == "Exp")


def require_certain_signs(e):
    """An infinity times a factor whose sign depends on rounding has no expected value."""
    for index, other in ((0, 1), (1, 0)):
        if (error := e.bounds[index]) is not None and np.isinf(e.items[other]).any():
            require(not np.any((abs(e.items[index]) <= error) & (error > 0)))


def bound_arithmetic(e):
    a, b, a_error, b_error = *map(e.get_magnitude, (0, 1)), *map(e.get_error, (0, 1))
    if e.kind in ("Add", "Sub"):
        return a_error + b_error + e.elementwise_error / 4 * (a + b)
    require_certain_signs(e)
    rounding = e.elementwise_error / 4 * abs(e.result)
    if e.kind == "Mul":
        return a * b_error + b * a_error + a_error * b_error + rounding
    require(not np.any(abs(e.items[1]) <= 2 * b_error))
    return (a_error + abs(e.result) * b_error) / (abs(e.items[1]) - b_error) + rounding


def bound_contraction(e, multiply, a, b):
    """`a` and `b` are magnitudes. A result whose terms are all 0 is exactly the bias."""
    terms = multiply(a, b)
    bias_rounding = np.minimum(e.product_error * abs(e.result), 2 * terms)
    bound = e.product_error * terms + bias_rounding + np.float32(MIN_ERROR) * (terms > 0)
    # The operands' errors are independent enough to add in quadrature. Their plain sum would grow
    # 20-fold with each layer, and leave the later layers unchecked.
    if e.bounds[0] is not None:
        b_limit = b if e.bounds[1] is None else b + e.bounds[1]
        bound = bound + 2 * np.sqrt(multiply(e.bounds[0] ** 2, b_limit**2))
    if e.bounds[1] is not None:
        bound = bound + 2 * np.sqrt(multiply(a**2, e.bounds[1] ** 2))
    return bound


def bound_product(e):
    require_certain_signs(e)
    no_bias = [map_tensors(np.zeros_like, bias) for bias in e.items[2:]]
    return bound_contraction(
        e, lambda a, b: e.run([a, b, *no_bias]), e.get_magnitude(0), e.get_magnitude(1)
    )


def bound_block_quantized_product(e):
    _, packed, scales, zero_points = e.items
    bits, (columns, blocks, _) = e.attributes["bits"], packed.shape

    def unpack(array):
        parts = np.stack([array & 15, array >> 4], -1) if bits == 4 else array
        return parts.reshape(columns, -1).astype(np.float32)

    zeros = 2 ** (bits - 1) if zero_points is None else unpack(zero_points)[:, :blocks, None]
    steps = abs(unpack(packed).reshape(columns, blocks, -1) - zeros)
    weights = (steps * scales.reshape(columns, blocks, 1)).reshape(columns, -1)
    return bound_contraction(e, np.matmul, e.get_magnitude(0), weights.T[: e.attributes["K"]])


def bound_sum(e):
    error = np.asarray(e.get_error(0) + e.sum_error * e.get_magnitude(0))
    return e.run([error, *e.items[1:]])


def bound_norm(e):
    largest = e.run([np.asarray(abs(e.items[0]) + e.get_error(0)), *e.items[1:]])
    return largest - e.result + e.sum_error * largest + MIN_ERROR


def bound_softmax(e):
    error, axis = e.get_error(0), e.attributes["axis"]
    axes = axis if e.opset >= 13 else tuple(range(axis % error.ndim, error.ndim))
    shift = error + error.max(axes, keepdims=True, initial=0)
    if e.kind == "LogSoftmax":
        return shift + e.sum_error + e.elementwise_error * abs(e.result)
    return (
        np.where(shift < 20, np.minimum(e.result * np.expm1(shift + e.sum_error), 1), 1) + MIN_ERROR
    )


def bound_batch_normalization(e):
    scale, bias, mean, variance = (p.reshape(-1, *[1] * (e.result.ndim - 2)) for p in e.items[1:])
    factor = abs(scale) / np.sqrt(variance)
    terms = (abs(e.items[0]) + abs(mean)) * factor + abs(bias)
    return e.get_error(0) * factor + e.elementwise_error * terms


def bound_attention(e):
    """Its operands are inputs of the graph, and so have no error."""
    queries, keys, values, mask = e.items
    largest_key = abs(keys).max((1, 2), keepdims=True)
    terms = (abs(queries) * largest_key).sum(-1, keepdims=True) / np.sqrt(queries.shape[-1])
    shift = e.product_error * terms
    if mask is not None:
        shift = shift + e.elementwise_error * abs(mask).max(-1, keepdims=True)
    weighted = e.run([queries, keys, abs(values), mask]) + MIN_ERROR
    return np.where(shift < 10, weighted * np.expm1(2 * shift + e.product_error), np.inf)


def bound_linear_model(e):
    x, attributes = e.get_magnitude(0), e.attributes
    vectors = np.abs(attributes.get("support_vectors", attributes["coefficients"]))
    terms = x @ vectors.reshape(-1, x.shape[1]).T
    if e.kind == "SVMRegressor":  # the square is the largest and steepest of the kernels
        gamma, offset, _ = attributes["kernel_params"]
        terms = (gamma * terms + offset) ** 2 @ np.abs(attributes["coefficients"])[:, None]
        return 2 * e.product_error * terms + e.elementwise_error
    bound = e.product_error * (terms + np.abs(attributes["intercepts"]))
    if attributes.get("post_transform") == b"SOFTMAX":
        return bound + bound.max(1, keepdims=True)
    return bound


def bound_scaler(e):
    terms = abs(e.items[0].astype(float)) + np.abs(e.attributes["offset"])
    return e.elementwise_error * terms * np.abs(e.attributes["scale"])


def bound_fourier_transform(e):
    length = e.items[0].shape[1] if e.attributes.get("inverse") else 1
    return e.sum_error * abs(e.items[0]).sum((1, 2), keepdims=True) / length


def bound_unit_scale(e):
    """For recurrences and trees, whose states and leaves are generated with a size of about 1."""
    return e.sum_error * (abs(e.result) + 1)


RULES = {
    kind: rule
    for kinds, rule in [
        (RELATIVE | ABSOLUTE | set(SLOPES), bound_function),
        (["Add", "Div", "Mul", "Sub"], bound_arithmetic),
        (PRODUCTS, bound_product),
        (["MatMulNBits"], bound_block_quantized_product),
        (SUMS, bound_sum),
        (["ReduceL1", "ReduceL2", "ReduceSumSquare"], bound_norm),
        (["LogSoftmax", "Softmax"], bound_softmax),
        (NORMALIZATIONS, bound_normalization),
        (["BatchNormalization"], bound_batch_normalization),
        (["Attention"], bound_attention),
        (["LinearClassifier", "LinearRegressor", "SVMRegressor"], bound_linear_model),
        (["Scaler"], bound_scaler),
        (["Normalizer"], lambda e: e.sum_error * abs(e.result)),
        (["DFT"], bound_fourier_transform),
        (["GRU", "LSTM", "RNN"], bound_unit_scale),
        (["TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"], bound_unit_scale),
    ]
    for kind in kinds
}


def compute_bounds(e):
    """An operator without a rule moves or selects elements. NaN and infinities have no error."""

    def finish(result, bound):
        bound = np.where(np.isfinite(result), bound, 0).astype(result.dtype)
        require(np.isfinite(bound).all())
        return bound

    return map_tensors(finish, e.result, RULES.get(e.kind, bound_monotonic)(e))


def holds_integers(e, bound):
    """Whether all operands are integers, and `bound` shows that no partial sum is rounded."""
    relative_error = e.sum_error if e.kind in SUMS else e.product_error
    return magnitude(bound) < relative_error * MAX_EXACT_SUM and all(
        np.array_equal(array, np.rint(array), equal_nan=True)
        for item in e.items
        for array in tensors(item)
    )


def is_exact_sum(e, bound):
    return e.kind in PRODUCTS | {"CumSum", "ReduceSum"} and holds_integers(e, bound)
