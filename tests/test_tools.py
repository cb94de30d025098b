"""`nicolo inspect`, `bench`, `verify` and `profile`."""

import json
import re
import sys
from html import unescape

import numpy as np
import onnx
import pytest

from harness import ROOT, command, dense_layer, execute, model, random, save

DENSE, FUNCTION = dense_layer()
X = random(3, 19)
ODD_NAME = '</script><img src=x onerror="document.title=1">\x1b[2J <!-- @PROFILE@'
AGAINST_ORT = "--against", "onnxruntime", "--python", sys.executable

pytestmark = pytest.mark.usefixtures("folder")


def report(*arguments, status=0):
    return json.loads(command(*arguments, "--json", status=status).stdout)


def graph(text, **initializers):
    return save(model(text, **initializers), "m.onnx")


def oddly_named():
    proto = dense_layer()[0]
    proto.graph.node[0].name = ODD_NAME
    return save(proto, "odd.onnx")


@pytest.mark.parametrize("name", ["compile", "run", "bench", "profile", "verify", "inspect"])
def test_help_has_an_example(name):
    assert f"Example: nicolo {name} " in command(name, "--help").stdout


def test_inspect_counts():
    found = report("inspect", "dense.onnx", "--size", "batch=64")
    assert found["opsets"]["ai.onnx"] == 21
    assert found["operators"] == {"MatMul": 1, "Add": 1, "Relu": 1}
    assert found["weights"] == {"bytes": 4 * 20 * 35, "elements": {"float32": 20 * 35}}
    assert found["shapes"] == ["x=64x19"]
    costs = found["costs"]
    assert 1 <= sum(costs["operations"].values()) / (2 * 64 * 19 * 35) < 1.2
    assert costs["memory_bytes"] >= 4 * 64 * 35
    assert not costs["is_lower_bound"]
    assert "costs" not in report("inspect", "dense.onnx", "--brief")


def test_inspect_infers_symbolic_shapes():
    path = graph("""g (float[n,3] a, float[?,3] b) => (float[?,?] both, float[?,?] twice) {
        both = Concat<axis=0>(a, b)
        twice = Concat<axis=0>(a, a)
    }""")
    both, twice = (output["inferred"] for output in report("inspect", path)["outputs"])
    assert both in ("float32[n + b[0],3]", "float32[b[0] + n,3]")
    assert twice.replace(" ", "") == "float32[2*n,3]"


def test_inspect_marks_what_depends_on_data():
    path = graph("g (float[1] x, int64[1] shape) => (float[?] y) { y = Expand(x, shape) }")
    found = report("inspect", path)
    assert found["outputs"][0]["inferred"] == "float32[?]"
    assert found["costs"]["is_lower_bound"]


def test_inspect_names_what_is_unsupported():
    path = graph("g (float[n] x) => (float[n] y) { t = Neg(x)  y = acme.Frobnicate(t) }")
    assert "acme::Frobnicate" in report("inspect", path)["refusal"]
    assert re.search(r"refused .*not supported", command("inspect", path).stdout)


@pytest.mark.parametrize("library", ["libm.so", "libm.a"])
def test_inspect_reads_a_library_for_any_machine(library, folder):
    command("compile", "dense.onnx", "-o", library, "--target", "aarch64-linux-gnu")
    found, source = report("inspect", library), report("inspect", "dense.onnx")
    for key in "inputs", "opsets", "operators", "weights":
        assert found[key] == source[key]
    assert found["library"]["target"].startswith("aarch64")
    assert "x: float32[batch,19]" in command("inspect", library).stdout
    (folder / library).write_bytes((folder / library).read_bytes()[:3000])
    assert "damaged" in command("inspect", library, status=1).stderr


