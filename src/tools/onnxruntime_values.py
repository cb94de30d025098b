"""For `nicolo verify`: runs a model in ONNX Runtime, on the request that lies beside this file."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import numpy as np
    import onnxruntime
except ImportError as error:
    sys.exit(f"{sys.executable}: {error}; install onnxruntime, or name a Python with --python")

FOLDER = Path(__file__).parent


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = bytearray([number << 3 | 2]), len(payload)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + payload


def load(value: Any) -> Any:
    if isinstance(value, list):
        return [load(item) for item in value]
    array = np.load(FOLDER / value)
    return array.astype(object) if array.dtype.kind == "U" else array


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, dict):
        yield np.array(sorted(value))
        yield np.array([value[key] for key in sorted(value)], np.float32)
    elif value is not None:
        yield value.astype(str) if value.dtype == object else value


def main(model: Path) -> None:
    request = json.loads((FOLDER / "request.json").read_bytes())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(model.absolute().parent)
    )
    # Protobuf merges what follows a message into it, so this adds to ModelProto.graph.output.
    outputs = b"".join(field(12, field(1, name.encode())) for name in request["added"])
    session = onnxruntime.InferenceSession(
        model.read_bytes() + field(7, outputs), options, providers=["CPUExecutionProvider"]
    )
    feed = {name: load(value) for name, value in request["inputs"].items()}
    for number, value in enumerate(session.run(request["outputs"], feed)):
        for position, leaf in enumerate(leaves(value)):
            np.save(FOLDER / f"output{number}.{position}.npy", leaf)


try:
    main(Path(sys.argv[1]))
except Exception as error:  # ONNX Runtime's errors have no other base.
    sys.exit(str(error))
