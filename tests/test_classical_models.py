"""Converted models of scikit-learn, LightGBM and XGBoost match the library that trained them."""

from importlib import import_module

import numpy as np
import pytest

from families.classical import records, table
from harness import PROVIDERS, session

pytestmark = pytest.mark.full


def check_predictions(estimator, proto, data, feed):
    for provider in PROVIDERS:
        outputs = session(proto, provider=provider).run(None, feed)
        if len(outputs) == 1:
            np.testing.assert_allclose(outputs[0].ravel(), estimator.predict(data), 1e-4, 1e-5)
            continue
        labels, scores = outputs
        assert labels.tolist() == estimator.predict(data).tolist()
        if isinstance(scores, list):
            assert list(scores[0]) == estimator.classes_.tolist()
            scores = [list(row.values()) for row in scores]
        if hasattr(estimator, "predict_proba"):
            np.testing.assert_allclose(scores, estimator.predict_proba(data), 1e-4, 1e-5)


def scikit_learn(name, **options):
    """Imports late, so that only the full tests pay for it."""
    module, _, maker = name.rpartition(".")
    return getattr(import_module(f"sklearn.{module}"), maker)(**options)


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("lightgbm_regressor", {"missing": True}),
        ("lightgbm_categories", {"missing": True, "categories": True}),
        ("xgboost_classifier", {"missing": True}),
        ("random_forest", {}),
        ("extra_trees", {}),
        ("perceptron", {"features": 48}),
        ("scaled_logistic_regression", {}),
    ],
)
def test_models_of_the_benchmark(recipe, options):
    estimator, proto = getattr(import_module("training"), recipe)()
    for feed in table(1, **options), table(300, **options):
        check_predictions(estimator, proto, feed["X"], feed)


@pytest.mark.parametrize(
    ("name", "classes", "options"),
    [
        ("svm.SVC", 2, {}),
        ("svm.SVC", 2, {"probability": True}),
        ("svm.SVC", 4, {"probability": True, "kernel": "poly"}),
        ("svm.SVR", None, {}),
        ("svm.LinearSVC", 3, {}),
        ("linear_model.LogisticRegression", 2, {}),
        ("linear_model.Ridge", None, {}),
        ("ensemble.GradientBoostingClassifier", 2, {"n_estimators": 20}),
        ("ensemble.GradientBoostingClassifier", 3, {"n_estimators": 20}),
        ("ensemble.RandomForestClassifier", 2, {"n_estimators": 21}),
        ("ensemble.RandomForestClassifier", 6, {"n_estimators": 21, "max_depth": 7}),
    ],
)
def test_estimators(name, classes, options):
    x, y = import_module("training").labelled(400, classes, features=6)
    np.random.seed(0)
    estimator = scikit_learn(name, **options).fit(x, y)
    feed = table(100, 6)
    check_predictions(estimator, import_module("skl2onnx").to_onnx(estimator, x), feed["X"], feed)


def test_pipeline_with_text_and_categories():
    training, feed = import_module("training"), records(300)
    feed["city"][-1] = "unseen"
    check_predictions(*training.text_pipeline(), training.as_frame(feed), feed)
