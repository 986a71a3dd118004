"""What the users of Python and scikit-learn expect."""

import _thread
import multiprocessing
import pickle
import subprocess
import sys
import threading

import pytest
import structmin
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

WORDS = [["Oslo", "sleeps"], ["rain", "in", "Bergen"]] * 5
TAGS = [["B-LOC", "O"], ["O", "O", "B-LOC"]] * 5


@pytest.mark.parametrize("estimator", [structmin.CRF(c1=0.1), structmin.Tagger(loss="log")])
def test_an_estimator_is_cloned_pickled_and_saved(estimator, train, held_out, tmp_path):
    fitted = clone(estimator).fit(*train)
    expected = list(fitted.predict(held_out[0]))
    assert fitted.score(*held_out) > 0.7
    assert list(pickle.loads(pickle.dumps(fitted)).predict(held_out[0])) == expected
    fitted.save(tmp_path / "model")
    assert structmin.load(tmp_path / "model").state_features_ == fitted.state_features_
    with pytest.raises(NotFittedError):
        clone(fitted).predict(held_out[0])


def test_a_pipeline_is_searched_in_parallel(train):
    pipeline = make_pipeline(FunctionTransformer(list), structmin.CRF())
    search = GridSearchCV(pipeline, {"crf__c2": [1e5, 1.0]}, cv=2, n_jobs=2).fit(*train)
    assert search.best_params_ == {"crf__c2": 1.0}


def test_words_generators_and_unknown_labels():
    tags = [["B-LOC", None], [None, "O", "B-LOC"], [None, "O"], ["O", None, None]]
    tagger = structmin.Tagger().fit(iter(WORDS[:4]), iter(tags))
    assert tagger.predict(iter(WORDS)) == TAGS
    assert tagger.score(WORDS[:4], tags) == 1


def fit_and_tag():
    """With enough sentences to use every pool of threads."""
    tagger = structmin.Tagger().fit(WORDS * 60, TAGS * 60)
    assert tagger.predict(WORDS * 60) == TAGS * 60
    assert tagger.fit_confidence(WORDS, TAGS).evaluate(WORDS, TAGS)["f1"] == 1
    assert pickle.loads(pickle.dumps(tagger)).pruned(99).predict(WORDS) == TAGS


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_trains():
    fit_and_tag()
    child = multiprocessing.get_context("fork").Process(target=fit_and_tag, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_ctrl_c_from_another_thread_ends_training(train):
    """That thread runs only if training has released the GIL."""
    X, y = train
    tagger = structmin.Tagger(loss="hinge", solver="sgd", alpha=1e-9, passes=1e9)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        tagger.fit(X * 50, y * 50)


def cyclic():
    item = {}
    item["self"] = item
    return item


@pytest.mark.parametrize(
    ("sentence", "labels", "error", "message"),
    [
        (
            [{}, {"a": {"b": None}}],
            "OO",
            TypeError,
            'token 1: feature "a": feature "b": .* NoneType',
        ),
        ([{"a": float("nan")}], "O", ValueError, 'token 0: feature "a": the value NaN'),
        ([{3: 1.0}], "O", TypeError, "token 0: feature 3: expected a string"),
        ([{"a": "\ud800"}], "O", ValueError, 'token 0: feature "a": .*surrogate'),
        ([cyclic()], "O", ValueError, "token 0: .*nested too deeply"),
        ([{}, "word"], "OO", TypeError, "token 1: expected a dict"),
        ("a sentence", "O", TypeError, "expected a list of tokens, found str"),
        ([{}], "OO", ValueError, "expected 1 labels, found 2"),
        ([{}], [7], TypeError, "the label of token 0: expected a string, found int"),
        (["word"], "O", ValueError, ""),
    ],
)
def test_bad_input_is_located(sentence, labels, error, message):
    with pytest.raises(error, match=f"^sentence 1: {message}"):
        structmin.CRF().fit([[{"a": 1}], sentence], [["O"], list(labels)])


def test_other_mistakes_are_named(train, tmp_path):
    with pytest.raises(ValueError, match="y ends after 3 sentences"):
        structmin.CRF().fit(train[0], train[1][:3])
    with pytest.raises(ValueError, match="hinge"):
        structmin.Tagger(loss="square").fit(*train)
    with pytest.raises(ZeroDivisionError):
        structmin.CRF().fit((1 / 0 for _ in range(2)), train[1])
    with pytest.raises(FileNotFoundError):
        structmin.load(tmp_path / "absent")
    (tmp_path / "short").write_bytes(b"lCRF\x40\0\0\0")
    with pytest.raises(ValueError, match="short: the CRFsuite model is damaged"):
        structmin.load(tmp_path / "short")


def test_torch_is_imported_only_on_request():
    check = "import sys, structmin; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
