"""Transformers that read their whole input at once."""

from collections.abc import Callable

import numpy as np

from families.vision import classifier
from model import Model
from sources import Exported, Published
from workloads import Feed, noise_feed, padding_mask, token_ids

FAMILY = "Transformers"
MINILM = "Xenova/all-MiniLM-L6-v2"


def text(batch: int, length: int, token_types: bool = True) -> Callable[[], Feed]:
    def make() -> Feed:
        mask = padding_mask(batch, length)
        feed: Feed = {"input_ids": token_ids(batch, length) * mask, "attention_mask": mask}
        return feed | ({"token_type_ids": np.zeros_like(mask)} if token_types else {})

    return make


SUITE = {
    "minilm": Model(
        FAMILY,
        Published(MINILM, "onnx/model.onnx"),
        {f"{b}x{n} tokens": text(b, n) for b in (1, 8) for n in (16, 128, 512)},
        [text(1, 1), text(3, 37)],
    ),
    "vit": classifier(FAMILY, Exported("vit")),
    "whisper-encoder": Model(
        FAMILY,
        Exported("whisper-encoder"),
        {"30 s": noise_feed("input_features", 1, 80, 3000)},
        [noise_feed("input_features", 2, 80, 3000)],
    ),
}

HELD_OUT = {
    "distilbert": Model(
        FAMILY,
        Exported("distilbert"),
        {f"{b}x{n} tokens": text(b, n, False) for b, n in ((1, 24), (1, 200), (4, 50))},
    ),
    "dinov2": classifier(FAMILY, Exported("dinov2")),
}
