"""ONNX Runtime's OrtValue, over NumPy's arrays."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo.errors import InvalidArgument
from nicolo.options import refuse
from nicolo.packing import PACKED_BITS, count_packed_bytes, pack_elements, unpack_elements
from nicolo.types import ELEMENTS, STRING, dtype_of, element_of

ElementType = int | npt.DTypeLike


class OrtValue:
    """Holds an array, whose memory it shares, or an output that is no tensor."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: npt.NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.require(numpy_obj, requirements="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: npt.NDArray[Any], onnx_element_type: int
    ) -> "OrtValue":
        """As in ONNX Runtime, `data` has the tensor's shape even if its first bytes are packed."""
        element = _get_element(onnx_element_type)
        if element not in PACKED_BITS or data.dtype == dtype_of(element):
            return cls.ortvalue_from_numpy(data.view(dtype_of(element)))
        if data.itemsize != 1:
            raise InvalidArgument(
                f"packed {dtype_of(element)} needs an array of bytes, got {data.dtype}"
            )
        memory = np.require(data, requirements="C").reshape(-1).view(np.uint8)
        return PackedOrtValue(memory[: _count_bytes(element, data.shape)], element, data.shape)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        require_cpu(device_type)
        element = _get_element(element_type)
        if element in PACKED_BITS:
            return PackedOrtValue(np.zeros(_count_bytes(element, shape), np.uint8), element, shape)
        return cls(np.zeros(shape, dtype_of(element)))

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> npt.NDArray[Any]:
        if not isinstance(value := self._value, np.ndarray):
            raise InvalidArgument(f"this OrtValue holds a {type(value).__name__}, no tensor")
        return value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return element_of(self.numpy().dtype) or 0

    def data_type(self) -> str:
        return _spell(self._value)

    def data_ptr(self) -> int:
        if self.element_type() in PACKED_BITS:
            raise InvalidArgument(
                f"this OrtValue shares an array of {self.numpy().dtype} with a byte for each "
                "element, so it has no address of packed elements"
            )
        return int(self.numpy().ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "npt.NDArray[Any] | OrtValue") -> None:
        self._store(np.asarray(data), "the OrtValue")

    def _store(self, value: object, subject: str) -> None:
        copy_into(self._value, value, subject)


class PackedOrtValue(OrtValue):
    """A tensor of elements narrower than a byte, in ONNX's layout: two int4 share a byte."""

    def __init__(self, packed: npt.NDArray[np.uint8], element: int, shape: Sequence[int]) -> None:
        self._packed, self._element, self._shape = packed, element, list(shape)

    @property
    def _value(self) -> npt.NDArray[Any]:
        """A read-only copy, since NumPy gives each element a byte."""
        array = unpack_elements(self._packed, self._element, self._shape)
        array.flags.writeable = False
        return array

    def data_ptr(self) -> int:
        return int(self._packed.ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return int(self._packed.nbytes)

    def _store(self, value: object, subject: str) -> None:
        array = np.empty(self._shape, dtype_of(self._element))
        copy_into(array, value, subject)
        copy_into(self._packed, pack_elements(array, self._element), subject)


def wrap_output(output: Any) -> OrtValue:
    is_narrow = isinstance(output, np.ndarray) and output.itemsize == 1
    if is_narrow and (element := element_of(output.dtype)) in PACKED_BITS:
        return PackedOrtValue(pack_elements(output, element), element, output.shape)
    return OrtValue(output)


def wrap_address(address: int, element_type: ElementType, shape: Sequence[int]) -> OrtValue:
    element = _get_element(element_type)
    if element in PACKED_BITS and not isinstance(element_type, int):
        raise InvalidArgument(
            f"the layout of {dtype_of(element)} at an address is ambiguous; give ONNX's number for "
            f"the type, {element}, if the buffer is packed, or bind the NumPy array itself"
        )
    byte_count = _count_bytes(element, shape)
    if byte_count and not address:
        raise InvalidArgument(f"there is no buffer of shape {list(shape)} at address {address}")
    memory = (ctypes.c_char * byte_count).from_address(address) if byte_count else bytearray()
    if element in PACKED_BITS:
        return PackedOrtValue(np.frombuffer(memoryview(memory), np.uint8), element, shape)
    return OrtValue(np.frombuffer(memoryview(memory), dtype_of(element)).reshape(shape))


def copy_into(buffer: object, value: object, subject: str) -> None:
    """Neither casts nor broadcasts."""
    if not isinstance(buffer, np.ndarray) or not isinstance(value, np.ndarray):
        raise InvalidArgument(
            f"{subject}: cannot write a {type(value).__name__} to a {type(buffer).__name__}"
        )
    if (buffer.dtype, buffer.shape) != (value.dtype, value.shape):
        raise InvalidArgument(
            f"{subject}: the buffer is {buffer.dtype}{list(buffer.shape)}, "
            f"but the value is {value.dtype}{list(value.shape)}"
        )
    if not buffer.flags.writeable:
        raise InvalidArgument(f"{subject}: the buffer is read-only")
    np.copyto(buffer, value)


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        refuse(f"the device {device_type!r}", "use 'cpu'")


def _get_element(element_type: ElementType) -> int:
    element = element_type if isinstance(element_type, int) else element_of(np.dtype(element_type))
    if element not in ELEMENTS or element == STRING:
        raise InvalidArgument(f"a buffer cannot have the element type {element_type}")
    return element


def _count_bytes(element: int, shape: Sequence[int]) -> int:
    if any(size < 0 for size in shape):
        raise InvalidArgument(f"there is no buffer of shape {list(shape)}")
    count = math.prod(map(int, shape))
    if element in PACKED_BITS:
        return count_packed_bytes(element, count)
    return count * dtype_of(element).itemsize


def _spell(value: object) -> str:
    if isinstance(value, list):
        return f"seq({_spell(value[0]) if value else 'tensor(undefined)'})"
    if isinstance(value, dict):
        keys, values = np.array([*value]), np.array([*value.values()], np.float32)
        return f"map({_spell(keys)[7:-1]},{_spell(values)})"
    element = element_of(value.dtype) if isinstance(value, np.ndarray) else None
    return f"tensor({ELEMENTS[element][0] if element else 'undefined'})"
