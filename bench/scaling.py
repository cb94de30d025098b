"""How costs grow: with a model's size, idle time, changing shapes, a cache and NaN inputs."""

import os
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

import nicolo
import scaling_models
from engines import load_nicolo
from families import decoders, encoders
from results import print_head, print_row
from worker import status_bytes
from workloads import Feed, noise


def model_of(nodes: list[onnx.NodeProto], *weights: onnx.TensorProto) -> onnx.ModelProto:
    x = helper.make_tensor_value_info(nodes[0].input[0], TensorProto.FLOAT, ["n", 32])
    y = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights), opset_imports=opsets)


def layers(count: int) -> onnx.ModelProto:
    """`count` nodes, in residual layers of five, each with weights of its own."""
    nodes, weights, generator = [], [], np.random.default_rng(0)
    for n in range(count // 5):
        for name, shape in ("w", (32, 32)), ("b", (32,)):
            values = generator.standard_normal(shape, np.float32)
            weights.append(onnx.numpy_helper.from_array(values, f"{name}{n}"))
        nodes += [
            helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"p{n}"]),
            helper.make_node("Add", [f"p{n}", f"b{n}"], [f"s{n}"]),
            helper.make_node("Relu", [f"s{n}"], [f"r{n}"]),
            helper.make_node("Add", [f"r{n}", f"x{n}"], [f"t{n}"]),
            helper.make_node("Softmax", [f"t{n}"], [f"x{n + 1}"]),
        ]
    return model_of(nodes, *weights)


def forest(count: int) -> onnx.ModelProto:
    """`count` full trees of 32 leaves."""
    generator = np.random.default_rng(0)
    tree, node = np.divmod(np.arange(63 * count), 63)
    leaf = node >= 31
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": generator.integers(0, 32, len(node)),
        "nodes_values": generator.normal(size=len(node)),
        "nodes_truenodeids": np.where(leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * node + 2),
        "target_treeids": tree[leaf],
        "target_nodeids": node[leaf],
        "target_ids": 0 * node[leaf],
        "target_weights": generator.normal(size=32 * count),
    }
    attributes = {name: values.tolist() for name, values in lists.items()}
    kind, domain = "TreeEnsembleRegressor", "ai.onnx.ml"
    return model_of(
        [helper.make_node(kind, ["x"], ["y"], domain=domain, n_targets=1, **attributes)]
    )


def print_compile_times(folder: Path) -> None:
    print_head(["Model", "Compile, s"])
    for unit, make, counts in ("nodes", layers, (5000, 50000)), ("trees", forest, (1000, 10000)):
        for count in counts:
            onnx.save(make(count), folder / "model.onnx")
            start = time.perf_counter()
            nicolo.compile(folder / "model.onnx", folder / "libmodel.so")
            print_row([f"{count:,} {unit}", f"{time.perf_counter() - start:.2f}"])


DYNAMIC_FAMILIES: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
    "Blocks with a `Squeeze` without axes": (scaling_models.build_squeeze_chain, 24),
    "Squeezed inputs of a recommender": (scaling_models.build_squeezed_inputs, 14),
    "Squeezed inputs of a `Sum`": (scaling_models.build_squeezed_sum, 14),
    "Dynamic inputs of a `Sum`": (scaling_models.build_dynamic_sum, 90),
    "Dynamic inputs of a chain of `Add`": (scaling_models.build_add_chain, 90),
    "Dynamic inputs of a `Concat`": (scaling_models.build_concat, 200),
    "The same with dynamic widths": (partial(scaling_models.build_concat, shape="n, m"), 200),
    "Outputs of a dynamic `Split`": (scaling_models.build_split, 200),
    # Protocol Buffers cannot read loops that are nested much more than 30 deep.
    "Depth of nested loops": (scaling_models.build_nested_loops, 3),
    "Nests of 14 loops": (partial(scaling_models.build_nested_loops, 14), 1),
}


