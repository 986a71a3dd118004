"""The example that fine-tunes a pretrained encoder, which it downloads."""

import runpy
from itertools import product
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "finetune_tagger.py"


def written(path, places):
    """The last word is invisible, and so has no piece."""
    blocks = []
    for verb, place in product(["flew", "drove", "moved", "sailed"], places):
        tagged = zip(place.split(), ["B-LOC", "I-LOC"], strict=False)
        rows = [("we", "O"), (verb, "O"), ("to", "O"), *tagged, ("today", "O"), ("\u200b", "O")]
        blocks.append("".join(f"{word}\t{tag}\n" for word, tag in rows))
    path.write_text("\t\n".join(blocks), "utf-8")
    return path


def test_the_encoder_learns_to_find_new_places(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    train = written(tmp_path / "train", ["Oslo", "New York", "Trondheim", "San Diego"])
    test = written(tmp_path / "test", ["Bergen", "New Delhi", "Stavanger"])
    data = [example["read"](own) for own in (train, test)]
    assert [len(own) for own in data] == [16, 12]
    assert example["run"](*data, "sentence-transformers/all-MiniLM-L6-v2", 15)["test"] > 0.9
