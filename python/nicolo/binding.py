"""ONNX Runtime's IOBinding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nicolo.errors import InvalidArgument
from nicolo.ortvalue import ElementType, OrtValue, require_cpu, wrap_address, wrap_output
from nicolo.types import NodeArg


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`."""

    def __init__(self, session: Any) -> None:
        self._declared_inputs = session.get_inputs() + session.get_overridable_initializers()
        self._declared_outputs = session.get_outputs()
        self._feed: dict[str, object] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}
        self._returned_names: set[str] = set()  # of the results that `get_outputs` has returned

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        _require_name(name, self._declared_inputs, "input")
        # A plain array takes the extension module's fast path.
        self._feed[name] = arr_on_cpu._value if type(arr_on_cpu) is OrtValue else arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, wrap_address(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument(f"output '{name}': a buffer needs its element_type and shape")
        else:
            self.bind_ortvalue_output(name, wrap_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        _require_name(name, self._declared_outputs, "output")
        self._buffers[name] = ortvalue
        self._results.pop(name, None)
        self._returned_names.discard(name)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        self._returned_names.update(self._results)
        return self._list_outputs()

    def _list_outputs(self) -> list[OrtValue]:
        return [
            self._results.get(name) or buffer or OrtValue(None)
            for name, buffer in self._buffers.items()
        ]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [o.numpy().copy() if o.is_tensor() else o._value for o in self._list_outputs()]

    def clear_binding_inputs(self) -> None:
        self._feed.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()
        self._returned_names.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect: a CPU has no queue to wait for."""

    synchronize_outputs = synchronize_inputs

    def _receive(self, outputs: list[Any]) -> None:
        for (name, buffer), output in zip(self._buffers.items(), outputs, strict=True):
            # As in ONNX Runtime, an OrtValue that the caller has receives later results that fit.
            is_reused = name in self._returned_names and _fits(self._results[name], output)
            destination = self._results[name] if is_reused else buffer
            if destination:  # This checks the result, and copies nothing if it already lies there.
                destination._store(output, f"output '{name}'")
            else:
                self._returned_names.discard(name)
            self._results[name] = destination or wrap_output(output)


def _fits(previous: OrtValue, output: object) -> bool:
    array = previous._value
    return (
        isinstance(array, np.ndarray)
        and isinstance(output, np.ndarray)
        and (array.dtype, array.shape) == (output.dtype, output.shape)
    )


def _require_name(name: str, declared: list[NodeArg], role: str) -> None:
    if name not in (names := [argument.name for argument in declared]):
        raise InvalidArgument(f"the model has no {role} {name!r}; its {role}s are {names}")
