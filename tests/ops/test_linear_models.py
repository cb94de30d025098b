"""Binary LinearClassifier and SVMClassifier with one row of coefficients."""

import statistics

import numpy as np
import pytest

from harness import PROVIDERS, assert_same, check, model, ort, random, session

LABELS = {"int64": "classlabels_ints=[7, 3]", "string": 'classlabels_strings=["no", "yes"]'}
SUPPORT = "vectors_per_class=[1, 1], support_vectors=[0., 1., 1., 0.], rho=[0.5]"
SUPPORT += ", kernel_params=[0., 0., 0.]"
CLASSIFIERS = {
    "linear": "LinearClassifier<coefficients=[0.25, -0.125], intercepts=[0.5]",
    "svm": f"SVMClassifier<{SUPPORT}, coefficients=[0.25, -0.125]",
    "svm_with_positive_weights": f"SVMClassifier<{SUPPORT}, coefficients=[0.25, 0.125]",
}
# The last two rows score exactly 0 in one of the classifiers each.
FEED = {"x": np.concatenate([random(30, 2) * 3, np.float32([[-2, 0], [0, -2]])])}


def make_classifier(name, transform, label_type="int64", labels=None):
    labels = f", {LABELS[label_type]}" if labels is None else labels
    return model(f"""g (float[n, 2] x) => ({label_type}[n] label, float[n, ?] scores) {{
        label, scores = ai.onnx.ml.{CLASSIFIERS[name]}, post_transform="{transform}"{labels}>(x)
    }}""")


@pytest.mark.parametrize("label_type", LABELS)
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_and_scores_match_onnxruntime(name, transform, label_type):
    check(make_classifier(name, transform, label_type), FEED)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("name", ["linear", "svm"])
def test_probit_transforms_both_probabilities(name, provider):
    """ONNX Runtime leaves half of these scores uninitialized."""
    feed = {"x": np.tanh(random(30, 2))}
    labels, scores = ort(make_classifier(name, "NONE"))(feed)
    quantiles = np.float32([statistics.NormalDist().inv_cdf(score) for score in scores[:, 1]])
    actual = session(make_classifier(name, "PROBIT"), provider=provider).run(None, feed)
    assert_same(actual, [labels, np.stack([-quantiles, quantiles], 1)], atol=2e-3)


def test_a_linear_classifier_without_labels_predicts_0_or_1():
    check(make_classifier("linear", "NONE", labels=""), FEED)
