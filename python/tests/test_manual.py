"""Runs every Python block of the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "python/DESCRIPTION.md", *sorted(ROOT.glob("docs/*.md"))]


def programs(page):
    """Each block, behind as many empty lines as make a traceback give the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```python\n(.*?)^```$", text, flags=re.DOTALL | re.MULTILINE):
        line = text.count("\n", 0, block.start(1))
        yield pytest.param(page, "\n" * line + block[1], id=f"{page.name}:{line}")


PROGRAMS = [program for page in PAGES for program in programs(page)]


@pytest.mark.parametrize(("page", "program"), PROGRAMS)
def test_the_block_runs(page, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(program, page, "exec"), {})


def test_no_block_is_missed():
    fences = sum(page.read_text(encoding="utf-8").count("```py") for page in PAGES)
    assert len(PROGRAMS) == fences > 0
