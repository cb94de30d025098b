"""`nicolo kernels`, and the generated pages and the ledger, which must not go stale."""

import json

import pytest

from harness import ROOT, command, execute

GENERATOR = ROOT / "build/bin/nicolo-gen"


@pytest.fixture
def merge(tmp_path):
    def run(first, second=None, *options, status=0):
        (tmp_path / "a.yaml").write_bytes(first if isinstance(first, bytes) else first.encode())
        if second is not None:
            (tmp_path / "b.yaml").write_text(second)
        paths = "--functions-yaml-path=a.yaml", "--fallback_yaml_path=b.yaml", "--output_dir=o/ut"
        process = command("kernels", "merge", *paths, *options, cwd=tmp_path, status=status)
        return process.stderr if status else (tmp_path / "o/ut/merged.yaml").read_text()

    return run


def test_merge_keeps_order_and_whole_entries(merge):
    relu = """\
- zeta: "007"
  op: Relu
  kernels:
    - arg_meta: null
      kernel_name: my::relu
  tags: [a, {b: true}]
"""
    pick = "- func: my::Pick(Tensor x) -> Tensor\n"
    limited = "- op: Relu\n  types: [float]\n", "- op: Relu\n  opsets: 14+\n"
    fallback = "- op: Abs\n- op: ai.onnx::Relu\n- func: my::Pick(Tensor y) -> Tensor\n"
    merged = merge(relu + pick, fallback + "".join(limited))
    assert merged == "\n".join([relu, pick, "- op: Abs\n", *limited])


def test_limits_are_compared_by_meaning(merge):
    first = "- {op: Relu, types: [float, double], opsets: 13}\n"
    assert merge(first, "- {op: Relu, opsets: [13, 13], types: [double, float]}") == first


def test_default_namespace(merge):
    first, second = "- op: add.out\n", "- func: aten::add.out(Tensor self) -> Tensor\n"
    assert merge(first, second) == first + "\n" + second
    assert merge(first, second, "--default-namespace", "aten") == first


def test_a_missing_fallback_is_a_warning(tmp_path):
    (tmp_path / "a.yaml").write_text("- op: Abs\n")
    options = "kernels", "merge", "--functions_yaml_path", "a.yaml", "--output-dir", "."
    assert command(*options, cwd=tmp_path).stderr == ""
    warning = command(*options, "--fallback-yaml-path", "no.yaml", cwd=tmp_path).stderr
    assert warning.startswith("no.yaml: warning")
    assert (tmp_path / "merged.yaml").read_text() == "- op: Abs\n"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_ends_and_encodings(merge, encoding, line_end):
    text = "- op: Abs\n  note: naïve\n"
    assert merge(("# mine\n" + text).replace("\n", line_end).encode(encoding), "") == text


@pytest.mark.parametrize("empty", ["", "# nothing\n", "[]", "---\n"])
def test_files_without_entries(merge, empty):
    assert merge(empty, "- op: Abs\n") == "- op: Abs\n"
    assert merge(empty, empty) == "[]\n"


def test_anchors_are_expanded(merge):
    text = "- &a {op: Abs, types: &t [float]}\n- {<<: *a, op: Neg}\n- {op: Exp, types: *t}\n"
    assert merge(text, "- {op: Neg, types: [float]}").split("\n\n") == [
        "- {op: Abs, types: [float]}",
        "- {types: [float], op: Neg}",
        "- {op: Exp, types: [float]}\n",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- op: Abs\n- op: [\n", "a.yaml:3: end of sequence"),
        ("- op: Abs\n\n- op: ai.onnx::Abs\n", "a.yaml:3: ai.onnx::Abs already has an entry"),
        ("- op: Abs\n- kernels: []\n", "a.yaml:2: an entry needs either 'op' or 'func'"),
        ("- op: Abs\n  op: Neg\n", "a.yaml:2: the key 'op' is given twice"),
        ("op: Abs\n", "a.yaml:1: a manifest is a list"),
        ("- op: Abs\n---\n- op: Neg\n", "a.yaml:2: a second YAML document"),
        ("- &a {op: Abs, self: *a}\n", "a.yaml:1: this is nested too deeply"),
        ("- {op: Abs, opsets: [9, 6]}\n", "a.yaml:1: 'opsets' must look like"),
    ],
)
def test_bad_manifests(merge, tmp_path, text, message):
    assert merge(text, "", status=1).startswith(message)
    assert not (tmp_path / "o").exists()


def test_a_syntax_error_names_its_likely_cause(merge):
    assert "tabs" in merge("- op: Abs\n\tkernels:\n\t\t- kernel_name: abs\n", "", status=1)
    assert "Markdown" in merge("```yaml\n- op: Abs\n```\n", "", status=1)


def docs(*options):
    return command("kernels", "docs", "--output_path", "-", *options).stdout


def test_docs_list_forms_and_ranges_newest_first():
    lines = docs("--providers", "portable").splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("|Clip|"))
    rows = [line.split("|") for line in lines[start : start + 5]]
    assert [row[3] for row in rows] == ["13+", "12", "11", "[6, 10]", "[1, 5]"]
    assert rows[0][2].split("<br><br>or<br><br>") == [
        "*in* input:**T**<br>*in* min:**T**<br>*in* max:**T**<br>*out* output:**T**",
        "*in* input:**T**<br>*out* output:**T**",
    ]
    assert rows[2][4] == "**T** = tensor(double), tensor(float), tensor(float16)"


def test_provider_names():
    assert docs("--providers", "CPUExecutionProvider") == docs("--providers", "Tuned", "PORTABLE")
    assert "## portable" not in docs("--providers", "tunedexecutionprovider")
    options = "--output-path", "-", "--providers", "cuda"
    assert "unknown provider 'cuda'" in command("kernels", "docs", *options, status=1).stderr


def test_docs_and_list_include_manifests(tmp_path):
    functions = ROOT / "examples/custom_kernels/functions.onnxtxt"
    (manifest := tmp_path / "my.yaml").write_text(f"""
- func: my::A|B(Tensor x, Tensor<int64> i) -> Tensor y
  opsets: [2, 3]
  types: [float]
  kernels: [{{kernel_name: ScaledSquare, onnx: '{functions}'}}]
- {{op: Relu, kernels: [{{kernel_name: function_body}}]}}""")
    form = "*in* x:**T**<br>*in* i:**tensor(int64)**<br>*out* y:**T**"
    assert f"|A&#124;B|{form}|[2, 3]|**T** = tensor(float)|" in docs("--kernels", manifest)

    listing = json.loads(command("kernels", "list", "--json", "--kernels", manifest).stdout)
    assert listing["files"] == [str(manifest), str(functions)]
    providers = [(row["op"], row["provider"]) for row in listing["kernels"]]
    assert [name for op, name in providers if op == "Relu"] == ["custom"]
    assert [name for op, name in providers if op == "MatMul"] == ["tuned", "portable"]


def test_the_generated_pages_are_current():
    reference = execute(GENERATOR, "--emit", "reference", cwd=ROOT).stdout
    pages = {"operators.md": docs(), "onnx-dialect.md": reference}
    stale = [name for name, text in pages.items() if (ROOT / "docs" / name).read_text() != text]
    assert not stale, "run ./dev docs"


def test_the_ledger_matches_the_linked_onnx():
    updated = execute(GENERATOR, "--check-operation-version", cwd=ROOT).stdout
    assert updated == (ROOT / "ops/versions.yaml").read_text()
