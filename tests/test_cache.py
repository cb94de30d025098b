"""The cache of compiled libraries: it hits when it may, and is never stale."""

import hashlib
import os
import platform
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import nicolo
from harness import assert_same, command, execute, model, random, save, session

X, OLD, NEW = random(400), random(400, seed=1), random(400, seed=2)
LEVEL = {"x86_64": "x86-64-v2", "aarch64": "generic"}[platform.machine()]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NICOLO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "v1"


@pytest.fixture
def settled(monkeypatch):
    """Makes files count as old, so that their digests are remembered."""
    monkeypatch.setattr(nicolo.cache, "SETTLING_NS", -(10**9))


@pytest.fixture
def remembered(settled, tmp_path):
    descriptor = os.open(tmp_path, os.O_RDONLY)
    file_system = nicolo._native.get_file_system_type(descriptor)
    os.close(descriptor)
    if file_system not in nicolo.cache.TRUSTED_FILE_SYSTEMS:
        pytest.skip("digests are not remembered on the temporary directory's file system")


@pytest.fixture
def path(tmp_path):
    return save(scale(OLD), tmp_path / "m.onnx", save_as_external_data=True, location="weights")


def scale(w, inputs="float[n] x"):
    return model(f"g ({inputs}) => (float[n] y) {{ y = Mul(x, w) }}", w=w)


def assert_scales_by(w, source, **options):
    assert_same(session(source, **options).run(None, {"x": X}), [X * w])


def libraries(cache):
    return {file.name: file.stat().st_ino for file in cache.glob("*.so")}


def test_hit_is_by_content(cache, tmp_path):
    assert_scales_by(OLD, scale(OLD))
    first = libraries(cache)
    assert_scales_by(OLD, save(scale(OLD), tmp_path / "copy.onnx"), threads=1)
    assert len(first) == 1
    assert libraries(cache) == first


@pytest.mark.usefixtures("remembered")
def test_hit_neither_compiles_nor_reads_the_weights(path, monkeypatch):
    session(path)
    monkeypatch.delattr(hashlib, "file_digest")
    monkeypatch.delattr(subprocess, "Popen")
    assert_scales_by(OLD, path)


@pytest.mark.usefixtures("remembered")
def test_hit_does_not_read_a_large_library(tmp_path, monkeypatch):
    path = save(scale(w := random(400_000)), tmp_path / "m.onnx")
    session(path)
    checked, checksum = [], nicolo.store._checksum
    monkeypatch.setattr(nicolo.store, "_checksum", lambda p: checked.append(p) or checksum(p))
    monkeypatch.delattr(hashlib, "file_digest")
    assert_same(session(path).run(None, {"x": [1]}), [w])
    assert {entry.suffix for entry in checked} == {".json"}


@pytest.mark.parametrize("age", ["fresh", "settled"])
def test_changed_data_with_the_old_size_and_time_recompiles(path, age, request):
    if age == "settled":
        request.getfixturevalue("settled")
    assert_scales_by(OLD, path)
    weights = path.with_name("weights")
    before = weights.stat()
    weights.write_bytes(NEW.tobytes())
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_scales_by(NEW, path)


@pytest.mark.usefixtures("settled")
def test_changed_model_recompiles(tmp_path):
    for w in OLD, NEW, OLD:
        assert_scales_by(w, save(scale(w), tmp_path / "m.onnx"))


@pytest.mark.usefixtures("settled")
@pytest.mark.parametrize("parent", [None, "/dev/shm"], ids=["disk", "tmpfs"])
def test_data_changed_through_a_mapping_recompiles(parent):
    """A store to a page that is already dirty changes no time stamp."""
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        path = save(scale(OLD), Path(directory, "m.onnx"), save_as_external_data=True, location="w")
        mapping = np.memmap(path.with_name("w"), np.float32, "r+")
        for weights in -OLD, NEW, OLD:
            mapping[:] = weights
            assert_scales_by(weights, path)


