"""Libraries that the first release wrote still open. first_interface.c stands for them."""

import json
import pickle

import numpy as np
import pytest

import nicolo
from harness import ROOT, assert_same, command, execute, random, session

X = random(100)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "libold.so"
    execute("gcc", "-shared", "-fPIC", ROOT / "tests/first_interface.c", "-o", path)
    return path


def test_signature(library):
    engine = session(library, threads=2)
    ports = engine.get_inputs() + engine.get_outputs() + engine.get_overridable_initializers()
    assert [(p.name, p.type, p.shape) for p in ports] == [
        (n, "tensor(float)", ["n"]) for n in "xyw"
    ]
    texts = "maker", "graph", "domain", "doc", "graph doc"
    assert engine.get_modelmeta() == (*texts, 7, {"key": "value"})


def test_runs_from_python(library):
    engine = pickle.loads(pickle.dumps(session(library, threads=2)))
    assert_same(engine.run(None, {"x": X}), [-X])
    with pytest.raises(nicolo.InvalidArgument, match="expected float32"):
        engine.run(None, {"x": random(2, 3)})

    binding, y = engine.io_binding(), np.zeros_like(X)
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("y", nicolo.OrtValue(y))
    engine.run_with_iobinding(binding)
    assert_same(y, -X)

    options = nicolo.RunOptions()
    options.terminate = True
    with pytest.raises(nicolo.Fail, match="cancelled"):
        engine.run(None, {"x": X}, options)


def test_runs_from_the_command(library, folder):
    np.save("x.npy", X)
    command("run", library, "x.npy", "--threads", 2, "--output-dir", folder)
    assert_same(np.load("y.npy"), -X)
    timed = command("bench", library, "--threads", 2, "--runs", 3, "--json").stdout
    assert json.loads(timed)["runs"] == 3
    report = command("inspect", library).stdout
    assert "x: float32[n]" in report
    assert "x86_64-unknown-linux-gnu, x86-64, tuned" in report
