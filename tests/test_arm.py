"""ONNX's backend suite and real models, compiled for AArch64 and run under qemu-user."""

import contextlib
import zlib

import pytest

import nicolo.backend
from backend_suite import cpu_tests
from driver import Driver, build_driver
from engines import load_onnxruntime
from machines import ARM, ARM_COMPILER, ARM_EMULATOR
from models import SUITE

SAMPLED = 24  # one test in this many runs without --full


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    program = build_driver(tmp_path_factory.mktemp("arm"), ARM_COMPILER)
    with contextlib.closing(Driver(*ARM_EMULATOR, program)) as started:
        yield started


@pytest.fixture
def emulated_sessions(driver, monkeypatch):
    """Sessions load their libraries into the driver."""

    def run(session, names, feed):
        return session._library_for(feed).run(feed)

    monkeypatch.setattr(nicolo.library, "load", lambda path, *_: driver.load(path, 2) and driver)
    monkeypatch.setattr(nicolo.InferenceSession, "run", run)


class ArmBackend(nicolo.backend.Backend):
    @classmethod
    def prepare(cls, model, device="CPU", **_):
        options = nicolo.SessionOptions(compile_options=nicolo.CompileOptions(target=ARM))
        return super().prepare(model, device, options)


def suite():
    categories = cpu_tests(ArmBackend)
    del categories["OnnxBackendRealModelTest"]  # Classifiers that take minutes each to emulate.
    for test in (test for tests in categories.values() for test in tests):
        extra = [pytest.mark.full] if zlib.crc32(test.id.encode()) % SAMPLED else []
        yield pytest.param(*test.values, id=test.id, marks=[*test.marks, *extra])


@pytest.mark.usefixtures("emulated_sessions")
@pytest.mark.parametrize("test", list(suite()))
def test_backend(test):
    test(None)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "cpu"),
    [
        ("mobilenetv3", "generic"),
        ("minilm", "neoverse-v1"),
        ("minilm-int8", "neoverse-n1"),
        ("silero-vad", "generic"),
        ("xgboost", "generic"),
    ],
)
def test_real_model(name, cpu, driver, tmp_path):
    model = SUITE[name]
    path, feed = model.fetch(), next(iter(model.timed.values()))()
    driver.load(nicolo.compile(path, tmp_path / "libmodel.so", target=ARM, cpu=cpu), threads=2)
    expected = load_onnxruntime(path, threads=1, exact=True)(feed)
    assert model.error(driver.run(feed), expected) <= model.tolerance
