"""The pages of the manual, and the code in them."""

import re
import textwrap

from tests.support.processes import ROOT

PAGES = sorted(str(p.relative_to(ROOT)) for p in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def program(page):
    """A page's ```python blocks as one program, each on the lines that it has in the page."""
    text, lines = (ROOT / page).read_text(encoding="utf-8"), []
    for block in FENCE.finditer(text):
        if block[1] == "python":
            lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines))
            lines += textwrap.dedent(block[2]).splitlines()
    return "\n".join(lines)
