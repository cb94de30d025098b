"""One library for several CPUs, on this machine and on older ones under qemu-user."""

import contextlib
import json
import shutil

import numpy as np
import pytest

import nicolo
from driver import Driver, build_driver
from harness import ROOT, assert_same, command, execute, model, ort, random, save, session
from machines import ARM, ARM_COMPILER, ARM_EMULATOR, can_run, needs_cpu, on_x86

pytestmark = [on_x86, pytest.mark.usefixtures("folder")]

LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
TABLE, W = random(2000, 32), random(32, 64)
# A table that all CPUs read alike, and a product and a forest that each does in its own way.
NETWORK = model(
    """g (int64[n] ids) => (float[n,64] y, float[n,1] score) {
        rows = Gather(table, ids)
        y = MatMul(rows, w)
        score = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, nodes_treeids = [0, 0, 0],
            nodes_nodeids = [0, 1, 2], nodes_featureids = [5, 0, 0], nodes_values = [0.0, 0.0, 0.0],
            nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [1, 0, 0],
            nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
            target_ids = [0, 0], target_weights = [3.0, 4.0]> (rows)
    }""",
    table=TABLE,
    w=W,
)
FEED = {"ids": np.arange(0, 2000, 23)}
EXPECTED = ort(NETWORK)(FEED)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return nicolo.compile(NETWORK, tmp_path_factory.mktemp("levels") / "libnet.so", cpu=LEVELS)


def picked(library, *driver_command):
    with contextlib.closing(Driver(*driver_command)) as driver:
        cpu = driver.load(library, threads=2)
        assert_same(driver.run(FEED), EXPECTED)
        return cpu


def described(library):
    return json.loads(command("inspect", library, "--json").stdout)["library"]


@needs_cpu(LEVELS[0])
def test_this_machine_picks_its_highest_level(library, program):
    highest = [*filter(can_run, LEVELS)][-1]
    assert picked(library, program) == highest
    assert_same(session(library).run(None, FEED), EXPECTED)
    timed = json.loads(command("bench", library, "--runs", 1, "--json").stdout)
    assert timed["cpu"] == highest


@pytest.mark.parametrize(
    ("emulated", "level"),
    [
        ("Nehalem", "x86-64-v2"),
        ("SandyBridge", "x86-64-v2"),
        ("Haswell", "x86-64-v3"),
        ("Haswell,-fma", "x86-64-v2"),
        ("Haswell,-xsave", "x86-64-v2"),  # The system does not save the wide registers.
    ],
)
def test_an_older_cpu_picks_what_it_can_run(emulated, level, library, program):
    assert picked(library, "qemu-x86_64", "-cpu", emulated, program) == level


@pytest.mark.parametrize(
    ("emulated", "lacking"), [("core2duo", "sse4.1, sse4.2, popcnt"), ("Penryn", "sse4.2, popcnt")]
)
def test_too_old_a_cpu_learns_the_least_that_it_lacks(emulated, lacking, library, program):
    with pytest.raises(nicolo.Fail, match=rf"this CPU lacks .*\({lacking}\)"):
        picked(library, "qemu-x86_64", "-cpu", emulated, program)


def test_order_and_repeats_do_not_matter(program, folder):
    library = nicolo.compile(NETWORK, folder / "lib.so", cpu="x86-64-v3,x86-64,x86-64-v3")
    assert described(library)["cpu"] == "x86-64-v3,x86-64"
    assert picked(library, "qemu-x86_64", "-cpu", "Haswell", program) == "x86-64-v3"
    assert picked(library, "qemu-x86_64", "-cpu", "Opteron_G1", program) == "x86-64"


def test_equal_weights_are_stored_once(library):
    found = described(library)
    assert found["cpu"] == ",".join(LEVELS)
    assert 2 * W.nbytes < found["weight_bytes"] - TABLE.nbytes < 4 * W.nbytes
    report = command("inspect", save(NETWORK, "m.onnx"), "--cpu", found["cpu"], "--json").stdout
    assert json.loads(report)["costs"]["weight_bytes"] > TABLE.nbytes + 2 * W.nbytes


