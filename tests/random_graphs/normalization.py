"""The normalization operators in f64, and their error bounds."""

import numpy as np

NORMALIZATIONS = {
    *("GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"),
}


def split_rows(kind, attributes, x):
    """`x` in f64, with the elements that are normalized together along the last axis."""
    if kind in ("LayerNormalization", "RMSNormalization"):
        return x.astype(float)
    return x.astype(float).reshape(len(x), attributes.get("num_groups", x.shape[1]), -1)


def align_parameter(kind, parameter, x):
    is_per_channel = kind in ("GroupNormalization", "InstanceNormalization")
    return parameter.reshape(-1, *[1] * (x.ndim - 2)) if is_per_channel else parameter


def standardize(kind, attributes, x):
    """The rows of `x` divided by their standard deviations, and those."""
    rows = split_rows(kind, attributes, x)
    if kind != "RMSNormalization":
        rows = rows - rows.mean(-1, keepdims=True)
    deviation = np.sqrt((rows * rows).mean(-1, keepdims=True) + attributes["epsilon"])
    return rows / deviation, deviation


def normalize(kind, attributes, x, scale, bias=None):
    y = standardize(kind, attributes, x)[0].reshape(x.shape) * align_parameter(kind, scale, x)
    return (y if bias is None else y + align_parameter(kind, bias, x)).astype(x.dtype)


def bound_normalization(evaluation):
    """An error in a row moves its mean and its deviation by no more than its root mean square."""
    kind, attributes, (x, scale, *_) = evaluation.kind, evaluation.attributes, evaluation.items
    standardized, deviation = standardize(kind, attributes, x)
    error = split_rows(kind, attributes, evaluation.get_error(0))
    if x.dtype == np.float64:  # the oracle's own mean has no more precision
        error = error + evaluation.elementwise_error * abs(split_rows(kind, attributes, x))
    spread = np.sqrt((error * error).mean(-1, keepdims=True))
    least = np.maximum(deviation - spread, np.sqrt(attributes["epsilon"]))
    size = abs(standardized)
    bound = (error + spread * (1 + size)) / least + evaluation.sum_error * (size + 0.1)
    scaled = bound.reshape(x.shape) * abs(align_parameter(kind, scale, x))
    return scaled + evaluation.elementwise_error * abs(evaluation.result)
