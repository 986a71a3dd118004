"""Models of LIBSVM files whose indices count from 0 or from 1, given the same matrix."""

import numpy as np
import pytest
import structmin
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

Y = np.arange(60) % 3
X = np.eye(3)[Y] + np.random.default_rng(0).uniform(0, 0.1, (60, 3))
LABELS, ZEROS = Y.astype(str).tolist(), np.zeros((60, 1))


@pytest.fixture
def trained(shell, tmp_path):
    def train(matrix, **arguments):
        dump_svmlight_file(matrix, Y, str(tmp_path / "data.svm"), **arguments)
        shell("train", "data.svm", "-o", "model")
        return tmp_path / "model"

    return train


@pytest.mark.parametrize("zero_based", [True, False])
def test_the_model_shows_where_its_indices_begin(trained, tmp_path, zero_based):
    path = trained(X, zero_based=zero_based)
    loaded = structmin.load(path)
    continued = structmin.Classifier().fit(X[:6], LABELS[:6], init=path)
    continued.save(tmp_path / "again")
    for model in [loaded, continued, structmin.load(tmp_path / "again")]:
        assert list(model.predict(X)) == list(model.predict(sparse.csr_array(X))) == LABELS
        assert {name for name, _ in model.state_features_} >= set("012" if zero_based else "123")
        assert not any(name == "03"[zero_based] for name, _ in model.state_features_)


@pytest.mark.parametrize("zero_based", [True, False])
def test_a_tagger_of_such_a_file_reads_sparse_tokens(trained, zero_based):
    order = np.random.default_rng(0).permutation(60)
    tagger = structmin.load(trained(X, zero_based=zero_based, query_id=np.arange(60) // 2))
    assert tagger.predict([sparse.csr_array(X[[own]]) for own in order]) == [
        [LABELS[own]] for own in order
    ]


@pytest.mark.parametrize(
    ("matrix", "zero_based"), [(np.hstack([ZEROS, X]), True), (np.hstack([X, ZEROS]), False)]
)
def test_two_matrices_with_the_same_file_need_to_be_told_apart(
    trained, tmp_path, matrix, zero_based
):
    path = trained(matrix, zero_based=zero_based)
    with pytest.raises(ValueError, match="zero_based=True"):
        structmin.load(path).predict(matrix)
    assert (
        list(structmin.load(path).predict(load_svmlight_file(tmp_path / "data.svm")[0])) == LABELS
    )
    structmin.load(path, zero_based=zero_based).save(tmp_path / "told")
    assert list(structmin.load(tmp_path / "told").predict(matrix)) == LABELS


def test_a_model_with_index_0_does_not_count_from_1(trained):
    with pytest.raises(ValueError, match="count from 0"):
        structmin.load(trained(X), zero_based=False)
