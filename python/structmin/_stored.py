"""A `StructuredSVM`'s model as JSON. Reading it back runs none of the file's code."""

from dataclasses import fields
from typing import Any

import numpy as np

from structmin import oracles
from structmin._oracle import BuiltIn

BUILT_IN = {
    name: kind for name in oracles.__all__ if issubclass(kind := getattr(oracles, name), BuiltIn)
}


def as_json(value: Any) -> Any:
    """Raises `TypeError` if it holds any code."""
    name = type(value).__name__
    if BUILT_IN.get(name) is type(value):
        arguments = {own.name: as_json(getattr(value, own.name)) for own in fields(value)}
        return {"oracle": name, "arguments": arguments}
    if isinstance(value, list | tuple | range):
        return [as_json(own) for own in value]
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {name} cannot be stored")


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        arguments = {name: from_json(own) for name, own in value["arguments"].items()}
        return BUILT_IN[value["oracle"]](**arguments)
    return [from_json(own) for own in value] if isinstance(value, list) else value
