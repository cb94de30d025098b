"""What Nicolo asks of the system that builds it, and of the system and process that it runs in."""

import re
import shutil
import sys

import numpy as np
import pytest

import nicolo
import sources
from harness import COMMAND, ROOT, assert_same, command, dense_layer, execute, model, random, save

GLIBC = {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "ld-linux-x86-64.so.2"}
NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}  # as manylinux_2_28 allows


def assert_runs_on_old_systems(file, libraries=GLIBC):
    tables = execute("llvm-readelf-22", "--dynamic", "--dyn-syms", file).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", tables)) <= libraries
    symbols = re.findall(r"(\w+)@+([A-Z]+)_([\d.]+)", tables)
    assert symbols
    assert not [s for s in symbols if tuple(map(int, s[2].split("."))) > NEWEST[s[1]]]


@pytest.mark.parametrize("file", [COMMAND, nicolo._native.__file__], ids=["compiler", "extension"])
def test_shipped_files_need_only_glibc_2_28(file):
    assert_runs_on_old_systems(file, GLIBC | {"libgcc_s.so.1"})


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_emitted_files_need_only_glibc_2_28(architecture, tmp_path):
    # On a baseline CPU and in doubles, the most functions become calls.
    unary = "Ceil Erf Exp Floor Log Round Sqrt "
    unary += "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh"
    calls = [f"{op}(x)" for op in unary.split()]
    calls += [f"{op}(x, y)" for op in ("Pow", "Max", "Min", "Mod<fmod=1>")]
    outputs = ", ".join(f"double[n] r{i}" for i in range(len(calls)))
    body = " ".join(f"r{i} = {call}" for i, call in enumerate(calls))
    path = save(
        model(f"g (double[n] x, double[n] y) => ({outputs}) {{ {body} }}"), tmp_path / "m.onnx"
    )
    command("compile", path, f"--target={architecture}-linux-gnu", "-o", tmp_path / "libm.so")
    assert_runs_on_old_systems(tmp_path / "libm.so")

    # Any other library or archive holds some part of the runtime.
    runtime = ROOT / f"build/runtime/libnicolo_runtime_{architecture}.a"
    stubs = (ROOT / "build/cmake/glibc" / architecture).glob("*.so.?")
    execute(
        "ld.lld-22",
        "-shared",
        "-zdefs",
        "--whole-archive",
        runtime,
        *stubs,
        "-o",
        tmp_path / "all.so",
    )
    assert_runs_on_old_systems(tmp_path / "all.so")


def test_a_build_names_missing_packages(tmp_path):
    shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    listed = "bash build\nabsent-a build\nabsent-b linked\nabsent-c dev\n"
    (tmp_path / "debian-packages.txt").write_text(listed)
    message = execute("cmake", "-S", tmp_path, "-B", tmp_path / "build", status=1).stderr
    assert " absent-a absent-b\n" in message
    assert "bash" not in message


# Each package works as soon as it is imported, and again once all are.
SHARING = """import importlib, sys, numpy as np
sys.path += sys.argv[2:]
x = np.load("x.npy")
def session(engine):
    return engine.InferenceSession("dense.onnx").run(None, {"x": x})[0]
def reference(onnx):
    onnx.checker.check_model("dense.onnx", full_check=True)
    evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator("dense.onnx")
    return evaluator.run(None, {"x": x})[0]
def tensors(torch):
    x_, w, b = (torch.from_numpy(np.load(f"{name}.npy")) for name in "xwb")
    return (x_ @ w + b).relu().numpy()
uses = {"nicolo": session, "onnxruntime": session, "onnx": reference, "torch": tensors}
np.save("y.npy", [uses[name](importlib.import_module(name)) for name in sys.argv[1].split() * 2])
"""


def rotations(*names):
    """Orders in which each name is first and last, and each pair comes both ways round."""
    return [" ".join(names[i:] + names[:i]) for i in range(len(names))]


@pytest.mark.parametrize(
    "order",
    rotations("nicolo", "onnx", "onnxruntime")
    + [
        pytest.param(order, marks=pytest.mark.full)
        for order in rotations("nicolo", "torch", "onnxruntime", "onnx")
    ],
)
def test_shares_a_process(order, folder):
    np.save("w.npy", random(19, 35))
    np.save("b.npy", random(35))
    torch = (
        sources.export_python().parents[1].glob("lib/*/site-packages") if "torch" in order else []
    )
    execute(sys.executable, "-c", SHARING, order, *torch)
    assert_same(
        list(np.load("y.npy")), [dense_layer()[1](np.load("x.npy"))] * 2 * len(order.split())
    )