def test_bench():
    found = report("bench", "dense.onnx", "--runs", 50, "--size", "batch=7", "--threads", 2)
    assert (found["inputs"], found["runs"], found["threads"]) == ("x float32[7,19]", 50, 2)
    times = [found["latency_seconds"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert times == sorted(times)
    assert found["runs_per_second"] * found["latency_seconds"]["mean"] == pytest.approx(1)
    assert "x float32[3,19]" in command("bench", "dense.onnx", "x.npy", "--runs", 1).stdout


def test_made_up_inputs_follow_the_given_ones():
    path = graph("""g (float[n,19] x, float16[n,seq] z, float[b,c,h,w] image, string[2] s)
                      => (float[n,19] y) { y = Neg(x) }""")
    assert report("bench", path, "x.npy", "--runs", 1)["inputs"] == (
        "x float32[3,19], z float16[3,128], image float32[1,3,224,224], s string[2]"
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--size=rows=2", "no input has a dimension named 'rows'"),
        ("--size=batch=-1", "'-1' is not a size"),
        ("--size=batch=99999999999", "too large"),
        ("--input-shape=z=1", "no input 'z'"),
        ("--input-shape=x=2x18", "made up as x float32[2,18]"),
    ],
)
def test_wrong_sizes(option, message):
    assert message in command("bench", "dense.onnx", option, status=1).stderr


@pytest.mark.parametrize("reference", [(), AGAINST_ORT])
def test_verify_agrees(reference):
    save(dense_layer()[0], "m.onnx", save_as_external_data=True, location="data")
    found = report("verify", "m.onnx", *reference)
    assert found["agrees"]
    assert found["outputs"][0]["greatest_error"] < 1e-4


def test_verify_with_stored_outputs():
    case = ROOT / "tests/cases/grouped_conv_bn_add_folding"
    found = report("verify", case / "model.onnx", "--data", case / "test_data_set_0")
    assert {output["agrees"] for output in found["outputs"]} == {True}

    wrong = FUNCTION(X)
    wrong[1, 7] = np.nan
    np.save("y.npy", wrong)
    text = command("verify", "dense.onnx", "x.npy", "--expect", "y=y.npy", status=1).stdout
    assert re.search(r"y: 1 of 105 elements differ; \[1,7\] is .*, expected nan", text)
    assert "none: the portable provider gives the same 'y'" in text
    np.save("y.npy", wrong[:2])
    command("compile", "dense.onnx", "-o", "libm.so")
    text = command("verify", "libm.so", "x.npy", "--expect", "y.npy", status=1).stdout
    assert "it is float32[3,35], expected float32[2,35]" in text
    assert "give --expect" in command("verify", "libm.so", status=1).stderr


def test_verify_names_the_first_node_that_differs():
    """With no tolerance, only the Erf differs: the other nodes are exact in any engine."""
    proto = model("""g (float[999] x) => (float[999] y) {
        a = Neg(x)  b = Abs(a)  c = Add(a, x)  unused = Sin(x)
        d = Erf(b)  e = Add(d, c)  f = Neg(e)  y = Add(f, c)
    }""")
    for node in proto.graph.node:
        node.name = f"makes {node.output[0]}"
    found = report("verify", save(proto, "m.onnx"), *AGAINST_ORT, "--rtol=0", "--atol=0", status=1)
    first = found["first_node"]
    assert (first["name"], first["operator"], first["value"]) == ("makes d", "Erf", "d")


def test_verify_compares_sequences_and_strings():
    path = graph("""g (string[2] s, float[3] x) => (string[2] t, seq(float[3]) list) {
        t = Identity(s)
        list = SequenceConstruct(x, x)
    }""")
    assert report("verify", path, *AGAINST_ORT)["agrees"]
    onnx.save_tensor(onnx.numpy_helper.from_array(np.array(["a", "b"], object)), "t.pb")
    assert 'expected "a"' in command("verify", path, "--expect=t.pb", status=1).stdout


def test_verify_without_onnxruntime():
    refusal = command("verify", "dense.onnx", "--against=onnxruntime", "--python=nil", status=1)
    assert "cannot find 'nil'" in refusal.stderr


def test_profile(folder):
    options = "--seconds=0", "--size=batch=64", "--trace=t.json"
    found = report("profile", oddly_named(), *options)
    (kernel,) = (kernel for kernel in found["kernels"] if ODD_NAME in kernel["nodes"])
    assert "Relu:y" in kernel["nodes"]
    assert (kernel["inputs"][0], kernel["results"]) == ("f32[64,19]", ["f32[64,35]"])
    assert kernel["operations"] == 2 * 64 * 19 * 35
    assert kernel["weight_bytes"] >= 4 * 19 * 35
    assert found["steps"][-1]["held_bytes"] >= found["steps"][-1]["live_bytes"] == 4 * 64 * 35
    events = json.loads((folder / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert len(slices) == len(found["steps"])
    assert ODD_NAME in slices[-1]["name"]
    text = command("profile", "odd.onnx", "--seconds=0").stdout
    assert "all kernels" in text
    assert "\x1b" not in text


def test_profile_follows_loops_and_runtime_calls():
    path = graph(
        """g (float[100] x) => (float[100] y, seq(float[100]) list) {
            y = Loop(trips, "", x) <body = body (int64 i, bool go, float[100] a)
                                               => (bool next, float[100] b) {
                next = Identity(go)
                b = Sin(a)
            }>
            list = SequenceConstruct(y)
        }""",
        trips=5,
    )
    kernels = report("profile", path, "--seconds=0")["kernels"]
    assert [kernel["calls"] for kernel in kernels if "Sin:b" in kernel["nodes"]] == [5]
    assert kernels[-1]["results"] == ["list[1]"]


def test_the_page_holds_names_as_data(folder):
    command("profile", oddly_named(), "--seconds=0", "--html=p.html")
    page = (folder / "p.html").read_text()
    assert "<img" not in page
    data = json.loads(re.search(r'id="profile">(.*?)</script>', page)[1])
    assert ODD_NAME in data["kernels"][-1]["nodes"]


@pytest.mark.full
@pytest.mark.parametrize("has_kernels", [True, False])
def test_the_page_in_a_browser(has_kernels, folder):
    path = oddly_named() if has_kernels else graph("g (float x) => (float y) { y = Identity(x) }")
    found = report("profile", path, "--seconds=0", "--html=p.html")
    offline = "--disable-background-networking", "--disable-component-update", "--no-first-run"
    no_hosts = "--host-resolver-rules=MAP * ~NOTFOUND"
    browser = "chromium", "--headless", "--no-sandbox", "--enable-logging=stderr", no_hosts
    page = (folder / "p.html").as_uri()
    shown = execute(*browser, *offline, f"--user-data-dir={folder}/user", "--dump-dom", page)
    assert "CONSOLE" not in shown.stderr
    drawn = shown.stdout.partition("<script")[0]
    assert f"<title>{path}: Nicolo profile</title>" in drawn
    assert "NaN" not in drawn
    assert "<img" not in drawn
    assert drawn.count("<circle") == drawn.count("<tr>") == len(found["kernels"])
    nodes = [unescape(text) for text in re.findall(r'class="node">(.*?)</span>', drawn)]
    assert (ODD_NAME in nodes) == has_kernels
