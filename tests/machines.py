"""The CPUs that this machine can stand for, by itself or under qemu-user."""

import platform
from pathlib import Path

import pytest

IS_X86 = platform.machine() == "x86_64"
on_x86 = pytest.mark.skipif(not IS_X86, reason="needs an x86-64 host")

ARM = "aarch64-linux-gnu"
ARM_COMPILER = "aarch64-linux-gnu-gcc"
ARM_EMULATOR = "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"

# What each needs, in Linux's names.
V2 = {"cx16", "lahf_lm", "pni", "popcnt", "sse4_1", "sse4_2", "ssse3"}
NEEDS = {
    "native": set(),
    "x86-64": {"sse2"},
    "x86-64-v2": V2,
    "sandybridge": V2 | {"avx", "pclmulqdq"},
    "x86-64-v3": V2 | {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe"},
}
NEEDS["x86-64-v4"] = NEEDS["x86-64-v3"] | {
    f"avx512{part}" for part in ("f", "bw", "cd", "dq", "vl")
}
NEEDS["cascadelake"] = NEEDS["x86-64-v4"] | {"avx512_vnni"}
NEEDS["alderlake"] = NEEDS["x86-64-v3"] | {"adx", "avx_vnni", "gfni", "vpclmulqdq"}


def can_run(cpu):
    """Whether this host can run code for `cpu`."""
    return NEEDS[cpu] <= set(Path("/proc/cpuinfo").read_text().split())


def needs_cpu(cpu):
    """A mark that skips a test on a host that cannot run code for `cpu`."""
    return pytest.mark.skipif(not can_run(cpu), reason=f"the host cannot run {cpu} code")
