"""The manual's pages, parsed."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page, kind):
    for block in MarkdownIt().enable("table").parse(page.read_text()):
        yield from (token for token in (block, *(block.children or ())) if token.type == kind)


def blocks(page, *languages):
    return [token for token in tokens(page, "fence") if token.info in languages]


def anchors(page):
    """As GitHub makes them."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.+)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
