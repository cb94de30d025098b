"""The wheel works on bare systems, and on old ones. `./dev test --full` builds it first."""

import fcntl
import re
import shutil
import sys
import zipfile

import numpy as np
import pytest

import roots
from harness import ROOT, assert_same, command, dense_layer, execute, model, random, save

pytestmark = pytest.mark.full

# Large enough for a second thread, and its weights are packed under the JIT.
DENSE, FUNCTION = dense_layer(300, 400)
X = random(500, 300)

SCRIPT = """import os, sys, numpy, nicolo
assert nicolo.__file__.startswith(sys.prefix)
assert nicolo.ops.ml.binarizer([[2.0]]) == 1
session = nicolo.InferenceSession("dense.onnx")
numpy.save("python.npy", session.run(None, {"x": numpy.load("x.npy")})[0])
try:
    session.run(None, {})
except nicolo.InvalidArgument:
    print(os.confstr("CS_GNU_LIBC_VERSION"))
"""


def assert_right(y):
    assert_same(y, FUNCTION(X), atol=1e-3)


@pytest.fixture(scope="module")
def wheel():
    (wheel,) = (ROOT / "dist").glob("nicolo-*.whl")
    return wheel


@pytest.fixture(autouse=True)
def one_at_a_time(wheel):
    """The tests share what they fetch."""
    with wheel.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def install(root, wheel, python_version):
    """Installs the wheel into a new environment, and checks the command and the package."""
    versions = f"--python-version={python_version}", "--platform=manylinux_2_28_x86_64"
    download = "download", "--only-binary=:all:", *versions, "--dest", root.folder / "wheels"
    execute(sys.executable, "-m", "pip", *download, wheel)
    root.run(root.python, "-m", "venv", root.environment)
    root.run("pip", "install", "--no-compile", "--no-index", "--find-links=wheels", "nicolo")
    installed = re.findall(r"(.*)==", root.run("pip", "freeze").stdout)
    assert installed == ["ml_dtypes", "nicolo", "numpy"]
    assert (root.folder / root.environment / "share/cmake/Nicolo/NicoloConfig.cmake").exists()

    save(DENSE, root.folder / "dense.onnx")
    np.save(root.folder / "x.npy", X)
    glibc = root.run("python", "-c", SCRIPT).stdout
    root.run("nicolo", "run", "dense.onnx", "x.npy", "--threads=2", "--output-dir=.")
    for result in "python.npy", "y.npy":
        assert_right(np.load(root.folder / result))
    root.run("nicolo", "verify", "dense.onnx", "x.npy")
    root.run("nicolo", "bench", "dense.onnx", "--runs=1")
    root.run("nicolo", "profile", "dense.onnx", "--seconds=0", "--html=page.html")
    assert "missing.onnx" in root.run("nicolo", "inspect", "missing.onnx", status=1).stderr
    return glibc


def check_c_programs(folder, architecture, compile_model, run):
    """Links the C example against glibc 2.28, with each kind of library."""
    X.tofile(folder / "x.bin")
    target = f"--target={architecture}-linux-gnu"
    compiler = "clang-22", target, f"--sysroot={roots.old_sysroot(architecture)}", "-fuse-ld=lld"
    gcc = "--gcc-toolchain=/usr", "-static-libgcc"  # A sysroot has none of its start files.
    for library, *linking in ("libmodel.so", "-Wl,-rpath,."), ("libmodel.a", "-lm", "-pthread"):
        compile_model("compile", "dense.onnx", target, "-o", library)
        source = ROOT / "examples/c/run_model.c"
        execute(*compiler, *gcc, "-I.", source, library, *linking, "-o", "run", cwd=folder)
        run("./run", "y.bin", "500x300", "x.bin")
        assert_right(np.fromfile(folder / "y.bin", np.float32).reshape(500, 400))
        (folder / "y.bin").unlink()


def test_contents(wheel):
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size <= 40_000_000
    names = zipfile.ZipFile(wheel).namelist()
    assert not [name for name in names if ".libs/" in name]  # auditwheel had nothing to add
    licensed = set(re.findall(r"licenses/third-party/(.+)/.", "\n".join(names)))
    rows = re.findall(r"^\|.*\|.*\|.*\| (`.*`) \|$", (ROOT / "NOTICES.md").read_text(), re.M)
    assert licensed == set(re.findall(r"`(.*?)`", " ".join(rows)))


def test_minimal_debian(wheel, tmp_path):
    root = roots.minimal_debian(tmp_path)
    packages = root.run("dpkg-query", "-Wf", "${Package}\n").stdout
    assert "libc6\n" in packages
    assert not re.findall(
        r"^(?:gcc(?:-\d+)?|binutils|.*(?:clang|llvm|onnx|-dev).*)$", packages, re.M
    )
    install(root, wheel, "3.11")


def test_glibc_2_28(wheel, tmp_path):
    root = roots.old_glibc(tmp_path)
    assert install(root, wheel, "3.13") == "glibc 2.28\n"
    check_c_programs(tmp_path, "x86_64", lambda *words: root.run("nicolo", *words), root.run)


def test_glibc_2_28_on_aarch64(tmp_path):
    save(DENSE, tmp_path / "dense.onnx")
    emulator = "qemu-aarch64", "-L", roots.old_sysroot("aarch64")
    check_c_programs(
        tmp_path,
        "aarch64",
        lambda *words: command(*words, cwd=tmp_path),
        lambda *words: execute(*emulator, *words, cwd=tmp_path),
    )


def test_folds_half_floats_with_an_old_cpu_and_libgcc(tmp_path):
    """Neither has the conversions, so they must come from Nicolo's runtime."""
    w = random(100, 100).astype(np.float16)
    save(model("g () => (float16[100, 100] y) { y = Add(w, w) }", w=w), tmp_path / "half.onnx")
    libgcc = f"LD_LIBRARY_PATH={tmp_path}"
    shutil.copy(roots.conda("libgcc-ng=7.5") / "lib/libgcc_s.so.1", tmp_path)
    emulator = "qemu-x86_64", "-cpu", "Nehalem", "-E", libgcc
    execute(
        *emulator, ROOT / "build/bin/nicolo", "run", "half.onnx", "--output-dir=.", cwd=tmp_path
    )
    assert_same(np.load(tmp_path / "y.npy"), w + w)
