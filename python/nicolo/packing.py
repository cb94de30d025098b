"""Converts between NumPy's byte for each element, and ONNX's packing of narrower elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo.types import dtype_of

# The element types of which several share a byte, and their widths.
PACKED_BITS = {21: 4, 22: 4, 23: 4, 25: 2, 26: 2, 27: 6, 28: 6}


def count_packed_bytes(element: int, element_count: int) -> int:
    return (element_count * PACKED_BITS[element] + 7) // 8


def pack_elements(array: npt.NDArray[Any], element: int) -> npt.NDArray[np.uint8]:
    bits = np.unpackbits(array.reshape(-1, 1).view(np.uint8), 1, PACKED_BITS[element], "little")
    return np.packbits(bits, bitorder="little")


def unpack_elements(
    packed: npt.NDArray[np.uint8], element: int, shape: Sequence[int]
) -> npt.NDArray[Any]:
    count, width = math.prod(shape), PACKED_BITS[element]
    bits = np.unpackbits(packed, count=count * width, bitorder="little").reshape(count, width)
    return np.packbits(bits, 1, "little").view(dtype_of(element)).reshape(shape)