@pytest.mark.usefixtures("settled")
def test_data_file_whose_name_is_not_utf8_is_never_stale(path):
    path.write_bytes(path.read_bytes().replace(b"weights", b"weight\xff"))
    for weights in OLD, NEW:
        path.with_name(os.fsdecode(b"weight\xff")).write_bytes(weights.tobytes())
        assert_scales_by(weights, path)


def test_same_model_beside_other_data(path, tmp_path):
    assert_scales_by(OLD, path)
    (other := tmp_path / "other").mkdir()
    shutil.copy(path, other)
    with pytest.raises(nicolo.Error, match="weights"):
        session(other / path.name)
    (other / "weights").write_bytes(NEW.tobytes())
    assert_scales_by(NEW, other / path.name)


def test_options_are_in_the_key(cache):
    changes = {"provider": "portable", "dims": {"n": 400}, "shapes": {"x": [400]}, "cpu": LEVEL}
    changes |= {"overridable": ["w"], "target": f"{platform.machine()}-linux-gnu"}
    for options in {}, *({name: value} for name, value in changes.items()):
        assert_scales_by(OLD, scale(OLD, "float[n] x, float[400] w"), **options)
    assert len(libraries(cache)) == 1 + len(changes)


def test_another_compiler_or_cpu_recompiles(path, cache, tmp_path, monkeypatch):
    """A script stands for the compiler. Another CPU takes a boot, and another build a new file."""
    real, (script, boot, edit) = nicolo.compiler.EXECUTABLE, (tmp_path / name for name in "abc")
    assert re.search(r"^build: [0-9a-f]{16,}$", execute(real, "identity").stdout, re.MULTILINE)
    monkeypatch.setattr(nicolo.compiler, "EXECUTABLE", script)
    monkeypatch.setattr(nicolo.cache, "BOOT_ID", boot)
    text = f'#!/bin/sh\n"{real}" "$@" | sed -f "{edit}"\n'
    script.write_text(text)
    script.chmod(0o700)
    for count, (change, file, content) in enumerate(
        [("", boot, "first"), ("s/^build: /&1/", script, text + "\n"), ("s/^cpu: /&1/", boot, "")],
        1,
    ):
        edit.write_text(change)
        file.write_text(content)
        assert_scales_by(OLD, path)
        assert len(libraries(cache)) == count


def test_variant_is_not_compiled_from_a_changed_file(tmp_path):
    inputs = "float[n] x, float[400] w"
    engine = session(save(scale(OLD, inputs), tmp_path / "m.onnx"))
    save(scale(NEW, inputs), tmp_path / "m.onnx")
    with pytest.raises(nicolo.Fail, match="changed"):
        engine.run(None, {"x": X, "w": X})


@pytest.mark.usefixtures("settled")
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_damaged_entries_are_replaced(path, cache, kept):
    session(path)
    for entry in list(cache.iterdir()):
        content = entry.read_bytes()
        entry.unlink()
        entry.write_bytes(content[: int(len(content) * kept)])
    assert_scales_by(OLD, path)


@pytest.mark.parametrize("size", [400, 400_000])
def test_entry_with_a_changed_weight_is_replaced(cache, size):
    w = random(size)
    session(scale(w))
    (entry,) = cache.glob("*.so")
    with entry.open("r+b") as file:
        file.seek(entry.read_bytes().rindex(w[100:104].tobytes()))
        file.write(bytes(4))
    assert_same(session(scale(w)).run(None, {"x": [1]}), [w])


