"""What the benchmark and the tests know of a real model, and how they judge its outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engines import ORACLE
from workloads import Workload

TOLERANCE = 1e-4


def relative_error(actual: Any, expected: Any) -> float:
    """The worst error as a share of the largest expected value. Labels must be equal."""
    if isinstance(expected, list):  # of scores by label
        actual, expected = (
            np.array([[r[k] for k in expected[0]] for r in rows]) for rows in (actual, expected)
        )
    if expected.dtype == object:
        return float(np.any(actual != expected))
    return float(np.abs(actual - expected).max() / (np.abs(expected).max() or 1))


def cosine_distance(actual: Any, expected: Any) -> float:
    """For quantised models, in which the last bit of a sum may move a value by a whole step."""
    x, y = actual.ravel().astype(float), expected.ravel().astype(float)
    return float(1 - x @ y / np.sqrt((x @ x) * (y @ y)))


@dataclass(frozen=True)
class Model:
    family: str
    fetch: Callable[[], Path]
    """Downloads or makes the file unless it is cached, and returns its path."""
    timed: Mapping[str, Callable[[], Workload]]
    """The inputs that the benchmark times, by label."""
    awkward: Sequence[Callable[[], Workload]] = ()
    """Further inputs that the tests check."""
    weights: str = "trained"
    """Or "random", where no trained weights can be had."""
    distance: Callable[[Any, Any], float] = relative_error
    tolerance: float = TOLERANCE
    oracle: str = ORACLE
    """The engine whose outputs are expected."""

    def error(self, actual: Sequence[Any], expected: Sequence[Any]) -> float:
        """The distance of the worst output."""
        pairs = zip(actual, expected, strict=True)
        errors = [self.distance(a, e) if np.shape(a) == np.shape(e) else np.inf for a, e in pairs]
        return float(np.max(errors))
