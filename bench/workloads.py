"""What an engine is asked to do with a model: one run, or a whole generation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

Feed = dict[str, npt.NDArray[Any]]
Run = Callable[[Feed], Sequence[Any]]


@dataclass(frozen=True)
class Generation:
    """A prompt, and then one token at a time on the growing cache.

    The tokens are fixed beforehand, so that rounding cannot send engines down different paths.
    """

    prompt: Feed
    tokens: npt.NDArray[np.int64]


Workload = Feed | Generation


def perform(run: Run, workload: Workload) -> Sequence[Any]:
    """The outputs of the last run."""
    if not isinstance(workload, Generation):
        return run(workload)
    outputs = run(workload.prompt)
    cache_names = [name for name in workload.prompt if name.startswith("past_key_values")]
    for position, token in enumerate(workload.tokens, workload.prompt["input_ids"].shape[1]):
        step = {
            "input_ids": np.array([[token]]),
            "attention_mask": np.ones((1, position + 1), np.int64),
            "position_ids": np.array([[position]]),
        }
        outputs = run(step | dict(zip(cache_names, outputs[1:], strict=True)))
    return outputs


def noise(*shape: int) -> npt.NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def noise_feed(name: str, *shape: int) -> Callable[[], Feed]:
    return lambda: {name: noise(*shape)}


def images(batch: int, height: int, width: int) -> Feed:
    return {"image": noise(batch, 3, height, width)}


def lengths(
    make: Callable[[int, int], Feed], usual: int, unit: str
) -> dict[str, Callable[[], Feed]]:
    """`make(batch, length)` at the usual length, at ten times that, and at batch 32."""
    sizes = (1, usual), (1, 10 * usual), (32, usual)
    return {f"{batch}x{length} {unit}": partial(make, batch, length) for batch, length in sizes}


def areas(make: Callable[[int, int, int], Feed], *sides: int) -> dict[str, Callable[[], Feed]]:
    """`make(batch, height, width)` on a square of each side, and on 32 of the first."""
    sizes = [*((1, side) for side in sides), (32, sides[0])]
    return {f"{batch}x{side}x{side}": partial(make, batch, side, side) for batch, side in sizes}


def token_ids(*shape: int) -> npt.NDArray[np.int64]:
    return np.random.default_rng(0).integers(1000, 30000, shape)


def padding_mask(batch: int, length: int) -> npt.NDArray[np.int64]:
    """Each row is padded by one token more than the row before."""
    return (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