@pytest.mark.filterwarnings("error")
def test_arm(folder):
    cpus = "generic", "neoverse-n1", "neoverse-v1"
    library = nicolo.compile(NETWORK, folder / "lib.so", target=ARM, cpu=cpus)
    assert described(library)["weight_bytes"] < TABLE.nbytes + 2 * W.nbytes
    program = build_driver(folder, ARM_COMPILER)
    for emulated, cpu in zip(("cortex-a53", "neoverse-n1", "max"), cpus, strict=True):
        assert picked(library, *ARM_EMULATOR, "-cpu", emulated, program) == cpu


ASKS = r"""
#include "model.h"
#include <stdio.h>
int main(void) { return puts(model_get_cpu() ? model_get_cpu() : "none") < 0; }
"""


@pytest.mark.parametrize("weights", [[], ["--weights", "w"]])
def test_static_library(weights):
    command("compile", "dense.onnx", "-o", "libmodel.a", "--cpu", ",".join(LEVELS), *weights)
    execute("gcc", "-I.", ROOT / "examples/c/run_model.c", "libmodel.a", "-lm", "-o", "run")
    execute("gcc", "-I.", "-xc", "-", "-xnone", "libmodel.a", "-lm", "-o", "ask", input=ASKS)
    (x := random(3, 19)).tofile("x.bin")
    for emulated, level in ("Nehalem", "x86-64-v2"), ("Haswell", "x86-64-v3"):
        execute("qemu-x86_64", "-cpu", emulated, "./run", "y.bin", "3x19", "x.bin")
        assert_same([np.fromfile("y.bin", np.float32).reshape(3, 35)], ort("dense.onnx")({"x": x}))
        assert execute("qemu-x86_64", "-cpu", emulated, "./ask").stdout.strip() == level
    assert execute("qemu-x86_64", "-cpu", "core2duo", "./ask").stdout == "none\n"


def test_custom_kernels(folder):
    example = shutil.copytree(ROOT / "examples/custom_kernels", folder / "example")
    (example / "nicolo_kernel.h").write_text(command("kernels", "header").stdout)
    execute("gcc", "-O2", "-fPIC", "-I.", "-c", "kernels.c", cwd=example)
    source, feed = example / "model.onnxtxt", {"x": random(5, 7)}
    one, several = (
        session(source, kernels=example / "kernels.yaml", cpu=c) for c in (None, LEVELS)
    )
    assert_same(several.run(None, feed), one.run(None, feed))


def test_profile_shows_the_code_that_ran():
    def kernels(*cpus):
        options = "--cpu", ",".join(cpus), "--seconds", 0, "--json"
        return len(json.loads(command("profile", "dense.onnx", *options).stdout)["kernels"])

    assert kernels("x86-64", "x86-64-v2") == kernels("x86-64-v2") > 0


def test_a_filled_cache_serves_any_listed_cpu(folder, monkeypatch):
    monkeypatch.setenv("NICOLO_CACHE_DIR", str(folder / "cache"))
    entries = {nicolo.fill_cache(NETWORK, cpu=cpus) for cpus in (LEVELS[1:], ["x86-64", LEVELS[2]])}
    assert len(entries) == 2
    monkeypatch.setenv("NICOLO_NO_COMPILE", "1")
    assert_same(session(NETWORK).run(None, FEED), EXPECTED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o lib.so --cpu x86-64-v2,", "a name is missing"),
        ("-o lib.so --cpu x86-64-v2,neoverse-n1", "'neoverse-n1' is not a CPU of x86_64"),
        ("--emit asm --cpu x86-64-v2,x86-64-v3", "needs one --cpu"),
    ],
)
def test_refusals(options, message):
    assert message in command("compile", "dense.onnx", *options.split(), status=1).stderr
