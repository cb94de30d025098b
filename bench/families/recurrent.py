"""Recurrent networks."""

from functools import partial

import numpy as np

from model import Model
from sources import Exported, Packaged
from workloads import Feed, noise, noise_feed

FAMILY = "Recurrent"


def stack(recipe: str, features: int, steps: int) -> Model:
    return Model(
        FAMILY,
        Exported(recipe),
        {f"{batch}x{steps} steps": noise_feed("steps", batch, steps, features) for batch in (1, 8)},
        [noise_feed("steps", 1, 1, features), noise_feed("steps", 3, 7, features)],
        weights="random",
    )


def audio_chunk(batch: int, rate: int) -> Feed:
    """32 ms of sound, after 4 ms of context."""
    sound = 0.1 * noise(batch, rate * 36 // 1000)
    return {"input": sound, "state": 0.1 * noise(2, batch, 128), "sr": np.array(rate)}


SUITE = {
    "lstm": stack("lstm", 64, 50),
    "gru": stack("gru", 128, 100),
    "silero-vad": Model(
        FAMILY,
        Packaged("silero-vad==6.3", "silero_vad/data/silero_vad.onnx"),
        {"32 ms": partial(audio_chunk, 1, 16000)},
        [partial(audio_chunk, 3, 16000), partial(audio_chunk, 2, 8000)],
    ),
}

HELD_OUT = {"bilstm": stack("bilstm", 80, 75)}
