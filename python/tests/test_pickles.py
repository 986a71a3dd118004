"""Pickles of release 0.1.0, each beside the answers that it gave then. Never save them again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone

FIXTURES = Path(__file__).parent / "fixtures"
ESTIMATORS = sorted(
    path.stem
    for kind in ["classifier", "tagger", "crf", "svm"]
    for path in FIXTURES.glob(f"{kind}*.pickle")
)
FORMS = {
    "lists": list,
    "dense": np.array,
    "sparse": lambda rows: sparse.csr_array(np.array(rows)),
    "frame": pd.DataFrame,
    "each dense": lambda X: [np.array(own) for own in X],
    "each sparse": lambda X: [sparse.csr_array(np.array(own)) for own in X],
    "each frame": lambda X: [pd.DataFrame(own) for own in X],
}


class Threshold:
    """One of the pickles holds this model."""

    def joint_feature(self, x, y):
        return np.array([x[y:].sum(), len(x) - y])

    def loss(self, y, y_hat):
        return abs(y - y_hat)

    def inference(self, x, w):
        return max(range(len(x)), key=lambda y: w @ self.joint_feature(x, y))

    def loss_augmented_inference(self, x, y, w):
        return max(range(len(x)), key=lambda z: w @ self.joint_feature(x, z) + self.loss(y, z))


def opened(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def plain(value):
    """As JSON holds it."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, dict):
        return {str(key): plain(own) for key, own in value.items()}
    return [plain(own) for own in value] if isinstance(value, list | tuple) else value


def answers(model, X):
    calls = ["predict", "predict_proba", "predict_marginals"]
    fields = ["classes_", "state_features_", "transition_features_", "weights_", "training_"]
    fields += ["n_features_in_", "feature_names_in_"]
    found = {name: getattr(model, name)(X) for name in calls if hasattr(model, name)}
    return plain(found | {name: getattr(model, name) for name in fields if hasattr(model, name)})


def assert_holds(found, expected):
    """A dict may have gained keys."""
    if isinstance(expected, dict):
        for key, own in expected.items():
            assert_holds(found[key], own)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert type(found) is type(expected)
        assert found == (pytest.approx(expected, rel=1e-9) if type(found) is float else expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_answers_as_it_did(name):
    model, record = opened(name), recorded(name)
    for own in [model, pickle.loads(pickle.dumps(model))]:
        assert_holds(answers(own, FORMS[record["form"]](record["X"])), record["answers"])
    assert repr(clone(model)).startswith(type(model).__name__)


def test_unfitted_estimators_have_every_argument_and_train():
    rows, words, y = np.eye(2)[[0, 1] * 5], [[{"w": "a"}, {"w": "b"}]] * 5, [["x", "y"]] * 5
    data = [(rows, [0, 1] * 5), (words, y), (words, y), ([rows], [[0, 1] * 5])]
    given = [{"loss": "log"}, {"loss": "log"}, {"c2": 0.5}, {"C": 2.0}]
    for model, arguments, (X, y) in zip(opened("unfitted"), given, data, strict=True):
        assert model.get_params() == type(model)(**arguments).get_params()
        assert plain(model.fit(X, y).predict(X)) == y


def test_oracles_search_as_they_did():
    for oracle, record in zip(opened("oracles"), recorded("oracles"), strict=True):
        assert_holds(plain(oracle.max(record["scores"])), [record["output"], record["score"]])


def test_a_calibration_keeps_its_arrays():
    assert_holds(plain(vars(opened("calibration"))), recorded("calibration"))


def test_a_layer_scores_as_it_did():
    layer, record = opened("layer"), recorded("layer")
    emissions = torch.tensor(record["emissions"])
    assert layer(emissions, torch.tensor(record["tags"])).item() == pytest.approx(record["value"])
    assert layer.decode(emissions) == record["best"]
