"""The best output, and the one with the least risk."""

import pickle
from itertools import product

import numpy as np
import pytest
import structmin
from structmin import CRF, Classifier, Tagger


def test_a_tagger_keeps_the_least_risk_and_the_crf_keeps_viterbi(tmp_path):
    generator = np.random.default_rng(0)
    X = [[{"word": f"w{own}"}, {"word": "Jordan"}] for own in generator.integers(600, size=600)]
    y = [["O", "B-LOC" if own < 0.4 else "O"] for own in generator.random(600)]
    tagger = Tagger(loss="log", alpha=0.05).fit(X, y)
    tagger.save(tmp_path / "model")
    for own in [tagger, pickle.loads(pickle.dumps(tagger)), structmin.load(tmp_path / "model")]:
        assert own.decoder_ == "risk"
        assert own.predict(X[:1]) == [own.decode(X[:1])[0]["labels"]] == [["O", "B-LOC"]]
        assert own.predict(X[:1], decode="best") == [["O", "O"]]
    assert tagger.predict(X[:1], pins=[[None, "O"]]) == [["O", "O"]]
    assert tagger.evaluate(X, y)["f1"] > 0.5 > tagger.evaluate(X, y, decode="best")["f1"]
    assert CRF(model_filename=tmp_path / "model").predict_single(X[0]) == ["O", "O"]
    with pytest.raises(ValueError, match="best, risk"):
        tagger.predict(X, decode="mean")


def test_a_class_has_the_least_expected_cost():
    generator = np.random.default_rng(1)
    X, y = generator.normal(size=(60, 3)), generator.integers(3, size=60)
    costs = np.array([[0, 3, 0.5], [1, 0, 2], [0.2, 4, 0]])
    classifier = Classifier(costs=costs, loss="entropy").fit(X, y)
    expected = (classifier.predict_proba(X) @ costs.T).argmin(axis=1)
    assert classifier.predict(X, decode="risk").tolist() == expected.tolist()


def test_a_set_has_the_highest_expected_f1():
    generator = np.random.default_rng(2)
    X, y = generator.normal(size=(60, 3)), (generator.random((60, 4)) < 0.3).astype(int)
    classifier = Classifier(loss="log").fit(X, y)
    sets = np.array(list(product([0, 1], repeat=4)))
    sizes = sets.sum(axis=1)[:, None] + sets.sum(axis=1)
    f1 = np.where(sizes == 0, 1, 2 * sets @ sets.T / np.maximum(sizes, 1))
    members = classifier.predict_proba(X)[:, None]
    chances = np.where(sets, members, 1 - members).prod(axis=2)
    assert (classifier.predict(X, decode="risk") == sets[(chances @ f1).argmax(axis=1)]).all()


def test_the_projection_loss_of_two_classes_has_its_closed_form():
    torch = pytest.importorskip("torch")
    from structmin.torch import structured_loss

    # The projection of these scores on the simplex is (0.6, 0.4).
    scores = torch.tensor([[0.3, 0.1]], dtype=torch.float64, requires_grad=True)
    loss = structured_loss(structmin.oracles.Candidates(2), scores, [1], loss="projection")
    loss.backward()
    assert loss.item() == pytest.approx((0.3**2 + 0.9**2) / 2 - 0.3**2)
    assert scores.grad.tolist() == [pytest.approx([0.6, -0.6])]
