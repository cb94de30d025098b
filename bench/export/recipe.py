"""A PyTorch model with its example inputs, and its export by either of PyTorch's exporters."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import torch


@dataclass(frozen=True)
class Recipe:
    module: Any
    inputs: dict[str, tuple[Any, str]]
    """Each input's example and axes. In "batch _ height", `_` and later axes are fixed."""
    outputs: dict[str, str]
    call: Callable[..., Any] = lambda module, *inputs: module(*inputs)


def dynamic(axes: str) -> dict[int, str]:
    return {position: name for position, name in enumerate(axes.split()) if name != "_"}


def write(recipe: Recipe, path: Path, dynamo: bool) -> None:
    def forward(self: Any, *inputs: Any) -> Any:
        return recipe.call(self.model, *inputs)

    # Dynamo's exporter fails on a relation between two dimensions of unnamed arguments.
    names = ["self", *(name.replace(".", "_") for name in recipe.inputs)]
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    vars(forward)["__signature__"] = Signature(parameters)
    wrapper = type("Model", (torch.nn.Module,), {"forward": forward})()
    wrapper.model = recipe.module
    inputs = {name: dynamic(axes) for name, (_, axes) in recipe.inputs.items()}
    outputs = {name: dynamic(axes) for name, axes in recipe.outputs.items()}
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in inputs.values())
    options: dict[str, Any] = (
        {"dynamic_shapes": shapes, "external_data": False, "verbose": False}
        if dynamo
        else {"dynamic_axes": inputs | outputs, "opset_version": 17}
    )
    with torch.no_grad():
        torch.onnx.export(
            wrapper.eval(),
            tuple(example for example, _ in recipe.inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamo=dynamo,
            **options,
        )
