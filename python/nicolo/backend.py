"""ONNX's backend interface. Unlike the rest of the package, it needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from nicolo.errors import InvalidArgument
from nicolo.options import SessionOptions
from nicolo.session import InferenceSession


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        # Values for initialisers, if there are any, follow those for the required inputs.
        arguments = session.get_inputs() + session.get_overridable_initializers()
        self._names = [argument.name for argument in arguments]
        self._outputs = base.namedtupledict("Outputs", [o.name for o in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, or as a list in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._names):
                raise InvalidArgument(f"expected {len(self._names)} inputs, got {len(values)}")
            inputs = dict(zip(self._names, values, strict=False))
        return self._outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto,
        device: str = "CPU",
        sess_options: SessionOptions | None = None,
        **kwargs: Any,
    ) -> BackendRep:
        if not cls.supports_device(device):
            raise InvalidArgument(f"Nicolo runs on the CPU, not on {device!r}")
        return BackendRep(InferenceSession(model, sess_options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at `opset_version` or else the operator's newest."""
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        helper = onnx.helper
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feed.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = (
            kwargs.get("opset_version")
            or onnx.defs.get_schema(node.op_type, node.domain).since_version
        )
        model = helper.make_model(
            helper.make_graph([node], node.op_type, ports, results),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
