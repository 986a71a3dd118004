"""A tagger of numbers that have names is the tagger of those names."""

import pickle

import pytest
from structmin import Tagger, load

NAMES = ["O", "B-X", "I-X", "B-ABSENT"]


def numbered(y, names=NAMES):
    return [[names.index(own) for own in labels] for labels in y]


@pytest.mark.parametrize("names", [NAMES, dict(enumerate(NAMES))])
def test_it_has_the_scheme_and_the_chunks_of_the_names(names, train, held_out, tmp_path):
    (X, y), arguments = held_out, {"scoring": "f1", "loss": "hinge"}
    plain = Tagger(**arguments, class_weight={"B-X": 2}).fit(*train, X, y)
    tagger = Tagger(**arguments, class_weight={1: 2, 3: 2}, label_names=names)
    tagger.fit(train[0], numbered(train[1]), X, numbered(y)).save(tmp_path / "model")
    assert tagger.score(X, numbered(y)) == plain.score(X, y)
    for own in [tagger, load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))]:
        assert own.predict(X) == numbered(plain.predict(X))
        assert own.evaluate(X, numbered(y)) == plain.evaluate(X, y)
        with pytest.raises(ValueError, match="scheme"):
            own.predict([X[0][:1] * 2], pins=[[0, 2]])


def test_the_shell_gets_the_names(shell, tmp_path):
    Tagger(label_names=NAMES).fit([["in", "Oslo"]], [[0, 1]]).save(tmp_path / "model")
    (tmp_path / "words").write_text("in\nOslo\n")
    assert shell("predict", "model", "words")[0]["labels"] == ["O", "B-X"]


@pytest.mark.parametrize(("mark", "unlabelled"), [(-100, None), (-1, -1), (3, 3)])
def test_a_number_marks_a_token_without_a_label(mark, unlabelled):
    X, y = [["in", "Oslo", "now"], ["now", "Oslo"]], [[0, 1, mark], [0, 1]]
    tagger = Tagger(label_names=NAMES, unlabelled=unlabelled).fit(X, y)
    assert sorted(tagger.classes_) == [0, 1]
    assert tagger.score(X, y) == 1


def test_it_continues_under_the_same_names_only():
    X, y = [["in", "Oslo"]], [[0, 1]]
    first = Tagger(label_names=NAMES).fit(X, y)
    for names in [NAMES, None]:
        assert Tagger(label_names=names).fit(X, y, init=first).predict(X) == y
    with pytest.raises(ValueError, match="label_names calls 0 'O', but init '0'"):
        Tagger(label_names=NAMES).fit(X, y, init=Tagger().fit(X, y))


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["O"], ValueError, "y has the label 1, but label_names does not"),
        (["O", "O"], ValueError, "'O' is the name of both 0 and 1"),
        ({"O": 0, "B-X": 1}, TypeError, "gives numbers names, but has 'O': 0"),
        ("OB", TypeError, "a list or a dict"),
    ],
)
def test_bad_names_are_refused(names, error, message):
    with pytest.raises(error, match=message):
        Tagger(label_names=names).fit([["in", "Oslo"]], [[0, 1]])
