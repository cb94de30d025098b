"""Decision forests, and small models on single rows. All are trained here, on a synthetic table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from model import Model
from sources import cached
from workloads import Feed

FEATURES = 28
CATEGORIES = 4, 12, 24, 40
"""How many values each of the last features takes, in a table with categories."""


def table(
    rows: int,
    features: int = FEATURES,
    seed: int = 0,
    missing: bool = False,
    categories: bool = False,
) -> Feed:
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((rows, features), np.float32)
    if missing:
        x[generator.random(x.shape) < 0.05] = np.nan
    if categories:
        x[:, -len(CATEGORIES) :] = generator.integers(CATEGORIES, size=(rows, len(CATEGORIES)))
    return {"X": x}


def records(rows: int, seed: int = 0) -> Feed:
    """A sentence, a category, and a number that may be missing."""
    generator = np.random.default_rng(seed)
    words = ["Red", "green", "BLUE", "the", "of", "quick,", "slow.", "fox", "dog", "x", "42"]
    sentences = [" ".join(generator.choice(words, n)) for n in generator.integers(0, 12, rows)]
    return {
        "text": np.array(sentences, object)[:, None],
        "city": generator.choice(["Oslo", "Łódź", "東京"], (rows, 1)).astype(object),
        "size": generator.choice(np.array([1, 2.5, 7, np.nan], np.float32), (rows, 1)),
    }


def train(recipe: str, path: Path) -> None:
    import training  # Slow to import, and only needed once.

    path.write_bytes(getattr(training, recipe)()[1].SerializeToString())


def trained(family: str, recipe: str, features: int = FEATURES, **options: bool) -> Model:
    rows = partial(table, features=features, seed=0, **options)
    return Model(
        family,
        partial(cached, f"{recipe}.onnx", partial(train, recipe)),
        {"1000 rows": partial(rows, 1000)} if family == "Trees" else {"1 row": partial(rows, 1)},
        [partial(rows, 3), partial(rows, 77)],
    )


SUITE = {
    "lightgbm": trained("Trees", "lightgbm_regressor", missing=True),
    "lightgbm-categories": trained("Trees", "lightgbm_categories", missing=True, categories=True),
    "xgboost": trained("Trees", "xgboost_classifier", missing=True),
    "random-forest": trained("Trees", "random_forest"),
    "mlp": trained("Small", "perceptron", features=48),
    "pipeline": trained("Small", "scaled_logistic_regression"),
    "lightgbm-row": trained("Small", "lightgbm_regressor", missing=True),
}

HELD_OUT = {"extra-trees": trained("Trees", "extra_trees")}


def by_rows(recipe: str, rows: Callable[[int], Feed] = table) -> Model:
    timed = {f"batch {count}": partial(rows, count) for count in (1, 32, 320)}
    source = partial(cached, f"{recipe}.onnx", partial(train, recipe))
    return Model("Pipelines", source, timed, [partial(rows, 3)])


FURTHER = {
    "svc": by_rows("support_vector_classifier"),
    "gradient-boosting": by_rows("gradient_boosting"),
    "text-pipeline": by_rows("text_pipeline", records),
}
