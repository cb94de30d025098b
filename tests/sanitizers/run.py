"""Runs tests with the extension module, and each model's runtime, under ASan and UBSan.

The arguments are pytest's. The default is the tests that reach the runtime's own kernels and the
extension module.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TESTS = "session", "values", "eager", "drop_in", "complex", "cases", "runtime_kernels"
BACKEND = (
    "roialign|nonmaxsuppression|optional|det_|ai_onnx_ml|dft|stft|image_decoder|tfidf|sequence"
    "|top_k|unique|string|strnorm|regex|loop"
)


def restart_under_asan():
    os.environ["LD_PRELOAD"] = f"{BUILD}/tests/sanitizers/libasan.so libstdc++.so.6"
    # Python and ONNX Runtime are not instrumented, and do not free everything.
    os.environ["ASAN_OPTIONS"] = "detect_leaks=0:allocator_may_return_null=1"
    os.environ["UBSAN_OPTIONS"] = "print_stacktrace=1"
    os.environ["PYTHONMALLOC"] = "malloc"
    os.execv(sys.executable, [sys.executable, *sys.argv])


def make_package(package):
    others = shutil.ignore_patterns("_native*.so", "__pycache__", "nicolo")
    shutil.copytree(BUILD / "python/nicolo", package, ignore=others)
    (package / "_native.so").symlink_to(BUILD / "tests/sanitizers/_native.so")
    (package / "bin/nicolo").symlink_to(BUILD / "bin/nicolo-sanitized")


def main():
    # Child processes, the compiler above all, run without it.
    if "asan.so" not in os.environ.pop("LD_PRELOAD", ""):
        restart_under_asan()
    del os.environ["PYTHONMALLOC"]
    os.chdir(ROOT)
    wanted = " or ".join(["not test_backend", *BACKEND.split("|")])
    default = [*(f"tests/test_{name}.py" for name in (*TESTS, "backend")), "-k", wanted]
    with tempfile.TemporaryDirectory() as folder:
        make_package(Path(folder, "nicolo"))
        sys.path.insert(0, folder)
        # A sanitizer's report must not be captured, since it ends the process.
        return pytest.main(["--quiet", "--capture=sys", *(sys.argv[1:] or default)])


sys.exit(main())
