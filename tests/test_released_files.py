"""Libraries, weight files and pickles that released versions wrote still open."""

import pickle
import platform
import shutil

import numpy as np
import pytest

from harness import ROOT, assert_same, command, execute, session

RELEASE = ROOT / "tests/released/c9073ba"
X, Y = (np.load(RELEASE / "data.npz")[name] for name in "xy")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")


@pytest.mark.parametrize("name", ["libplain.so", "libsplit.so"])
def test_library_opens_in_python(name):
    assert_same(session(RELEASE / name).run(None, {"x": X}), [Y], rtol=1e-5)


@pytest.mark.parametrize("name", ["model_session.pickle", "library_session.pickle"])
def test_pickle_opens(name):
    restored = pickle.loads((RELEASE / name).read_bytes())
    assert_same(restored.run(None, {"x": X}), [Y], rtol=1e-5)


@pytest.mark.parametrize("name", ["libplain.so", "libsplit.so"])
@pytest.mark.usefixtures("folder")
def test_library_opens_in_the_command(name):
    np.save("x.npy", X)
    np.save("expected.npy", Y)
    command("run", RELEASE / name, "x.npy", "--output-dir", ".")
    assert_same(np.load("y.npy"), Y, rtol=1e-5)
    command("verify", RELEASE / name, "x.npy", "--expect", "expected.npy")


def test_old_weight_file_is_not_reported_as_verified():
    assert "NICOLOW1" in command("verify", RELEASE / "split.weights", status=1).stderr


def test_old_header_is_replaced_by_a_compile(tmp_path):
    shutil.copy(RELEASE / "plain.h", tmp_path)
    command("compile", RELEASE / "model.onnx", "-o", tmp_path / "libplain.so")
    assert "plain_verify_weights" in (tmp_path / "plain.h").read_text()


@pytest.mark.parametrize("old_file", ["plain.h", "libplain.so"])
def test_header_and_library_of_different_versions_work_together(old_file, folder):
    command("compile", RELEASE / "model.onnx", "-o", "libplain.so")
    shutil.copy(RELEASE / old_file, folder)
    (folder / "main.c").write_text(f"""#include "plain.h"
        #include <stdio.h>
        int main(void) {{
          static float x[{X.size}];
          int64_t shape[] = {{{X.shape[0]}, {X.shape[1]}}};
          nicolo_value input = {{NICOLO_TENSOR, NICOLO_FLOAT32, 2, shape, x}}, *output;
          nicolo_context_options options = {{.size = sizeof options}};
          nicolo_context *context;
          return !fread(x, sizeof x, 1, fopen("x.bin", "rb")) ||
                 plain_create_context(&options, &context, NULL) ||
                 plain_run(context, &input, 1, &output, 1, NULL, NULL) ||
                 !fwrite(output->data, {Y.nbytes}, 1, fopen("y.bin", "wb"));
        }}""")
    X.tofile("x.bin")
    execute("gcc", "main.c", "libplain.so", f"-Wl,-rpath,{folder}", "-o", "main")
    execute("./main")
    assert_same(np.fromfile("y.bin", np.float32).reshape(Y.shape), Y, rtol=1e-5)
