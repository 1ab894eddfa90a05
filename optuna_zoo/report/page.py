"""Labelled rows of text, shown in a terminal, a notebook or the dashboard. None of it is ever markup."""

import html
import re
import textwrap
from dataclasses import dataclass, replace

BREAK = ("", " ")  # A row that separates what everyone should read from the details.


@dataclass(frozen=True)
class Page:
    title: str
    rows: list[tuple[str, str]]

    def filled(self, label: str, text: str) -> "Page":
        return replace(self, rows=[(own, text if own == label else old) for own, old in self.rows])

    def text(self, width: int = 100) -> str:
        options = {"subsequent_indent": " " * 14, "break_on_hyphens": False, "break_long_words": False}
        lines = (
            f"  {label:<12}{text}"  # A command must stay on one line.
            if label == "Dashboard"
            else textwrap.fill(text, width, initial_indent=f"  {label:<12}", **options)  # type: ignore[arg-type]
            for label, text in self.rows
            if text
        )
        return "\n".join([self.title, *(line.rstrip() for line in lines)])

    def html(self) -> str:
        cell = 'style="text-align:left;vertical-align:top;padding:2px 10px"'
        rows = (
            f"<tr><th {cell}>{html.escape(label)}</th><td {cell}>{html.escape(text)}</td></tr>"
            if label
            else '<tr><td colspan="2"><hr style="margin:2px 0"></td></tr>'
            for label, text in self.rows
            if text
        )
        # The classes keep a notebook from reading $...$ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.title)}</b></p>'
            f"<table>{''.join(rows)}</table></div>"
        )

    def markdown(self) -> str:
        """One code block, with a fence that no text inside can close."""
        text = self.text()
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{fence}\n{text}\n{fence}\n"