def test_drops_the_entries_used_longest_ago(cache, monkeypatch):
    first, second, third = (scale(random(250_000, seed=seed)) for seed in range(3))
    monkeypatch.setenv("NICOLO_CACHE_SIZE", "2.5M")
    (cache / "scratch-of-a-killed-compile").mkdir(0o700, parents=True)
    cache.chmod(0o700)
    os.utime(cache / "scratch-of-a-killed-compile", (0, 0))
    for proto in first, second, first, third:
        session(proto)
    assert sum(entry.stat().st_size for entry in cache.iterdir()) <= 2.5 * 2**20
    assert all(entry.is_file() for entry in cache.iterdir())
    monkeypatch.setenv("NICOLO_NO_COMPILE", "1")
    session(first)
    session(third)
    with pytest.raises(nicolo.CompileError, match="NICOLO_NO_COMPILE"):
        session(second)


def test_limit_may_be_zero_but_not_nonsense(path, cache, monkeypatch):
    monkeypatch.setenv("NICOLO_CACHE_SIZE", "0")
    assert_scales_by(OLD, path)
    assert not list(cache.iterdir())
    monkeypatch.setenv("NICOLO_CACHE_SIZE", "plenty")
    with pytest.raises(nicolo.InvalidArgument, match="NICOLO_CACHE_SIZE"):
        session(path)


def test_command_shows_and_clears(path, cache):
    assert command("cache").stdout == f"{cache.parent}: 0 libraries, 0.0 MiB\n"
    engine = session(path)
    (cache.parent / "notes.txt").touch()
    assert "1 library" in command("cache", "show").stdout
    assert "removed 1 library" in command("cache", "clear").stdout
    assert sorted(cache.parent.rglob("*")) == [cache.parent / "notes.txt", cache]
    assert_same(engine.run(None, {"x": X}), [X * OLD])


@pytest.mark.parametrize("remover", ["clear", "eviction"])
def test_only_entries_are_removed(path, cache, remover, monkeypatch):
    session(path)
    public_entry = nicolo.fill_cache(scale(NEW))
    (entry,) = cache.glob("*.so")
    names = "model.onnx", "libmodel.so", f"{'0' * 64}.json", "scratch-notes/model.h", "sub/a.so"
    files = [directory / name for directory in (cache, public_entry.parent) for name in names]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.write_text("a user's file")
        os.utime(file, (0, 0))
        os.utime(file.parent, (0, 0))
    if remover == "clear":
        assert "removed 2 libraries" in command("cache", "clear").stdout
    else:
        monkeypatch.setenv("NICOLO_CACHE_SIZE", "1.01M")
        session(scale(random(250_000)))
    assert not entry.exists()
    assert all(file.read_text() == "a user's file" for file in files)


def list_world_readable_files(directory):
    if directory.stat().st_mode & stat.S_IXOTH:
        for child in directory.iterdir():
            if child.is_dir():
                yield from list_world_readable_files(child)
            elif child.stat().st_mode & stat.S_IROTH:
                yield child


@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_fill_cache_exposes_only_its_own_model(cache, mode):
    cache.mkdir(parents=True)
    for directory, directory_mode in (cache.parent, 0o755), (cache, mode):
        directory.chmod(directory_mode)
    session(scale(OLD))
    entry = nicolo.fill_cache(scale(NEW))
    session(scale(X))
    readable = list(list_world_readable_files(cache.parent))
    assert [file for file in readable if file.suffix == ".so"] == [entry]
    assert {file.parent for file in readable} == {entry.parent}


@pytest.mark.parametrize("fault", ["killed", "full disk"])
def test_broken_compile_leaves_the_cache_whole(path, cache, fault):
    assert_scales_by(OLD, path)
    before = libraries(cache)
    script = """import nicolo, os, resource, signal, sys
if sys.argv[2] == "killed":
    nicolo.store.Store.keep = lambda self, fresh, name: name.endswith(".so") and os.abort()
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
nicolo.InferenceSession(sys.argv[1])"""
    other = save(scale(NEW), path.with_name("other.onnx"))
    status = -signal.SIGABRT if fault == "killed" else 1
    process = execute(sys.executable, "-c", script, other, fault, status=status)
    assert fault == "killed" or "CompileError" in process.stderr
    assert libraries(cache) == before
    assert_scales_by(NEW, other)


