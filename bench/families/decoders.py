"""Language models with a cache of keys and values."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt

from engines import load_onnxruntime
from model import Model
from sources import Exported, cached
from workloads import Feed, Generation, padding_mask, token_ids

FAMILY = "Decoders"
LONGEST_PAST = 1023


@dataclass(frozen=True)
class Decoder:
    source: Exported
    layers: int
    heads: int
    """Of keys and values."""
    head_size: int = 64

    def cache(self, past: int) -> npt.NDArray[np.float32]:
        """What the model makes of a prompt. On random keys, attention magnifies rounding errors."""
        if past == 0:
            return np.zeros((2 * self.layers, 1, self.heads, 0, self.head_size), np.float32)

        def write(path: Path) -> None:
            np.save(path, load_onnxruntime(self.source(), 1)(self.step(LONGEST_PAST, 0))[1:])

        whole: npt.NDArray[np.float32] = np.load(cached(f"{self.source.recipe}-cache.npy", write))
        return whole[:, :, :, :past]

    def step(self, length: int, past: int, batch: int = 1) -> Feed:
        parts = [f"{layer}.{part}" for layer in range(self.layers) for part in ("key", "value")]
        return {
            "input_ids": token_ids(batch, length),
            "attention_mask": padding_mask(batch, past + length),
            "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
        } | {
            f"past_key_values.{part}": values.repeat(batch, 0)
            for part, values in zip(parts, self.cache(past), strict=True)
        }

    def generation(self, prompt: int, tokens: int) -> Generation:
        return Generation(self.step(prompt, 0), token_ids(tokens)[::-1])

    def model(self) -> Model:
        return Model(
            FAMILY,
            self.source,
            {
                "token on 128": partial(self.step, 1, 128),
                "token on 1024": partial(self.step, 1, LONGEST_PAST),
                "prompt of 64": partial(self.step, 64, 0),
                "generation 8+32": partial(self.generation, 8, 32),
            },
            [partial(self.step, 1, 0), partial(self.step, 3, 7, batch=2)],
        )


SUITE = {
    "smollm2": Decoder(Exported("smollm2"), 30, 3).model(),
    "distilgpt2": Decoder(Exported("distilgpt2"), 6, 12).model(),
}

HELD_OUT = {"gpt2": Decoder(Exported("gpt2"), 12, 12).model()}
