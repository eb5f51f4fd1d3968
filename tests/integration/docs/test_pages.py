"""What the manual points at exists, and its reference pages match the product."""

import re
import runpy
from collections import Counter
from urllib.parse import unquote

import pytest

from tests.support.manual import FENCE, PAGES
from tests.support.processes import ROOT

LINK = re.compile(r"\]\(<?([^)\s>]+)|^\[[^\]]+\]: +(\S+)", re.MULTILINE)
TEST = re.compile(r"(?<![\w-])(tests/[\w/.-]+\.py)((?:::\w+)*)")
GENERATOR = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    found, seen = set(), Counter()
    for heading in re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        slug = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found


def broken_links(page):
    for match in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose(page))):
        link = match[1] or match[2]
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (
                anchor and target.suffix == ".md" and anchor not in anchors(target)
            ):
                yield link


def missing_tests(page):
    for path, names in TEST.findall(page.read_text(encoding="utf-8")):
        file = ROOT / path
        source = file.read_text(encoding="utf-8") if file.exists() else None
        defined = re.findall(r"^\s*(?:async def|def|class) (\w+)", source or "", re.MULTILINE)
        if source is None or not set(names.split("::")[1:]) <= set(defined):
            yield path + names


@pytest.mark.parametrize("page", PAGES)
def test_links_anchors_and_named_tests_exist(page):
    assert [*broken_links(ROOT / page), *missing_tests(ROOT / page)] == []


def test_those_checks_find_what_is_wrong_and_only_that(tmp_path):
    here = "tests/integration/docs/test_pages.py"
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`: c\n```sh\n# comment\n```\n[1](#a-b-c) [2](page.md#comment) [3](gone.md) "
        f"[4](https://example.invalid) `x[5](y)` {here}::anchors {here}::anchor tests/gone.py"
    )
    assert list(broken_links(page)) == ["page.md#comment", "gone.md"]
    assert list(missing_tests(page)) == [f"{here}::anchor", "tests/gone.py"]


@pytest.mark.parametrize("page", GENERATOR["PAGES"])
def test_reference_pages_are_up_to_date(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert GENERATOR["PART"].search(text)
    assert text.splitlines() == GENERATOR["regenerated"](text).splitlines(), "run `make docs`"
