"""What is refused at once, and what only looks wrong."""

import numpy as np
import pytest
from structmin import StructuredSVM, load


class Shifted:
    """Two classes, with a constant added to the 0-1 loss."""

    def __init__(self, shift):
        self.shift = shift

    def joint_feature(self, x, y):
        return np.eye(2)[y]

    def loss(self, y, y_hat):
        return (y != y_hat) + self.shift

    def inference(self, x, w):
        return int(np.argmax(w))

    def loss_augmented_inference(self, x, y, w):
        return int(np.argmax(w + 1 - np.eye(2)[y]))


def test_a_truth_may_lose_to_itself_only_by_rounding():
    for shift in (1e-16, -1e-16):
        assert list(StructuredSVM(Shifted(shift)).fit([0, 0], [1, 1]).predict([0])) == [1]
    with pytest.raises(ValueError, match="0 for the truth"):
        StructuredSVM(Shifted(5)).fit([0, 0], [1, 1])


def test_a_huge_file_of_another_kind_is_refused_by_its_first_bytes(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(ValueError, match="not a structmin model"):
        load(tmp_path / "huge")
