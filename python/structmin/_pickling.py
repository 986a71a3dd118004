"""Lets pickle store a lambda or a local function, which it cannot find by name."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from joblib import wrap_non_picklable_objects


@dataclass
class ByValue:
    """It is unpickled as the function itself."""

    function: Callable[..., Any]

    def __reduce__(self) -> Any:
        return wrap_non_picklable_objects(self.function, keep_wrapper=False).__reduce__()

    def __deepcopy__(self, memo: object) -> Callable[..., Any]:
        return self.function


def packed(state: dict[str, Any]) -> dict[str, Any]:
    """An object's attributes, for `__getstate__`."""
    return {
        name: ByValue(own) if isinstance(own, FunctionType) and "<" in own.__qualname__ else own
        for name, own in state.items()
    }


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    """For `__setstate__`, since a shallow copy passes the state on as it is."""
    return {name: own.function if isinstance(own, ByValue) else own for name, own in state.items()}
