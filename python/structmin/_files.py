"""Reads a model file, without scikit-learn or NumPy."""

from os import PathLike

from structmin._native import Model

File = str | PathLike[str]

OUR_MAGIC, CRFSUITE_MAGIC = b"structmin\0", b"lCRF"


def read_bytes(path: File) -> bytes:
    with open(path, "rb") as file:
        content = file.read(16)
        # Any other file is refused by these bytes, however long it is.
        if content.startswith((OUR_MAGIC, CRFSUITE_MAGIC)):
            content += file.read()
    return content


def parse_model(content: bytes, path: File) -> Model:
    try:
        return Model(content)
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).removeprefix('model: ')}") from None


def read_model(path: File) -> Model:
    return parse_model(read_bytes(path), path)
