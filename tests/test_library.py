"""The compiled library and its header, as a C programmer gets them."""

import re

import pytest

import nicolo
from c_program import CProgram
from harness import ROOT, assert_same, check, command, dense_layer, execute, random, save, session
from machines import ARM, ARM_COMPILER, ARM_EMULATOR, on_x86

DENSE, FUNCTION = dense_layer()


@pytest.fixture
def dense(tmp_path):
    return save(DENSE, tmp_path / "dense.onnx")


def test_c_program(dense, tmp_path):
    program = CProgram(dense, tmp_path)
    for x in random(1, 19), random(50, 19):
        assert_same(program(x), FUNCTION(x))
    assert "input 'x'" in program.start(random(2, 18), status=1).stderr


def test_needs_only_the_c_library_and_is_small(dense, tmp_path):
    library = nicolo.compile(dense, tmp_path / "libdense.so")
    needed = re.findall(r"NEEDED.*\[(.*)\]", execute("llvm-readelf-22", "-d", library).stdout)
    assert "libc.so.6" in needed
    assert set(needed) <= {"libc.so.6", "libm.so.6", "libpthread.so.0"}
    assert library.stat().st_size <= 150_000


@pytest.mark.parametrize("language", ["c", "c++"])
def test_header_survives_odd_names(language, tmp_path):
    odd = ROOT / "tests/cases/convention_odd_tensor_names/model.onnx"
    command("compile", odd, "-o", tmp_path / "libodd.so")
    flags = "-fsyntax-only", "-Wall", "-Werror", f"-x{language}", f"-I{tmp_path}"
    source = '#include "odd.h"\nint main(void) { return !odd_describe(); }\n'
    execute("gcc", *flags, "-", input=source)


@on_x86
def test_aarch64_under_qemu(dense, tmp_path):
    program = CProgram(
        dense, tmp_path, "--target", ARM, compiler=ARM_COMPILER, emulator=ARM_EMULATOR
    )
    for x in random(1, 19), random(203, 19):
        assert_same(program(x), FUNCTION(x))
    with pytest.raises(nicolo.InvalidLibrary):
        session(program.library)


@on_x86
def test_baseline_cpu():
    check(DENSE, {"x": random(23, 19)}, cpu="x86-64")


@on_x86
def test_avx2_under_qemu(dense, tmp_path):
    program = CProgram(dense, tmp_path, "--cpu", "x86-64-v3")
    x = random(23, 19)
    program.emulator = "qemu-x86_64", "-cpu", "Haswell"
    assert_same(program(x), FUNCTION(x))
    program.emulator = "qemu-x86_64", "-cpu", "Nehalem"
    assert "cannot create a context" in program.start(x, status=1).stderr
