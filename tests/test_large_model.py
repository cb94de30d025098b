"""A model of more than 2 GiB, with its external data stored as Hugging Face's cache stores it."""

import numpy as np
import onnx
import pytest

from harness import assert_same, model, ort, random, save, session

pytestmark = pytest.mark.full

WORDS, WIDTH = 550_000, 1024


def store(proto, file, name, array):
    tensor = proto.graph.initializer.add(name=name, dims=array.shape)
    tensor.data_type, tensor.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
    entries = {"location": "model.onnx_data", "offset": file.tell(), "length": array.nbytes}
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    array.tofile(file)


def test_weights_beyond_2_gib_behind_symbolic_links(tmp_path):
    proto = model(f"""g (int64[batch, length] ids) => (float[batch, length, {WIDTH}] y) {{
        embedded = Gather(table, ids)
        product = MatMul(embedded, w)
        y = Add(product, b)
    }}""")
    table = np.sin(np.arange(WORDS, dtype=np.float32))[:, None] + random(WIDTH)
    assert table.nbytes > 2**31
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "0123abcd" / "onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    with open(blobs / "model.onnx_data", "wb") as file:
        store(proto, file, "table", table)
        store(proto, file, "w", random(WIDTH, WIDTH) / 32)
        store(proto, file, "b", random(WIDTH))
    del table
    oracle = ort(save(proto, blobs / "model.onnx"))
    feeds = [{"ids": np.array(ids)} for ids in ([[WORDS - 1]], [[0, 2**19, 7], [-1, 2**19 + 1, 5]])]
    expected = list(map(oracle, feeds))
    del oracle

    for name, digest in ("model.onnx", "5f1e"), ("model.onnx_data", "a07c"):
        (blobs / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
    engine = session(snapshot / "model.onnx")
    assert_same([engine.run(None, feed) for feed in feeds], expected)
