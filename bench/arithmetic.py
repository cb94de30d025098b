"""How much arithmetic a model does, and how much a core of this machine can do."""

import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

from sources import cached
from worker import Worker
from workloads import Feed, Workload

Shape = list[int]


def attribute(node: onnx.NodeProto, name: str) -> int:
    return next((a.i for a in node.attribute if a.name == name), 0)


def recurrence(node: onnx.NodeProto, x: Shape, w: Shape, y: Shape) -> int:
    return math.prod(x[:2]) * math.prod(w[:2]) * (w[2] + y[-1])


def matrix_product(node: onnx.NodeProto, x: Shape, w: Shape, y: Shape) -> int:
    return math.prod(y) * x[-1]


# Each product's multiplications, from the shapes of its two first operands and its result.
PRODUCTS: dict[str, Callable[[onnx.NodeProto, Shape, Shape, Shape], int]] = {
    "Conv": lambda node, x, w, y: math.prod(y) * math.prod(w[1:]),
    "ConvTranspose": lambda node, x, w, y: math.prod(x) * math.prod(w[1:]),
    "Gemm": lambda node, x, w, y: math.prod(y) * w[attribute(node, "transB")],
    **dict.fromkeys(["MatMul", "MatMulInteger", "MatMulNBits"], matrix_product),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], recurrence),
}


def peak_rate() -> float:
    """One core's floating-point operations a second."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "peak"
        flags = ["-O2", "-march=native", "-mprefer-vector-width=512", "-ffp-contract=fast"]
        source = Path(__file__).with_name("peak.c")
        subprocess.run(["gcc", *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def operations(name: str, label: str, path: Path, workload: Workload) -> int | None:
    """The operations in one run's products, computed directly, outside branches and loops."""
    if not isinstance(workload, dict):
        return None
    shapes = " ".join(str(array.shape) for array in list(workload.values())[:2])
    record = f"operations/{name} {label} {shapes}"
    return int(cached(record, lambda file: file.write_text(str(count(path, workload)))).read_text())


def count(path: Path, feed: Feed) -> int:
    model = onnx.load(path)
    products = [node for node in model.graph.node if node.op_type in PRODUCTS]
    if not products:
        return 0
    del model.graph.output[:]
    for node in products:
        for value in *node.input[:2], next(filter(None, node.output)):
            name = f"shape {len(model.graph.output)}"
            model.graph.node.append(onnx.helper.make_node("Shape", [value], [name]))
            model.graph.output.append(onnx.ValueInfoProto(name=name))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as probe:
        onnx.save(model, probe.name)
        with Worker("onnxruntime", Path(probe.name), 1) as worker:
            shapes = [shape.tolist() for shape in worker.outputs(feed).result()]
    return sum(
        2 * PRODUCTS[node.op_type](node, *shapes[3 * i : 3 * i + 3])
        for i, node in enumerate(products)
    )
