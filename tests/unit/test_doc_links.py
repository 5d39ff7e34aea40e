"""Every relative link in the Markdown files leads to an existing file and heading."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.helpers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("cgl/**/*.md")])


def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub gives the headings. It numbers repeated ones from 1."""
    tokens = parse_page(page)
    titles = [
        "".join(child.content for child in tokens[index + 1].children)
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    slug_counts = Counter(re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles)
    return {
        f"{slug}-{index}" if index else slug
        for slug, count in slug_counts.items()
        for index in range(count)
    }


def list_relative_links(page):
    children = (child for token in parse_page(page) for child in token.children or ())
    urls = (child.attrs.get("href") or child.attrs.get("src") for child in children)
    return [url for url in urls if url and not urlsplit(url).scheme]


def find_broken_links(page):
    broken_links = []
    for url in list_relative_links(page):
        path, _, anchor = map(unquote, url.partition("#"))
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(url)
    return broken_links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_has_no_broken_links(page):
    assert find_broken_links(page) == []


def test_readme_links_to_every_docs_page():
    expected_links = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert expected_links - set(list_relative_links(ROOT / "README.md")) == set()


def test_find_broken_links_reports_missing_files_and_anchors(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `20%` guard\n\n    # Code\n\n"
        "[a](#the-20-guard) [b](page.md#code) ![c](absent.jpg) [d](https://example.com/#x)"
    )
    assert find_broken_links(page) == ["page.md#code", "absent.jpg"]
