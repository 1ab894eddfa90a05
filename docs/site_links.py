"""A MkDocs hook. Links to the repository's other files work in a clone; the site shows them as plain text."""

import posixpath
import re

from mkdocs.structure.pages import Page


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def within_the_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page.file.src_uri), link["target"]))
        return link["text"] if target.startswith("../") else link[0]

    return re.sub(r"\[(?P<text>[^]]+)\]\((?P<target>\.\./[^)]+)\)", within_the_site, markdown)