@pytest.mark.full
def test_full_cache_only_costs_time(cache, tmp_path):
    path = save(scale(random(400_000)), tmp_path / "m.onnx")
    cache.parent.mkdir()
    mount = f'mount -t tmpfs -o size=200k tmpfs "{cache.parent}" && "$@" && ls -p "{cache}"'
    script = "import sys, nicolo; nicolo.InferenceSession(sys.argv[1]).run(None, {'x': [1]})"
    own_mounts = "unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-"
    entries = execute(*own_mounts, sys.executable, "-c", script, path).stdout.split()
    assert {os.path.splitext(entry)[1] for entry in entries} == {".json"}


READER = """import os, nicolo
if os.geteuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
y = nicolo.InferenceSession("m.onnx").run(None, {"x": [1]})[0]
print(y.tobytes().hex())"""


@pytest.fixture
def image(path):
    """A folder with the model and the package, which any user can read."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for file in path, path.with_name("weights"):
            os.chmod(shutil.copy(file, folder), 0o644)
        shutil.copytree(nicolo.__path__[0], f"{folder}/nicolo")
        yield folder


def test_filled_cache_serves_another_user_without_a_home(path, image, monkeypatch):
    monkeypatch.setenv("NICOLO_CACHE_DIR", f"{image}/cache")
    entry = nicolo.fill_cache(path, cpu=LEVEL)
    bare = {"NICOLO_CACHE_DIR": f"{image}/cache", "NICOLO_NO_COMPILE": "1"}
    process = execute(sys.executable, "-c", READER, cwd=image, env=bare)
    assert (process.stdout, process.stderr) == (OLD.tobytes().hex() + "\n", "")
    assert_scales_by(OLD, path)
    assert list(libraries(entry.parent)) == [entry.name]


def test_home_may_be_read_only(image):
    os.mkdir(home := f"{image}/home", 0o555)
    process = execute(sys.executable, "-c", READER, cwd=image, env={"HOME": home})
    assert process.stdout == OLD.tobytes().hex() + "\n"
    assert "set NICOLO_CACHE_DIR" in process.stderr
    assert not os.listdir(home)


def test_library_for_a_level_is_no_default_elsewhere(path, cache, monkeypatch):
    assert_scales_by(OLD, path, cpu=LEVEL)
    monkeypatch.setenv("NICOLO_CPU", LEVEL)
    assert_scales_by(OLD, path)
    assert len(libraries(cache)) == 1
    monkeypatch.delenv("NICOLO_CPU")
    assert_scales_by(OLD, path)
    assert len(libraries(cache)) == 2


def test_is_private(path, cache):
    session(path)
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    shutil.rmtree(cache)
    cache.mkdir()
    cache.chmod(0o777)
    with pytest.warns(UserWarning, match="other users"):
        assert_scales_by(OLD, path)
    assert not list(cache.iterdir())


def test_is_optional(path, monkeypatch):
    monkeypatch.setenv("NICOLO_CACHE_DIR", str(path / "below a file"))
    with pytest.warns(UserWarning, match="NICOLO_CACHE_DIR"):
        assert_scales_by(OLD, path)


def test_processes_race(path, cache):
    script = """import sys, nicolo
write = nicolo.compiler.write_library
nicolo.compiler.write_library = lambda *a: print(file=open(sys.argv[2], "a")) or write(*a)
y = nicolo.InferenceSession(sys.argv[1]).run(None, {"x": [1]})[0]
sys.stdout.buffer.write(y.tobytes())"""
    arguments = [sys.executable, "-c", script, path, compiles := path.with_name("compiles")]
    processes = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == [OLD.tobytes()] * 4
    assert len(libraries(cache)) == len(compiles.read_text()) == 1
    assert all(entry.is_file() for entry in cache.iterdir())
