"""Inputs and labels keep their meaning through files, continuing and look-alike types."""

from enum import Enum
from types import MappingProxyType

import numpy as np
import pandas as pd
import pycrfsuite
import pytest
import structmin
from scipy import sparse
from sklearn.datasets import make_blobs
from structmin import CRF, Classifier, StructuredSVM, Tagger, oracles

X, Y = make_blobs(60, centers=3, n_features=3, cluster_std=3, random_state=0)


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        return structmin.load(tmp_path / "model")

    return reload


def test_a_tagger_finds_its_columns_by_name(reloaded):
    frames = [pd.DataFrame({"word": ["a", "b"], "tag": ["b", "a"]})] * 4
    swapped = [own.iloc[:, ::-1] for own in frames]
    assert reloaded(Tagger().fit(frames, [[1, 2]] * 4)).predict(swapped) == [[1, 2]] * 4
    nameless = Tagger().fit([[("a", "b"), ("b", "a")]] * 4, [[1, 2]] * 4)
    with pytest.warns(UserWarning, match=r"in order: \['word', 'tag'\]"):
        assert nameless.predict(frames) == [[1, 2]] * 4


@pytest.mark.parametrize("spell", [str, lambda flag: str(flag).lower()])
def test_truth_values_mean_the_same_in_the_shell(shell, tmp_path, spell):
    flags = np.arange(20) % 2 == 0
    y = np.where(flags, "even", "odd")
    pd.DataFrame({"flag": map(spell, flags), "label": y}).to_csv(tmp_path / "a.csv", index=False)
    frame = pd.read_csv(tmp_path / "a.csv")
    shell("train", "a.csv", "-o", "theirs")
    assert structmin.load(tmp_path / "theirs").score(frame, y) == 1
    frame.to_csv(tmp_path / "b.csv", index=False)
    Classifier().fit(frame[["flag"]], y).save(tmp_path / "ours")
    assert shell("eval", "ours", "b.csv")[0]["accuracy"] == 1


@pytest.mark.filterwarnings("ignore:X .* names")
def test_years_are_names_and_not_positions(shell, tmp_path, reloaded):
    frame = pd.DataFrame(X, columns=["2021", "1999", "2005"])
    ours = Classifier(loss="log").fit(frame, Y)
    frame.assign(label=Y).to_csv(tmp_path / "data.csv", index=False)
    shell("train", "data.csv", "-o", "theirs", "--loss", "log")
    expected, theirs = ours.predict_proba(frame), structmin.load(tmp_path / "theirs")
    for model, given in [(ours, X), (reloaded(ours), frame), (theirs, frame.iloc[:, ::-1])]:
        assert model.predict_proba(given) == pytest.approx(expected, abs=0.02)


def test_continuing_from_a_file_keeps_the_type_of_the_labels(shell, tmp_path):
    frame = pd.DataFrame(X, columns=list("abc"))
    frame.assign(label=Y)[Y < 2].to_csv(tmp_path / "data.csv", index=False)
    shell("train", "data.csv", "-o", "theirs")
    Classifier().fit(frame[Y < 2], Y[Y < 2]).save(tmp_path / "ours")
    for name in ["theirs", "ours"]:
        continued = Classifier().fit(frame[Y > 0], Y[Y > 0], init=tmp_path / name)
        assert continued.classes_.tolist() == [0, 1, 2]


def test_the_form_is_checked_after_loading_and_when_continuing(reloaded):
    fitted = Classifier().fit(X, Y)
    loaded, dicts = reloaded(fitted), [{"a": own} for own in X[:, 0]]
    for call in [loaded.predict, lambda X: loaded.fit(X, Y, init=loaded)]:
        for other in [X[:, :2], np.hstack([X, X])]:
            with pytest.raises(ValueError, match="expecting 3 features"):
                call(other)
        with pytest.raises(TypeError, match="dicts"):
            call(dicts)
    assert np.array_equal(loaded.predict(X), fitted.predict(X))
    tagger = reloaded(Tagger().fit([sparse.csr_array(X)], [Y]))
    with pytest.raises(ValueError, match="expected 3 features, found 2"):
        tagger.predict([sparse.csr_array(X[:, :2])])
    with pytest.warns(UserWarning, match="none of the features"):
        tagger.predict([dicts])


