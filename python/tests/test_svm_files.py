"""Saving and pickling a `StructuredSVM`."""

import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from structmin import StructuredSVM, _native, load, oracles
from test_pickles import Threshold, plain

X = np.random.default_rng(0).normal(size=(12, 3, 4))
Y = X[..., :3].argmax(axis=2)
COSTS = np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0.0]])


@pytest.mark.parametrize(
    "model",
    [
        "chain",
        oracles.Chain(3, 3, COSTS),
        oracles.Graph(3, 3, [(0, 1), (1, 2), (0, 2)]),
        oracles.ScaledLoss(oracles.Constrained(oracles.Chain(3, 3), np.zeros((3, 3), bool)), 2),
    ],
)
def test_a_built_in_model_is_saved_whole(model, tmp_path):
    svm = StructuredSVM(model, C=np.float32(2), loss="log", decode="risk").fit(X, Y)
    svm.save(tmp_path / "svm")
    opened = load(tmp_path / "svm")
    assert plain(opened.predict(X)) == plain(svm.predict(X))
    assert opened.score(X, Y[::-1]) == svm.score(X, Y[::-1])
    assert (opened.weights_ == svm.weights_).all()
    assert opened.training_ == svm.training_ == opened.fit(X, Y).training_


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [(lambda x: oracles.Chain(len(x), 3), X, Y), (Threshold(), X[:, 0], Y[:, 0])],
)
def test_code_is_left_out_and_given_again(model, rows, y, tmp_path):
    svm = StructuredSVM(model).fit(rows, y)
    with pytest.warns(UserWarning, match="without the model"):
        svm.save(tmp_path / "svm")
    assert plain(load(tmp_path / "svm", model=model).predict(rows)) == plain(svm.predict(rows))
    with pytest.raises(ValueError, match="svm: its model was code"):
        load(tmp_path / "svm")
    with pytest.raises(ValueError, match="not those of this kind of model"):
        load(tmp_path / "svm", model=Threshold() if callable(model) else "chain")


def test_a_lambda_is_pickled_for_another_process():
    labels = 3
    svm = StructuredSVM(lambda x: oracles.Chain(len(x), labels)).fit(X, Y)
    program = (
        "import pickle, sys; svm, X = pickle.load(sys.stdin.buffer); "
        "print([own.tolist() for own in svm.predict(X)])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps((svm, X)),
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout) == plain(svm.predict(X))
    assert copy.copy(svm).model is copy.deepcopy(svm).model is svm.model


def test_bad_files_are_refused(tmp_path):
    path = tmp_path / "svm"
    with pytest.raises(NotFittedError):
        StructuredSVM().save(path)
    StructuredSVM().fit(X, Y).save(path)
    whole, (weights, text) = path.read_bytes(), _native.load_weights(path)
    for damaged in [whole[:-9], whole[:40] + b"?" + whole[41:]]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="svm: .*damaged"):
            load(path)
    for change in [
        {"model": {"oracle": "Recurrence", "arguments": {}}},
        {"arguments": {"other": 1}},
        {"structure": {"labels": 3, "shape": [4, 3, 8]}},
        {"structure": None},
    ]:
        note = json.loads(text) | change
        _native.save_weights(
            path, weights, (4, 3, 9), json.dumps(note["training"]), json.dumps(note)
        )
        with pytest.raises(ValueError, match="svm: it"):
            load(path)
