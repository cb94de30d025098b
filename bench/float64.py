"""Converts an f32 model to f64, as a reference for models that magnify rounding errors."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from workloads import Feed

# The inputs that ONNX defines as f32, whatever the type of the data.
FLOAT32_INPUTS = {"Resize": 2}


def widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        array = onnx.numpy_helper.to_array(tensor).astype(np.float64)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def widen_graph(graph: onnx.GraphProto) -> None:
    del graph.value_info[:]
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for port in *graph.input, *graph.output:
        if port.type.tensor_type.elem_type == TensorProto.FLOAT:
            port.type.tensor_type.elem_type = TensorProto.DOUBLE
    nodes = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                widen_tensor(attribute.t)
            elif attribute.HasField("g"):
                widen_graph(attribute.g)
            elif attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.DOUBLE
        index = FLOAT32_INPUTS.get(node.op_type, len(node.input))
        if any(node.input[index : index + 1]):
            name = f"{node.output[0]} f32"
            nodes.append(
                onnx.helper.make_node("Cast", [node.input[index]], [name], to=TensorProto.FLOAT)
            )
            node.input[index] = name
        nodes.append(node)
    widened = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(widened.node)


def convert_to_float64(path: Path) -> onnx.ModelProto:
    proto = onnx.load(path)
    widen_graph(proto.graph)
    return proto


def widen_feed(feed: Feed) -> Feed:
    return {name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in feed.items()}
