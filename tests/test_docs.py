"""The manual's examples run, and every link to or within it leads somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = ("theory", "constructions", "verify", "benchmarks")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """The blocks marked `python`. One marked `py` needs the hub, Coq or minutes, and is not run."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def outside_code(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    """Each local link's file and anchor."""
    prose = re.sub(r"`.*?`", "", outside_code(page), flags=re.S)
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", outside_code(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    for name, defined in runpy.run_path("example.py").items():
        if name.startswith("test_"):
            defined()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    assert [link for link in links(page) if not leads_somewhere(*link)] == []


def test_the_readmes_head_is_the_manuals():
    head, page = (ROOT / "docs/manual" / name for name in ("previous.json", "head.md"))
    assert f"```json\n{head.read_text('utf-8')}```" in page.read_text("utf-8")


def test_every_page_that_the_source_cites_exists():
    cited = {
        citation
        for folder in SOURCES
        for source in (ROOT / folder).rglob("*.py")
        for citation in re.findall(r"\b(docs/[\w/-]+\.\w+)#?([\w-]*)", source.read_text("utf-8"))
    }
    assert cited
    assert not [(path, part) for path, part in cited if not leads_somewhere(ROOT / path, part)]


def test_every_page_and_figure_is_linked():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    files = [*PAGES[1:], *(ROOT / "docs/figures").glob("*.png")]
    assert [name_of(file) for file in files if file.resolve() not in linked] == []
