"""Names from a model stay text: messages escape control characters, and a NUL truncates nothing."""

import re

import numpy as np
import pytest

import nicolo
from harness import command, model, save, session

NAME = "a\x1b[31m\n\r\x7f\x9bé"
ESCAPED = r"a\x1b[31m\x0a\x0d\x7f\xc2\x9bé"
X = np.ones(2, np.float32)

pytestmark = pytest.mark.usefixtures("folder")


def create_model(operator="Neg(x)", input_name="x", node_name="node"):
    proto = model(f"g (float[n] x) => (float[n] y) {{ y = {operator} }}", index=[5])
    proto.graph.input[0].name = proto.graph.node[0].input[0] = input_name
    proto.graph.node[0].name = node_name
    return proto


def assert_escaped(message):
    assert ESCAPED in message
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", message)


@pytest.mark.parametrize("operator", ["Unknown(x)", "Neg(x, x)", "Transpose<perm = [3]>(x)"])
def test_compile_errors(operator):
    save(proto := create_model(operator, node_name=NAME), "m.onnx")
    assert_escaped(command("compile", "m.onnx", "-o", "libm.so", status=1).stderr)
    with pytest.raises(nicolo.Error) as caught:
        session(proto)
    assert_escaped(str(caught.value))


def test_list_of_unsupported_operators_keeps_its_lines():
    save(create_model("Unknown(x)", node_name=NAME), "m.onnx")
    lines = command("compile", "m.onnx", "-o", "libm.so", status=1).stderr.splitlines()
    assert lines[1] == f"m.onnx:   Unknown: node '{ESCAPED}'"
    assert_escaped(command("inspect", "m.onnx").stdout)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["compile", NAME, "-o", "libm.so"], 1),
        (["compile", "dense.onnx", "-o", "libm.so", "--provider", NAME], 2),
        (["run", "dense.onnx", NAME], 1),
        (["kernels", "merge", "--functions-yaml-path", NAME, "--output-dir", "."], 1),
    ],
)
def test_arguments_in_errors(arguments, status):
    assert_escaped(command(*arguments, status=status).stderr)


@pytest.mark.parametrize("value", [X, X.astype(int), None, (1, 2)])
def test_run_errors(value):
    engine = session(create_model("Gather(x, index)", input_name=NAME, node_name=NAME))
    with pytest.raises(nicolo.Error) as caught:
        engine.run(None, {NAME: value})
    assert_escaped(str(caught.value))


def test_input_data_in_run_errors():
    engine = session(model("g (string[1] x) => (float[1] y) { y = Cast<to = 1>(x) }"))
    with pytest.raises(nicolo.CheckFailed) as caught:
        engine.run(None, {"x": [NAME]})
    assert_escaped(str(caught.value))


def test_nul_in_a_name_of_the_interface_is_refused():
    protos = [create_model(input_name="a\0b"), create_model(), create_model()]
    protos[1].graph.output[0].name = protos[1].graph.node[0].output[0] = "a\0b"
    protos[2].graph.input[0].type.tensor_type.shape.dim[0].dim_param = "a\0b"
    for proto in protos:
        with pytest.raises(nicolo.Error, match=r"'a\\x00b' contains a NUL"):
            session(proto)
    with pytest.raises(nicolo.InvalidArgument, match="NUL"):
        session(create_model(), dims={"n\0": 1})


def test_nul_in_a_node_name_does_not_truncate_errors():
    with pytest.raises(nicolo.Error, match=r"node 'a\\x00b': .+"):
        session(create_model("Neg(x, x)", node_name="a\0b"))
    with pytest.raises(nicolo.CheckFailed, match=r"node 'a\\x00b': .+"):
        session(create_model("Gather(x, index)", node_name="a\0b")).run(None, {"x": X})


def test_nul_in_metadata_is_kept():
    proto = create_model()
    proto.doc_string = "\0text\0"
    properties = {"key\0a": "1\0", "key\0b": "2"}
    for key, value in properties.items():
        proto.metadata_props.add(key=key, value=value)
    for source in proto, nicolo.compile(proto, "libm.so"):
        metadata = session(source).get_modelmeta()
        assert (metadata.description, metadata.custom_metadata_map) == ("\0text\0", properties)
