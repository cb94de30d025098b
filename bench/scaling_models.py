"""Families of models that stress the handling of dynamic shapes, each with a size parameter."""

from collections.abc import Iterable

import onnx


def parse_graph(inputs: Iterable[str], nodes: Iterable[str], outputs: str = "y") -> onnx.ModelProto:
    """The nodes may use the constants `one`, `table` and `weights`."""
    output_list = ", ".join(f"float[] {name}" for name in outputs.split())
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g ({", ".join(inputs)}) => ({output_list}) <
            int64[1] one = {{1}},
            float[3, 2] table = {{1, 2, 3, 4, 5, 6}},
            float[2, 2] weights = {{0.25, -0.5, 0.125, 0.375}}
        > {{ {" ".join(nodes)} }}""")


def join_names(prefix: str, count: int) -> str:
    return ", ".join(f"{prefix}{index}" for index in range(count))


def build_squeeze_chain(count: int) -> onnx.ModelProto:
    """Residual blocks, each of which has a Squeeze without axes."""
    blocks = (
        f"""p{i} = MatMul(x{i}, weights) u{i} = Unsqueeze(p{i}, one) s{i} = Squeeze(u{i})
            t{i} = Tanh(s{i}) x{i + 1} = Add(x{i}, t{i})"""
        for i in range(count)
    )
    return parse_graph(["float[batch, length, 2] x0"], blocks, f"x{count}")


def build_squeezed_inputs(count: int) -> onnx.ModelProto:
    """A recommender, which squeezes each feature and joins their embeddings."""
    nodes = [f"s{i} = Squeeze(x{i}) e{i} = Gather(table, s{i})" for i in range(count)]
    nodes.append(f"y = Concat<axis = -1>({join_names('e', count)})")
    return parse_graph((f"int64[batch, 1] x{i}" for i in range(count)), nodes)


def build_squeezed_sum(count: int) -> onnx.ModelProto:
    nodes = [f"s{i} = Squeeze(x{i})" for i in range(count)]
    nodes.append(f"y = Sum({join_names('s', count)})")
    return parse_graph((f"float[batch, 1] x{i}" for i in range(count)), nodes)


def build_dynamic_sum(count: int) -> onnx.ModelProto:
    inputs = (f"float[batch, 4] x{i}" for i in range(count))
    return parse_graph(inputs, [f"y = Sum({join_names('x', count)})"])


def build_add_chain(count: int) -> onnx.ModelProto:
    nodes = ["t0 = Identity(x0)", *(f"t{i} = Add(t{i - 1}, x{i})" for i in range(1, count))]
    return parse_graph((f"float[batch, 4] x{i}" for i in range(count)), nodes, f"t{count - 1}")


def build_concat(count: int, shape: str = "rows, 4") -> onnx.ModelProto:
    inputs = (f"float[{shape}] x{i}" for i in range(count))
    return parse_graph(inputs, [f"y = Concat<axis = 0>({join_names('x', count)})"])


def build_split(count: int, shape: str = "rows, 4") -> onnx.ModelProto:
    names = join_names("y", count)
    node = f"{names} = Split<num_outputs = {count}>(x)"
    return parse_graph([f"float[{shape}] x"], [node], names.replace(",", ""))


def build_nested_loops(depth: int, nest_count: int = 1) -> onnx.ModelProto:
    """Consecutive nests of Loops, whose innermost bodies lengthen the carried value."""
    nests = []
    for nest in range(nest_count):
        states = [f"x{nest}", *(f"state{nest}_{level}" for level in range(depth))]
        results = [f"x{nest + 1}", *(f"result{nest}_{level}" for level in range(depth))]
        node = f"{results[depth]} = Concat<axis = 0>({states[depth]}, x0)"
        for i in reversed(range(depth)):
            node = f"""{results[i]} = Loop(count, , {states[i]}) <body = step (
                int64 i{i}, bool c{i}, float[] {states[i + 1]}
            ) => (bool d{i}, float[] {results[i + 1]}) {{ d{i} = Identity(c{i}) {node} }}>"""
        nests.append(node)
    return parse_graph(["int64 count", "float[n] x0"], nests, f"x{nest_count}")
