"""`help` says what every argument is."""

import inspect
import pkgutil
import re
from importlib import import_module, metadata
from pathlib import Path

import pytest
import structmin


def is_ours(value):
    return getattr(value, "__module__", "").startswith("structmin")


def public_callables():
    names = [own.name for own in pkgutil.iter_modules(structmin.__path__)]
    modules = [import_module(f"structmin.{name}") for name in names if not name.startswith("_")]
    found = {}
    for module in [structmin, *modules]:
        for value in (getattr(module, name) for name in module.__all__):
            members = (
                inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
            )
            for own in [value, *(own for name, own in members if not name.startswith("_"))]:
                if (inspect.isclass(own) or inspect.isfunction(own)) and is_ours(own):
                    found[f"{own.__module__}.{own.__qualname__}"] = own
    return found


def undescribed(value):
    """An argument has a line of its own in a list, or is quoted in a sentence."""
    text = inspect.getdoc(value) or ""
    # `__new__` may take anything, and pass it on.
    has_init = inspect.isclass(value) and inspect.isfunction(value.__init__)
    return [
        name
        for name in inspect.signature(value.__init__ if has_init else value).parameters
        if name not in ("self", "cls")
        and not re.search(rf"^    {name}: \S|`{name}[`\[]", text, flags=re.MULTILINE)
    ]


CALLABLES = public_callables()


@pytest.mark.parametrize("name", CALLABLES)
def test_every_argument_is_described(name):
    assert inspect.getdoc(CALLABLES[name])
    assert undescribed(CALLABLES[name]) == []


def test_a_missing_description_is_noticed():
    def tag(words, limit, beam):
        """Tags `words`, within a limit.

        Args:
            beam: Its width.
        """

    assert undescribed(tag) == ["limit"]
    assert {"structmin._tagger.Tagger.fit", "structmin.oracles.Chain"} <= CALLABLES.keys()


def test_the_version_is_that_of_the_package_and_of_the_crate():
    manifest = (Path(__file__).parents[2] / "Cargo.toml").read_text()
    assert structmin.__version__ == metadata.version("structmin")
    assert f'\nversion = "{structmin.__version__}"\n' in manifest


@pytest.mark.parametrize("name", ["LICENSE-APACHE", "LICENSE-MIT"])
def test_the_package_has_the_licences_of_the_crate(name):
    package = Path(__file__).parents[1]
    assert (package / name).read_bytes() == (package.parent / name).read_bytes()
