"""Libraries and weight files that are overwritten in place, or damaged."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import nicolo
from harness import assert_same, command, execute, model, random, save, session

SMALL, LARGE = 100, nicolo.library.MAX_COPIED_BYTES // 4 + 1000
FEED = {"x": np.ones(1, np.float32)}

pytestmark = pytest.mark.usefixtures("folder")


def compile_into(directory, weights, *options):
    os.mkdir(directory)
    proto = model("g (float[1] x) => (float[n] y) { y = Mul(x, w) }", w=weights)
    command("compile", save(proto, "m.onnx"), "-o", "libm.so", *options)
    for name in {"libm.so", "w"} & set(os.listdir()):
        shutil.move(name, directory)


@pytest.mark.parametrize("options", [[], ["--weights", "w"]], ids=["embedded", "separate"])
@pytest.mark.parametrize("count", [SMALL, LARGE], ids=["small", "large"])
def test_overwritten_library_never_gives_other_weights(count, options):
    old, new = random(count), random(count, seed=1)
    compile_into("deployed", old, *options)
    compile_into("new", new, *options)
    engine = session("deployed/libm.so")
    assert_same(engine.run(None, FEED), [old])

    def check_old_session():
        if count == SMALL:
            assert_same(engine.run(None, FEED), [old])
        else:
            with pytest.raises(nicolo.Fail, match="modified in place"):
                engine.run(None, FEED)

    for name in os.listdir("new"):
        os.truncate(f"deployed/{name}", 0)
    check_old_session()
    for name in os.listdir("new"):
        shutil.copyfile(f"new/{name}", f"deployed/{name}")
    check_old_session()
    assert_same(session("deployed/libm.so").run(None, FEED), [new])


@pytest.mark.parametrize("options", [[], ["--weights", "w"]], ids=["embedded", "separate"])
def test_large_library_survives_replacement_by_rename(options):
    compile_into("deployed", old := random(LARGE), *options)
    compile_into("new", random(SMALL), *options)
    engine = session("deployed/libm.so")
    for name in os.listdir("new"):
        os.rename(f"new/{name}", f"deployed/{name}")
    assert_same(engine.run(None, FEED), [old])


@pytest.mark.parametrize("options", [[], ["--weights", "w"]], ids=["embedded", "separate"])
@pytest.mark.parametrize("count", [SMALL, LARGE], ids=["small", "large"])
def test_pickle_holds_the_weights(count, options):
    compile_into("deployed", weights := random(count), *options)
    engine = session("deployed/libm.so")
    shutil.rmtree("deployed")
    assert_same(pickle.loads(pickle.dumps(engine)).run(None, FEED), [weights])


def test_session_names_a_missing_or_foreign_weight_file():
    compile_into("a", random(SMALL), "--weights", "w")
    compile_into("b", random(SMALL, seed=1), "--weights", "w")
    shutil.move("b/w", "a/w")
    for directory, reason in ("a", "it belongs to another model"), ("b", "No such file"):
        with pytest.raises(nicolo.InvalidArgument, match=f"{directory}/w': {reason}"):
            session(f"{directory}/libm.so")


VERIFY_IN_C = """#include "m.h"
#include <stdio.h>
int main(void) {
  nicolo_context *context;
  nicolo_error error;
  if (m_create_context(NULL, &context, &error) || m_verify_weights(context, &error))
    return fputs(error.message, stderr), 1;
}"""


def test_damage_in_a_weight_file_is_found():
    compile_into("a", weights := random(LARGE), "--weights", "w")
    np.save("x.npy", FEED["x"])
    np.save("y.npy", weights)
    Path("main.c").write_text(VERIFY_IN_C)
    execute("gcc", "main.c", "a/libm.so", "-Wl,-rpath,$ORIGIN/a", "-o", "main")

    def run_checks(status):
        return [
            execute("./main", status=status),
            command("verify", "a/w", status=status),
            command("verify", "a/libm.so", "x.npy", "--expect", "y.npy", status=status),
            command("run", "a/libm.so", "x.npy", status=status),
        ]

    run_checks(0)
    original = Path("a/w").read_bytes()
    for offset in 100, 4096, len(original) // 2 + 3, len(original) - 1:
        damaged = bytearray(original)
        damaged[offset] ^= 0x80
        Path("a/w").write_bytes(damaged)
        assert all("is damaged" in process.stderr for process in run_checks(1))
    for size in 20, len(original) - 64:
        Path("a/w").write_bytes(original[:size])
        assert "is damaged" in command("verify", "a/w", status=1).stderr
