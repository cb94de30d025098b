"""No command replaces a file that it did not write, and the depfile names exactly the inputs."""

import os
from pathlib import Path

import numpy as np
import pytest

import nicolo
from harness import COMMAND, command, execute, model

pytestmark = pytest.mark.usefixtures("folder")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused_without_changes(arguments, message):
    before = read_files()
    assert message in command(*arguments, status=1).stderr
    assert read_files() == before


def save_with_data_file(location, path="m.onnx"):
    proto = model("g (float[4] x) => (float[4] y) { y = Add(x, w) }")
    tensor = proto.graph.initializer.add(name="w", data_type=1, dims=[4], data_location=1)
    tensor.external_data.add(key="location", value=location)
    Path(path).with_name(location).write_bytes(bytes(16))
    Path(path).write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("library", ["libfoo.so", "libfoo.a", "foo.so", "libfoo.so.1"])
def test_handwritten_header_is_kept(library):
    Path("foo.h").write_text("// handwritten\n")
    assert_refused_without_changes(["compile", "dense.onnx", "-o", library], "'foo.h'")
    with pytest.raises(nicolo.CompileError, match=r"foo\.h"):
        nicolo.compile("dense.onnx", library)
    assert Path("foo.h").read_text() == "// handwritten\n"


def test_generated_header_is_replaced():
    nicolo.compile(model("first () => (float y) { y = Identity(w) }", w=np.float32(1)), "libfoo.so")
    nicolo.compile("dense.onnx", "libfoo.a")
    assert "The model 'dense'" in Path("foo.h").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "compile m.onnx -o m.onnx",
        "compile m.onnx -o ./sub/../data",
        "compile link.onnx -o m.onnx",
        "compile m.onnx -o liba.so --weights data",
        "compile m.onnx -o liba.so --weights m.onnx",
        "compile m.onnx -o liba.so --depfile data",
        "compile m.onnx -o liba.so --kernels merged.yaml --depfile merged.yaml",
        "compile m.onnx --emit core -o m.onnx",
        "compile m.onnx --emit llvm -o data",
        "annotate m.onnx -o m.onnx",
        "annotate m.onnx -o data",
        "profile m.onnx --html data",
        "profile m.onnx y.npy --trace y.npy",
        "run m.onnx y.npy --output-dir .",
        "kernels merge --functions-yaml-path merged.yaml --output-dir .",
        "kernels docs --kernels merged.yaml --output-path merged.yaml",
    ],
)
def test_output_may_not_be_an_input(arguments):
    save_with_data_file("data")
    np.save("y.npy", np.ones(4, np.float32))
    Path("merged.yaml").write_text("[]  # a comment\n")
    os.mkdir("sub")
    os.symlink("m.onnx", "link.onnx")
    assert_refused_without_changes(arguments.split(), "it would replace the input file")


@pytest.mark.parametrize(
    "arguments",
    [
        "compile dense.onnx -o liba.so --depfile a.h",
        "compile dense.onnx -o liba.so --depfile link/liba.so",
        "compile dense.onnx -o liba.so --weights w --depfile w",
        "profile dense.onnx --html report --trace report",
    ],
)
def test_outputs_must_differ(arguments):
    os.symlink(".", "link")
    assert_refused_without_changes(arguments.split(), "a file of their own")


@pytest.mark.parametrize(
    "name", ["kernel:0", "a b#c$d", "epoch=3", "(x86) 100%.bin", "w[0]", "$(shell touch x).é"]
)
def test_make_and_ninja_read_the_depfile(name):
    save_with_data_file(name, path := f"{name}.onnx")
    arguments = "compile", path, "-o", "libm.so", "--depfile", "m.d"
    Path("compile.sh").write_text(f"exec '{COMMAND}' " + " ".join(f"'{a}'" for a in arguments))
    Path("Makefile").write_text("libm.so:\n\tsh compile.sh\ninclude m.d\n")
    Path("build.ninja").write_text(
        "rule r\n command = sh compile.sh\n depfile = m.d\nbuild libm.so: r\n"
    )
    execute("ninja")
    for file in name, path:
        execute("make", "--question")
        assert "no work to do" in execute("ninja").stdout
        library_time = os.stat("libm.so").st_mtime_ns
        os.utime(file, ns=(library_time + 1, library_time + 1))
        execute("make", "--question", status=1)
        assert "compile.sh" in execute("ninja").stdout
    assert not os.path.exists("x")


@pytest.mark.parametrize(
    "name", ["w\n\ttouch x", "w;touch x", "a|b", "w\\", "w\r", "w:", "lib(w)", "w*", "[x].npy"]
)
def test_depfile_refuses_a_name_that_has_no_escape(name):
    save_with_data_file(name)
    arguments = "compile", "m.onnx", "-o", "libm.so"
    assert_refused_without_changes([*arguments, "--depfile", "m.d"], "--depfile cannot list")
    command(*arguments)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_reads_the_depfile(generator):
    save_with_data_file(name := "a b=c#.bin")
    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
        project(user NONE)
        find_package(Nicolo REQUIRED)
        nicolo_add_model(model m.onnx)""")
    prefix = f"-DCMAKE_PREFIX_PATH={COMMAND.resolve().parent.parent}"
    execute("cmake", "-B", "out%20", "-G", generator, prefix)

    def does_compile():
        return "Compiling the model" in execute("cmake", "--build", "out%20").stdout

    assert does_compile()
    assert not does_compile()
    Path(name).touch()
    assert does_compile()