def test_lists_of_labels_are_not_taken_for_indicators():
    rows = np.eye(2)[[0, 1] * 5]
    of_sets = Classifier().fit(rows, [{0}, {1}] * 5)
    assert of_sets.score(rows, of_sets.predict(rows)) == 1
    with pytest.raises(ValueError, match="y has 3 columns, but the model was trained on 2"):
        Classifier().fit(rows, rows).score(rows, np.ones((10, 3)))
    with pytest.raises(ValueError, match="only 0 and 1"):
        Classifier().fit(rows, [[1, -1], [-1, 1]] * 5)


Colour = Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str)


def test_labels_come_back_as_they_were_given():
    rows = np.eye(2)[[0, 1] * 5]
    for y in [["a", 1] * 5, [Colour.RED, Colour.BLUE] * 5]:
        found = list(Classifier().fit(rows, y).predict(rows))
        assert found == y and list(map(type, found)) == list(map(type, y))
    with pytest.raises(ValueError, match="row 1 has no label"):
        Classifier().fit(rows, ["a", np.nan] * 5)
    assert Classifier().fit(rows, [True, False] * 5).score(rows, [1, 0] * 5) == 1
    assert Tagger().fit([["a", "b"]] * 2, [["x", pd.NA], ["x", "y"]]).classes_ == ["x", "y"]
    for labels in [{0: "x", 1: "y"}, {"x", "y"}, pd.DataFrame({"x": [1, 2], "y": [1, 2]})]:
        with pytest.raises(TypeError, match="sentence 0: expected a list of labels"):
            Tagger().fit([["a", "b"]], [labels])


def test_costs_and_weights_find_their_labels():
    with pytest.raises(ValueError, match="costs has the label 7"):
        Classifier(costs={(7, 0): 2}).fit(X, Y)
    first, second = (
        Classifier(costs={(one, zero): 9}, class_weight={one: 2}).fit(X, Y > 0).state_features_
        for zero, one in [(0, 1), (False, True)]
    )
    assert first == second


def test_any_mapping_is_a_dict(train):
    sentences, y = train
    expected = CRF().fit(sentences, y).state_features_
    proxies = [
        [MappingProxyType({**own, "more": MappingProxyType(own["more"])}) for own in sentence]
        for sentence in sentences
    ]
    assert CRF().fit(proxies, y).state_features_ == expected
    theirs = CRF().fit(map(pycrfsuite.ItemSequence, sentences), y).state_features_
    assert theirs == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_tokens_without_features_still_learn_transitions(loss):
    y = [["a", "b", "c"]] * 5
    assert Tagger(loss=loss).fit([[{}] * 3] * 5, y).predict([[{}] * 3]) == y[:1]


def test_columns_of_objects_and_records(reloaded):
    frame = pd.DataFrame({"a": X[:, 0], "code": Y + 5})
    boxed = Classifier().fit(frame.astype(object), Y).state_features_
    assert boxed == Classifier().fit(frame, Y).state_features_
    with pytest.raises(TypeError, match="column 'a' has fractions, but also '\\?'"):
        Classifier().fit(frame.assign(a=[*X[1:, 0], "?"]), Y)
    loaded = reloaded(Classifier().fit(frame.astype({"code": "category"}), Y))
    assert loaded.score(frame.to_dict("records"), Y) == 1
    with pytest.raises(ValueError, match="row 0 has none of the columns"):
        loaded.predict([{"A": 1.0}])


def test_a_generator_may_reuse_its_buffer():
    def rows():
        buffer = np.zeros(3)
        for row in X:
            buffer[:] = row
            yield buffer

    assert Classifier().fit(rows(), Y).state_features_ == Classifier().fit(X, Y).state_features_


def test_no_rows_and_missing_texts():
    fitted = Classifier().fit(["a fine film", "so dull"], [1, 0])
    assert len(fitted.predict([])) == 0
    with pytest.raises(TypeError, match="row 0: expected a string"):
        fitted.predict([None, "dull"])


def test_the_svm_takes_tuples_of_rows_and_sparse_rows():
    chains, y = np.eye(2)[[[0, 1], [1, 0]]], [[0, 1], [1, 0]]
    tuples = [tuple(map(tuple, own)) for own in chains.tolist()]
    assert np.array_equal(*(StructuredSVM().fit(own, y).weights_ for own in [chains, tuples]))
    svm = StructuredSVM(oracles.Candidates(3))
    dense = svm.fit(X, Y).weights_
    assert svm.fit(sparse.csr_array(X), Y).weights_ == pytest.approx(dense)
