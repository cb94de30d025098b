"""The `nicolo` command."""

import json
import pickle

import numpy as np
import onnx
import pytest

import nicolo
from harness import assert_same, command, dense_layer, model, random, save

DENSE, FUNCTION = dense_layer()
X = random(3, 19)

pytestmark = pytest.mark.usefixtures("folder")


def test_version():
    assert command("--version").stdout.split() == ["nicolo", nicolo.__version__]


def test_compile_writes_a_library_and_a_header_and_nothing_else(folder):
    before = set(folder.iterdir())
    command("compile", "dense.onnx", "-o", "libdense.so")
    assert {path.name for path in set(folder.iterdir()) - before} == {"libdense.so", "dense.h"}
    command("run", "libdense.so", "x=x.npy", "--output-dir", "out")
    assert_same(np.load("out/y.npy"), FUNCTION(X))


@pytest.mark.parametrize("argument", ["x.npy", "x=x.npy", "x.pb", "fortran.npy", "big.npy"])
def test_run_reads_tensor_files(argument):
    onnx.save_tensor(onnx.numpy_helper.from_array(X, "x"), "x.pb")
    np.save("fortran.npy", np.asfortranarray(X))
    np.save("big.npy", X.astype(">f4"))
    assert "y: float32[3,35]" in command("run", "dense.onnx", argument, "--output-dir", ".").stdout
    assert_same(np.load("y.npy"), FUNCTION(X))


@pytest.mark.parametrize(
    ("stage", "text"),
    [
        ("onnx", "onnx.MatMul"),
        ("core", "core."),
        ("fused", "core."),
        ("vector", "vector."),
        ("llvm", "define "),
        ("asm", "nicolo_model_main"),
    ],
)
def test_emit(stage, text):
    assert text in command("compile", "dense.onnx", "--emit", stage).stdout


def test_inspect(folder):
    assert command("inspect", "dense.onnx", "--dim=batch=2", "--brief").stdout.splitlines() == [
        "input   x: float32[2,19]",
        "output  y: float32[2,35]",
        "graph   dense",
    ]
    (folder / "sub").mkdir()
    save(dense_layer()[0], "sub/m.onnx", save_as_external_data=True, location="weights")
    described = json.loads(command("inspect", "./sub/../sub/m.onnx", "--json").stdout)
    assert described["inputs"][0]["type"]["shape"] == ["batch", 19]
    assert described["data_files"] == ["weights"]


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "transmogrify",
        "compile",
        "compile dense.onnx",
        "compile dense.onnx --emit poetry",
        "run",
    ],
)
def test_wrong_usage(arguments):
    assert command(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("compile absent.onnx -o libm1.so", "absent.onnx"),
        ("compile dense.onnx -o absent/libm1.so", "absent/"),
        ("compile dense.onnx -o libm1.so --dim time=1", "time"),
        ("compile dense.onnx -o libm1.so --shape x=1x2x3", "rank 2"),
        ("compile dense.onnx -o libm1.so --cpu abacus", "abacus"),
        ("run dense.onnx", "input 'x'"),
        ("run dense.onnx z=x.npy", "no such input"),
        ("run dense.onnx wrong.npy", "input 'x'"),
        ("run dense.onnx cut.npy", "cut.npy"),
    ],
)
def test_refusal(arguments, text, folder):
    np.save("wrong.npy", X.astype(np.int32))
    (folder / "cut.npy").write_bytes((folder / "x.npy").read_bytes()[:-9])
    assert text in command(*arguments.split(), status=1).stderr
    assert not list(folder.glob("libm1*"))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        pytest.param(b"", "bad.onnx: ", id="empty"),
        pytest.param(random(500).tobytes(), "not an ONNX model", id="junk"),
        pytest.param(DENSE.SerializeToString()[:1000], "truncated", id="truncated"),
        pytest.param(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull", id="pointer"),
        pytest.param(b"\n<!DOCTYPE html><html></html>", "web page", id="page"),
        pytest.param(b"PK\3\4archive/data.pkl", "PyTorch", id="zip"),
        *(pytest.param(pickle.dumps({"w": 1}, n), "pickle", id=f"pickle{n}") for n in (2, 4, 5)),
        pytest.param(b"\x14\0\0\0ORTM\0\0\0\0", ".ort format", id="ort"),
    ],
)
def test_bad_file(content, text, folder):
    (folder / "bad.onnx").write_bytes(content)
    message = command("compile", "bad.onnx", "-o", "libbad.so", status=1).stderr
    assert message.startswith("bad.onnx: ")
    assert text in message


def test_clashing_shapes_name_the_node():
    graph = "g (float[n, 4] x) => (float[] y) { [project] y = MatMul(x, w) }"
    save(model(graph, w=random(5, 2)), "clash.onnx")
    assert "node 'project'" in command("compile", "clash.onnx", "-o", "libc1.so", status=1).stderr


def test_all_unknown_operators_are_listed_and_the_model_still_prints():
    proto = model("""g (float[n] x) => (float[n] z) {
        y = org.example.Frobnicate(x)
        z = org.example.Quux(y)
    }""")
    proto.opset_import.append(onnx.helper.make_opsetid("org.example", 1))
    save(proto, "odd.onnx")
    refusal = command("compile", "odd.onnx", "-o", "libodd.so", status=1).stderr
    printed = command("compile", "odd.onnx", "--emit", "onnx").stdout
    for name in "Frobnicate", "Quux":
        assert name in refusal
        assert name in printed
