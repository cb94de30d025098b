"""Runs the IR tests with the tools in build/bin: `lit-22 tests/ir`."""

import os
import subprocess
from pathlib import Path

import lit.formats

suite = globals()["config"]
checkout = Path(__file__).resolve().parents[2]
llvm_tools = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

suite.name = "nicolo"
suite.test_format = lit.formats.ShTest()
suite.suffixes = [".mlir", ".onnxtxt", ".test"]
suite.test_source_root = str(checkout / "tests/ir")
suite.test_exec_root = str(checkout / "build/tests/ir")
suite.environment["PATH"] = os.pathsep.join(
    [str(checkout / "build/bin"), llvm_tools, os.environ["PATH"]]
)
suite.substitutions.append(("%python", f"'{checkout / '.venv/bin/python'}'"))
