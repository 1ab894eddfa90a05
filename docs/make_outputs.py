"""Runs the code of the tutorial and the how-to pages, and writes what it prints and draws into them.

From the repository's root: `python docs/make_outputs.py [PAGE ...]`. Pictures need `kaleido` and Chrome.
Each `python` block of a page is run, in order. A `text` block right after it holds its output, and a picture
after that its figure.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import plotly.graph_objects as go

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS / "tutorial.md", *sorted(DOCS.glob("howto/*.md"))]
_BLOCK = re.compile(
    r"```python\n(?P<code>.*?)```\n(\n```text\n(?P<output>.*?)```\n)?(\n!\[[^]]*\]\((?P<picture>[^)]*)\))?",
    re.DOTALL,
)


@dataclass
class Step:
    """A block of a page, with what its code printed and showed."""

    block: re.Match[str]
    printed: str
    figures: list[go.Figure]


def run(page: Path, names: dict[str, Any]) -> Iterator[Step]:
    """Runs the page in a folder that looks like a clone. `names` receives its variables."""
    blocks = _BLOCK.finditer(page.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(DOCS.parent / "examples/data", "examples/data")
        for block in blocks:
            with (
                contextlib.redirect_stdout(io.StringIO()) as printed,
                mock.patch.object(go.Figure, "show", autospec=True) as show,
            ):
                exec(block["code"], names)
            yield Step(block, printed.getvalue(), [call.args[0] for call in show.call_args_list])


def refresh(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    for step in reversed(list(run(page, {"__name__": "__main__"}))):
        if step.block["output"] is not None:
            start, end = step.block.span("output")
            text = text[:start] + re.sub(r" +\n", "\n", step.printed) + text[end:]
        if step.block["picture"]:
            step.figures[0].write_image(page.parent / step.block["picture"], width=800, height=420)
    page.write_text(text, encoding="utf-8")


def copy_summary_to_readme() -> None:
    """The README shows the head of the tutorial's summary."""
    head = re.compile(r"^LGBMClassifier tuned.*?\n(?=  Note|  \.\.\.|\n)", re.DOTALL | re.MULTILINE)
    (summary,) = head.findall(PAGES[0].read_text(encoding="utf-8"))
    readme = DOCS.parent / "README.md"
    readme.write_text(head.sub(summary, readme.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(page)
    copy_summary_to_readme()
