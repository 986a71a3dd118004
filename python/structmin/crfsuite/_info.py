"""A model's names and weights, as dicts and as CRFsuite's text."""

from collections.abc import Iterator

from structmin._files import CRFSUITE_MAGIC
from structmin._native import Model

HEADER_BYTES = 48

# The numbers that follow the magic, the size and the type.
COUNTS = ["version", "num_features", "num_labels", "num_attrs"]
OFFSETS = ["off_features", "off_labels", "off_attrs", "off_labelrefs", "off_attrrefs"]


class ParsedDump:
    """What `Tagger.info` returns.

    Args:
        model: The tagger's model.
        start: The first bytes of its file.
        size: The length of that file.

    Attributes:
        header: The fields of the file's header, as strings. A file of ours has only `magic`,
            `size`, `num_labels` and `num_attrs`.
        labels: The number of each label, as a string.
        attributes: The same for each attribute that has a weight.
        transitions: The weight of each (label, next label), unless it is zero.
        state_features: The weight of each (attribute, label), unless it is zero.
    """

    def __init__(self, model: Model, start: bytes, size: int) -> None:
        self.transitions: dict[tuple[str, str], float] = {}
        self.state_features: dict[tuple[str, str], float] = {}
        for attribute, previous, label, weight in model.weights():
            if attribute is not None and previous is None:
                self.state_features[attribute, label] = weight
            elif attribute is None and previous is not None:
                self.transitions[previous, label] = weight
        self.labels = numbered(model.labels())
        self.attributes = numbered(list(dict.fromkeys(pair[0] for pair in self.state_features)))
        self.header = {"magic": "structmin", "size": str(size)}
        if start.startswith(CRFSUITE_MAGIC):
            self.header |= {"magic": start[:4].decode(), "type": start[8:12].decode()}
            for place, name in zip(range(12, HEADER_BYTES, 4), COUNTS + OFFSETS, strict=True):
                number = int.from_bytes(start[place : place + 4], "little")
                self.header[name] = str(number) if name in COUNTS else f"0x{number:X}"
        else:
            self.header["num_labels"] = str(len(self.labels))
            self.header["num_attrs"] = str(len(self.attributes))


def numbered(names: list[str]) -> dict[str, str]:
    return {name: str(number) for number, name in enumerate(names)}


def weight_lines(kind: int, weights: dict[tuple[str, str], float]) -> Iterator[str]:
    for (source, label), weight in weights.items():
        yield f"({kind}) {source} --> {label}: {weight:f}"


def text_of(info: ParsedDump) -> str:
    """As `crfsuite dump` prints it."""
    sections = {
        "FILEHEADER": (f"{name}: {value}" for name, value in info.header.items()),
        "LABELS": (f"{number:>5}: {name}" for name, number in info.labels.items()),
        "ATTRIBUTES": (f"{number:>5}: {name}" for name, number in info.attributes.items()),
        "TRANSITIONS": weight_lines(1, info.transitions),
        "STATE_FEATURES": weight_lines(0, info.state_features),
    }
    return "".join(
        title + " = {\n" + "".join(f"  {line}\n" for line in lines) + "}\n\n"
        for title, lines in sections.items()
    )
