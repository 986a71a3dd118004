"""`Tagger`, against enumeration and the command line."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
import structmin
from scipy import sparse
from structmin import StructuredSVM, Tagger

WORDS = [["Oslo", "sleeps"], ["rain", "in", "New", "York"], ["in", "Bergen"]] * 4
TAGS = [["B-LOC", "O"], ["O", "O", "B-LOC", "I-LOC"], ["O", "B-LOC"]] * 4


@pytest.fixture(scope="module")
def arrays():
    generator = np.random.default_rng(0)
    y = generator.integers(3, size=(20, 4))
    return (np.eye(3)[y] + generator.normal(size=(20, 4, 3))).astype(np.float16), y


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.csc_array])
def test_matrices_of_any_kind_give_the_chain_of_the_svm(arrays, form):
    X, y = arrays
    given = [form(own if form is np.asarray else own.astype(float)) for own in X]
    expected = StructuredSVM(loss="log", tol=1e-9).fit(X, y)
    tagger = Tagger(loss="log", alpha=1 / 20, raw_features=True, tol=1e-9).fit(iter(given), y)
    assert tagger.training_["objective"] == pytest.approx(expected.training_["objective"])
    assert tagger.predict(given) == np.array(expected.predict(X)).tolist()
    assert sorted(tagger.classes_) == sorted(tagger.predict_marginals(given)[0][0]) == [0, 1, 2]


def test_n_best_confidences_and_pins_follow_from_the_scores(arrays):
    X, y = arrays
    # Such a run has no trial, so its temperature is 1.
    tagger = Tagger(loss="log", alpha=0.1, raw_features=True).fit(X, y)
    [found] = tagger.decode(X[:1], n_best=100, confidence=True)
    outputs = np.array([own["labels"] for own in found["n_best"]])
    assert sorted(map(tuple, outputs)) == list(product(range(3), repeat=4))
    weights = np.exp([own["score"] for own in found["n_best"]])
    assert found["confidence"] == pytest.approx(weights @ (outputs == outputs[0]) / weights.sum())
    other = (outputs[0, 1] + 1) % 3
    pinned = tagger.predict(X[:1], pins=[[None, other, None, None]])
    assert pinned == outputs[outputs[:, 1] == other][:1].tolist()


def test_columns_are_read_as_the_command_line_reads_them(shell, tmp_path):
    tuples = [[(word, word[-1]) for word in own] for own in WORDS]
    rows = [zip(own, tags, strict=True) for own, tags in zip(tuples, TAGS, strict=True)]
    text = "\n".join("".join(f"{a} {b} {tag}\n" for (a, b), tag in own) for own in rows)
    (tmp_path / "data").write_text(text)
    (tmp_path / "template").write_text("U0:%x[0,1]\nB\n")
    (tmp_path / "cities").write_text("Oslo\nNew York\n")
    shell("train", "data", "-o", "theirs", "--template", "template", "--gazetteer", "cities")
    ours = Tagger(template=tmp_path / "template", gazetteers=[tmp_path / "cities"])
    ours.fit(map(pd.DataFrame, tuples), TAGS).save(tmp_path / "ours")
    assert structmin.load(tmp_path / "theirs").state_features_ == ours.state_features_
    expected = shell("predict", "ours", "data", "--n-best", 2, "--confidence")
    found = ours.decode(tuples, n_best=2, confidence=True)
    assert [{key: own[key] for key in expected[0]} for own in found] == expected
    assert ours.evaluate(tuples, TAGS) == shell("eval", "ours", "data")[0]


def test_arrays_beside_words_settle_what_the_words_cannot():
    X = [(["bank"], np.array([[sign]])) for sign in [1.0, -1.0] * 5]
    y = [["river"], ["money"]] * 5
    assert Tagger().fit(X, y).predict(X) == y


def test_raw_text_gives_entities_with_their_place():
    [found] = Tagger().fit(WORDS, TAGS).decode(["rain in New York"])
    [entity] = found["entities"]
    assert (entity["text"], entity["char_start"], entity["type"]) == ("New York", 8, "LOC")


def test_it_continues_from_an_estimator_or_its_file(tmp_path):
    first = Tagger().fit(WORDS, TAGS)
    first.save(tmp_path / "model")
    for init in [first, tmp_path / "model"]:
        second = Tagger().fit([["on", "Monday"]] * 3, [["O", "B-DAY"]] * 3, init=init)
        assert second.predict([WORDS[1], ["on", "Monday"]]) == [TAGS[1], ["O", "B-DAY"]]


def test_a_dev_set_a_temperature_and_pruning(train, held_out):
    tagger = Tagger(loss="hinge").fit(*train, *held_out)
    assert tagger.training_["dev"]["score"] == tagger.evaluate(*held_out)["f1"]
    plain = Tagger(loss="hinge").fit(*train)
    before = plain.predict(held_out[0]), plain.predict_marginals(held_out[0])
    assert plain.fit_confidence(*held_out).predict(held_out[0]) == before[0]
    assert plain.predict_marginals(held_out[0]) != before[1]
    assert len(plain.pruned(5).state_features_) == 5 < len(plain.state_features_)


def test_a_checkpoint_resumes_to_the_same_model(train, tmp_path):
    settings = {"loss": "log", "alpha": 0.01, "checkpoint": tmp_path / "run"}
    Tagger(passes=7, **settings).fit(*train)
    resumed = Tagger(passes=15, resume=True, **settings).fit(*train)
    assert resumed.state_features_ == Tagger(passes=15, **settings).fit(*train).state_features_


def test_a_generator_is_not_held():
    X = (np.full((50, 200), index % 2, dtype=float) for index in range(200))
    tracemalloc.start()
    Tagger(alpha=1, passes=2).fit(X, ([index % 2] * 50 for index in range(200)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 50 * 200 * 8


def test_mistakes_are_located(arrays):
    X, y = arrays
    tagger, broken = Tagger().fit(X, y), X.copy()
    broken[2, 1, 0] = np.inf
    for call, message in [
        (lambda: Tagger().fit(broken, y), "sentence 2: token 1: feature 0: the value inf"),
        (lambda: tagger.predict([X[0], X[0][:, :2]]), "sentence 1: the array has 2 numbers"),
        (lambda: tagger.predict(X[:1], pins=[[7, None, None, None]]), "sentence 0: .*7"),
        (lambda: tagger.predict(X[:1], pins=[[0]]), "sentence 0: 4 tokens, but 1 pins"),
        (lambda: Tagger().fit(X[:1], [[1, "1", 0, 0]]), "sentence 0: .*same name"),
        (lambda: Tagger(resume=True).fit(X, y), "needs a checkpoint"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