def measure_compile_cpu_time(model: onnx.ModelProto, output_directory: Path) -> float:
    """Returns the seconds of CPU time of the compiler's process."""
    start = sum(os.times()[2:4])
    nicolo.compile(model, output_directory / "libmodel.so")
    return sum(os.times()[2:4]) - start


def print_dynamic_compile_times(output_directory: Path) -> None:
    print_head(["Family", "Count", "CPU time, s", "At 10 times the count, s"])
    for name, (build, count) in DYNAMIC_FAMILIES.items():
        times = (measure_compile_cpu_time(build(n), output_directory) for n in (count, 10 * count))
        print_row([name, count, *(f"{seconds:.2f}" for seconds in times)])


def print_steady_state() -> None:
    run, generator = load_nicolo(encoders.SUITE["minilm"].fetch(), 2), np.random.default_rng(0)
    print_head(["MiniLM on 2 threads, after", "Measure"])
    for calls in 100, 200, 300:
        for batch, length in generator.integers([1, 4], [5, 200], (100, 2)).tolist():
            run(encoders.text(batch, length)())
        print_row([f"{calls} calls of random shapes", f"{status_bytes('RssAnon') / 1e6:.0f} MB"])
    start = time.process_time()
    time.sleep(2)
    print_row(["2 s with no call", f"{(time.process_time() - start) * 1e3:.2f} ms of CPU"])


def in_place(session: nicolo.InferenceSession, feed: Feed) -> Callable[[], object]:
    """A step whose past and present share a buffer. Each moves the cache, which is not put back."""
    binding, buffers = session.io_binding(), []
    presents = iter(session.get_outputs()[1:])
    binding.bind_output(session.get_outputs()[0].name)
    for name, value in feed.items():
        if name.startswith("past"):
            grown = np.concatenate([value, value[:, :, :1]], axis=2)
            buffers.append(grown)
            value = grown.ravel()[: value.size].reshape(value.shape)
            binding.bind_ortvalue_output(next(presents).name, nicolo.OrtValue(grown))
        binding.bind_cpu_input(name, value)
    return lambda: session.run_with_iobinding(binding)


def median_time(step: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(step, number=1, repeat=40))


def print_caches() -> None:
    print_head(["One token on 1 thread", "Cache", "New outputs, ms", "In place, ms"])
    options = nicolo.SessionOptions()
    options.intra_op_num_threads = 1
    for name, model in decoders.SUITE.items():
        session = nicolo.InferenceSession(model.fetch(), options)
        for length in 128, 1024:
            feed = model.timed[f"token on {length}"]()
            assert isinstance(feed, dict)
            steps = partial(session.run, None, feed), in_place(session, feed)
            print_row([name, length, *(f"{median_time(step) * 1e3:.1f}" for step in steps)])


def print_winograd_fallback() -> None:
    """A filter that is an input of the model is always convolved directly."""
    feed = {"x": noise(1, 64, 56, 56), "w": noise(64, 64, 3, 3)}
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[1, 64, 56, 56] x, float[64, 64, 3, 3] w) => (float[] y) {
            y = Conv<pads=[1, 1, 1, 1]>(x, w)
        }""")
    print_head(["3x3 convolution of 64x56x56 on 1 thread", "ms"])
    direct = partial(load_nicolo(model.SerializeToString(), 1), feed)
    print_row(["Direct", f"{median_time(direct) * 1e3:.2f}"])
    model.graph.initializer.append(onnx.numpy_helper.from_array(feed["w"], "w"))
    del model.graph.input[1]
    run, draws = (
        load_nicolo(model.SerializeToString(), 1),
        np.random.default_rng(0).random((56, 56)),
    )
    for share in 0, 0.002, 0.05, 1:
        step = partial(run, {"x": np.where(draws < share, np.float32("nan"), feed["x"])})
        print_row([f"Winograd, {share:.1%} of pixels NaN", f"{median_time(step) * 1e3:.2f}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print_compile_times(Path(temporary))
        print_dynamic_compile_times(Path(temporary))
    print_steady_state()
    print_caches()
    print_winograd_fallback()
