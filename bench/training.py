"""Trains classical models on a synthetic table, and converts them as their users do.

Each recipe returns the trained estimator and its ONNX form.
"""

from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    compose,
    ensemble,
    impute,
    linear_model,
    neural_network,
    pipeline,
    preprocessing,
    svm,
)
from sklearn.feature_extraction.text import TfidfVectorizer

from families.classical import CATEGORIES, FEATURES, records, table
from workloads import Feed

Trained = tuple[Any, onnx.ModelProto]

INPUT = [("X", FloatTensorType([None, FEATURES]))]


def labelled(rows: int, classes: int | None, features: int = FEATURES, **options: bool) -> Any:
    """Rows, and a noisy function of all their features: as it is, or cut into equal classes."""
    x = table(rows, features, seed=1, **options)["X"]
    generator, filled = np.random.default_rng(2), np.nan_to_num(x, nan=1.5)
    y = np.sin(filled * generator.uniform(0.5, 2, features)) @ generator.normal(size=features)
    y += filled[:, 0] * filled[:, 1] + generator.normal(size=rows) / 2
    return x, y.argsort().argsort() * classes // rows if classes else y


def from_scikit_learn(estimator: Any, x: Any, y: Any) -> Trained:
    options = {"zipmap": False} if y.dtype.kind == "i" else None
    return estimator, skl2onnx.to_onnx(estimator.fit(x, y), x[:1], options=options)


def lightgbm_regressor() -> Trained:
    trained = lightgbm.LGBMRegressor(n_estimators=500, n_jobs=1, verbose=-1)
    trained.fit(*labelled(10000, None, missing=True))
    return trained, onnxmltools.convert_lightgbm(trained, initial_types=INPUT)


def lightgbm_categories() -> Trained:
    trained = lightgbm.LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1)
    rows = labelled(10000, 10, missing=True, categories=True)
    trained.fit(*rows, categorical_feature=list(range(-len(CATEGORIES) + FEATURES, FEATURES)))
    return trained, onnxmltools.convert_lightgbm(trained, initial_types=INPUT, zipmap=False)


def xgboost_classifier() -> Trained:
    trained = xgboost.XGBClassifier(n_estimators=300, max_depth=6, n_jobs=1)
    trained.fit(*labelled(10000, 2, missing=True))
    return trained, onnxmltools.convert_xgboost(trained, initial_types=INPUT)


def random_forest() -> Trained:
    forest = ensemble.RandomForestClassifier(100, random_state=0)
    return from_scikit_learn(forest, *labelled(5000, 5))


def extra_trees() -> Trained:
    forest = ensemble.ExtraTreesRegressor(60, min_samples_leaf=2, random_state=0)
    return from_scikit_learn(forest, *labelled(8000, None))


def perceptron() -> Trained:
    network = neural_network.MLPClassifier((64, 64), early_stopping=True, random_state=0)
    return from_scikit_learn(network, *labelled(2000, 12, features=48))


def scaled_logistic_regression() -> Trained:
    steps = preprocessing.StandardScaler(), linear_model.LogisticRegression()
    return from_scikit_learn(pipeline.make_pipeline(*steps), *labelled(2000, 5))


def support_vector_classifier() -> Trained:
    return from_scikit_learn(svm.SVC(), *labelled(1000, 3))


def gradient_boosting() -> Trained:
    trees = ensemble.GradientBoostingClassifier(n_estimators=50, random_state=0)
    return from_scikit_learn(trees, *labelled(500, 3))


def as_frame(feed: Feed) -> Any:
    return pandas.DataFrame({name: column[:, 0] for name, column in feed.items()})


def text_pipeline() -> Trained:
    columns = compose.make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\b\w\w+\b"), "text"),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["city"]),
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), ["size"]),
    )
    steps = pipeline.make_pipeline(columns, linear_model.LogisticRegression())
    labels = np.random.default_rng(2).choice(["no", "maybe", "yes"], 200)
    steps.fit(as_frame(records(200, seed=1)), labels)
    types = skl2onnx.common.data_types
    inputs = [(name, types.StringTensorType([None, 1])) for name in ("text", "city")]
    inputs.append(("size", types.FloatTensorType([None, 1])))
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}}  # ONNX Runtime needs one that is installed.
    return steps, skl2onnx.convert_sklearn(steps, initial_types=inputs, options=options)
