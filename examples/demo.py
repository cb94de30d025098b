"""Compiles a sentence-embedding model, shows which sentences are alike, and times it."""

import os
import statistics
import time
import zlib
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import nicolo

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A cat is sleeping on the sofa.",
    "The bank raised its interest rates again.",
    "How long should I bake the bread?",
    "The kitten takes a nap on the couch.",
    "Borrowing money has become more expensive.",
    "Leave the loaf in the oven for forty minutes.",
]
# Gives each piece of text a random vector, so it sees shared spelling and no meaning.
STAND_IN = """
<ir_version: 10, opset_import: ["": 21]>
embed (int64[batch, length] input_ids) => (float[batch, length, 384] vectors) {
    rows = Gather(table, input_ids)
    mixed = MatMul(rows, weights)
    vectors = Tanh(mixed)
}
"""

Tokens = list[list[int]]


def minilm() -> tuple[Path | bytes, Tokens]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    encodings = [tokenizer.encode(sentence) for sentence in SENTENCES]
    tokens = [list(encoding.ids[: sum(encoding.attention_mask)]) for encoding in encodings]
    return Path(hf_hub_download(REPOSITORY, "onnx/model.onnx")), tokens


def stand_in() -> tuple[Path | bytes, Tokens]:
    model = onnx.parser.parse_model(STAND_IN)
    random = np.random.default_rng(0)
    for name, rows in ("table", 4096), ("weights", 384):
        values = random.standard_normal((rows, 384), np.float32) / 20
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    texts = [sentence.lower().encode() for sentence in SENTENCES]
    tokens = [[zlib.crc32(t[i : i + 3]) % 4096 for i in range(len(t) - 2)] for t in texts]
    return model.SerializeToString(), tokens


def milliseconds(session: Any, feed: dict[str, Any]) -> float:
    times = []
    for _ in range(50):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main() -> None:
    try:
        model, tokens = minilm()
        print(f"Model: {REPOSITORY}")
    except OSError as error:
        model, tokens = stand_in()
        print(f"Cannot get {REPOSITORY} from Hugging Face ({type(error).__name__}).")
        print("Model: a small one made here, which compares spelling and not meaning")

    start = time.perf_counter()
    session = nicolo.InferenceSession(model)
    print(f"Compiled, or found in the cache, in {time.perf_counter() - start:.2f} s\n")

    width = max(map(len, tokens))
    ids = np.array([row + [0] * (width - len(row)) for row in tokens])
    mask = np.array([np.arange(width) < len(row) for row in tokens], np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    feed = {argument.name: inputs[argument.name] for argument in session.get_inputs()}
    (vectors,) = session.run(None, feed)

    embeddings = (vectors * mask[..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    likeness = embeddings @ embeddings.T
    np.fill_diagonal(likeness, -1)
    print(f"{'Sentence':47}{'Most alike':47}Cosine")
    for sentence, row in zip(SENTENCES, likeness, strict=True):
        print(f"{sentence:47}{SENTENCES[row.argmax()]:47}{row.max():.2f}")

    ours = milliseconds(session, feed)
    peer = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    difference = np.abs(vectors - peer.run(None, feed)[0]).max()
    print(f"\nNicolo        {ours:6.2f} ms for the {len(SENTENCES)} sentences")
    print(f"ONNX Runtime  {milliseconds(peer, feed):6.2f} ms; outputs differ by {difference:.1e}")


if __name__ == "__main__":
    main()
