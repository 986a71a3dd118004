"""Fine-tunes a small pretrained encoder on named entities, under a layer that keeps the tags legal.

`python3 examples/finetune_tagger.py TRAIN TEST [--encoder NAME_OR_FOLDER]` needs
`pip install './python[torch]' transformers`. The files have a word and then its BIO tag on each
line, and a blank line between sentences. A name is downloaded from Hugging Face.
"""

import argparse
import json
import random
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from structmin.torch import CRF
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

BATCH = 16

Sentence = list[tuple[str, str]]


def read(path: Path) -> list[Sentence]:
    rows = (line.split() for line in path.read_text("utf-8-sig").splitlines())
    return [[(row[0], row[-1]) for row in own] for is_text, own in groupby(rows, bool) if is_text]


class Tagger(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, name: str, tags: list[str]) -> None:
        super().__init__()
        self.tokenizer, self.encoder = (
            AutoTokenizer.from_pretrained(name),
            AutoModel.from_pretrained(name),
        )
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, len(tags))
        self.crf = CRF(len(tags), batch_first=True, scheme="bio", tags=tags)

    def forward(self, sentences: list[Sentence]) -> tuple[Tensor, Tensor]:
        """The scores of all pieces, and a mask that is on at each word's first."""
        # A word of invisible characters would have no piece.
        unknown, split = self.tokenizer.unk_token, self.tokenizer.tokenize
        words = [[word if split(word) else unknown for word, _ in own] for own in sentences]
        pieces = self.tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        mask = torch.zeros(pieces["input_ids"].shape, dtype=torch.bool)
        for row, own in enumerate(words):
            mask[row, [pieces.word_to_tokens(row, word).start for word in range(len(own))]] = True
        return self.head(self.encoder(**pieces).last_hidden_state), mask


def batches(sentences: list[Sentence]) -> list[list[Sentence]]:
    ordered = sorted(sentences, key=len)
    return [ordered[first : first + BATCH] for first in range(0, len(ordered), BATCH)]


def entities(tags: list[str]) -> set[tuple[int, int, str]]:
    found = set()
    for start, tag in enumerate(tags):
        if tag.startswith("B-"):
            rest = [*tags[start + 1 :], "O"]
            found.add((start, [own == "I" + tag[1:] for own in rest].index(False), tag))
    return found


def run(train: list[Sentence], test: list[Sentence], encoder: str, epochs: int) -> dict[str, Any]:
    torch.manual_seed(0)
    tags, order = sorted({tag for own in train for _, tag in own}), random.Random(0)
    model, work = Tagger(encoder, tags).train(), batches(train)
    new = [*model.head.parameters(), *model.crf.parameters()]
    optimiser = torch.optim.AdamW(
        [{"params": model.encoder.parameters()}, {"params": new, "lr": 3e-3}], 1e-4
    )
    for _ in range(epochs):
        for batch in order.sample(work, len(work)):
            scores, mask = model(batch)
            truth = torch.zeros(mask.shape, dtype=torch.long)
            truth[mask] = torch.tensor([tags.index(tag) for own in batch for _, tag in own])
            (-model.crf(scores, truth, mask, "mean")).backward()
            optimiser.step()
            optimiser.zero_grad()
    right = total = 0
    with torch.no_grad():
        for batch in batches(test):
            for own, guess in zip(batch, model.crf.decode(*model.eval()(batch)), strict=True):
                true, found = (
                    entities([tag for _, tag in own]),
                    entities([tags[tag] for tag in guess]),
                )
                right, total = right + len(true & found), total + len(true) + len(found)
    return {"metric": "entity F1", "test": 2 * right / max(total, 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=3)
    given = parser.parse_args()
    print(json.dumps(run(read(given.train), read(given.test), given.encoder, given.epochs)))
