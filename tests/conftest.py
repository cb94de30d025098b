"""The --full switch, and a private cache for each run of the tests."""

import os

import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest.register_assert_rewrite("harness")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    os.environ["NICOLO_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ONNX_HOME"] = str(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with `dense_layer()` as dense.onnx and `random(3, 19)` as x.npy."""
    from harness import dense_layer, random, save  # once its assertions are to be rewritten

    monkeypatch.chdir(tmp_path)
    save(dense_layer()[0], "dense.onnx")
    np.save("x.npy", random(3, 19))
    return tmp_path
