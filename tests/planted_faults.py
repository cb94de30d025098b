"""Shows that the random graphs find faults: links a compiler with each in turn, and runs them.

The sources and the build stay as they are. The exit status is 1 if a fault goes unnoticed.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
MOST_GRAPHS = 1000

# What each is, its file in src, the text there, and what replaces it.
FAULTS = [
    (
        "a folded scale misses the bias",
        "passes/FoldIntoProducts.cpp",
        "result + graph(bias->constant) * graph(step->constant)",
        "result + graph(bias->constant)",
    ),
    (
        "a pad of ones is folded as zeros",
        "passes/FoldIntoProducts.cpp",
        "!pad || splatValue(pad.getFill()) != 0.0",
        "!pad",
    ),
    (
        "a sunk transpose leaves a reduction's axes",
        "passes/SinkTransposes.cpp",
        "{ return order[a]; }",
        "{ return a; }",
    ),
    (
        "narrowed weights lose their sign",
        "passes/TuneWeights.cpp",
        "(bitsOf(value) >> 31 << 15) | (aligned(value) >> 13)",
        "aligned(value) >> 13",
    ),
    (
        "an extent of 1 at run time is not broadcast",
        "core/Indexing.cpp",
        "position * (1 - equal(own, 1))",
        "position * int(own != 1)",
    ),
    (
        "a reduction adds the lanes past its end",
        "codegen/Accumulator.cpp",
        "sharesLanes && e.lanes().mask",
        "false",
    ),
    (
        "a vector load reads past the end",
        "codegen/EmitMemory.cpp",
        "if (!lanes().mask)\n      return {read(",
        "if (true)\n      return {read(",
    ),
    (
        "a depthwise kernel keeps a stale row",
        "codegen/DepthwiseKernel.cpp",
        "ringRows - strides[0], 0",
        "ringRows - 1, 0",
    ),
    (
        "Winograd's padding is not cleared",
        "codegen/WinogradKernel.cpp",
        "e.loop(0, inputPitch / 8,",
        "e.loop(0, inputPitch / 16,",
    ),
    (
        "paired sums miss a column's last pair",
        "core/Pairing.cpp",
        "step + 1 == steps",
        "step + 4 >= steps",
    ),
]


def build_with(source, text, folder):
    """The faulty object comes first in the link, and so stands in for the archive's own."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(e["command"] for e in entries if e["file"] == str(source)))
    copy, faulty, compiler = folder / source.name, folder / "faulty.o", folder / "nicolo"
    copy.write_text(text)
    flags = words[: words.index("-o")]
    subprocess.run([*flags, "-w", "-c", copy, "-o", faulty], cwd=BUILD, check=True)
    link = subprocess.check_output(
        ["ninja", "-t", "commands", "-s", "bin/nicolo"], cwd=BUILD, text=True
    )
    words = shlex.split(link.split("&&")[1])
    words = [word for word in words if "--dependency-file" not in word]
    words[words.index("-o") + 1] = compiler
    subprocess.run([words[0], faulty, *words[1:]], cwd=BUILD, check=True)
    return compiler


def first_failure(name, old, new, folder):
    source = ROOT / "src" / name
    text = source.read_text()
    assert text.count(old) == 1, f"{name} has changed"
    compiler = build_with(source, text.replace(old, new), folder)
    options = "--stop", "--no-shrink", "--compiler", compiler, "--output", folder
    campaign = [sys.executable, "-m", "random_graphs", "0", str(MOST_GRAPHS), *options]
    report = subprocess.run(campaign, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True).stdout
    return report.splitlines()[0] if report.startswith("seed ") else None


def main():
    missed = 0
    for description, *fault in FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            found = first_failure(*fault, Path(folder))
        missed += not found
        print(f"{description}: {found or 'NOT CAUGHT'}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
