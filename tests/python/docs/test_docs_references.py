"""What the manual links to, names and quotes exists."""

import re
from fnmatch import fnmatchcase

import pytest

import manual

SOURCE_PATH = re.compile(r"[\w.*/-]+(/|\.(c|cc|h|cu|cuh|py|pyi|sh|cmake|toml|txt|map))")
# Not in the tree: the build folder, and the prefix of the nodes that `gradients` adds.
NOT_SOURCE = ("build/", "gradients/")
GAP = re.compile(r"^\s*(?://|#)?\s*\.\.\.\s*$", re.MULTILINE)

every_page = pytest.mark.parametrize("page", manual.PAGES)


@pytest.fixture(scope="module")
def sources():
    """Every path in the tree, with a slash after each folder."""
    tops = [path for path in manual.ROOT.iterdir() if path.name not in ("build", ".git")]
    paths = [*tops, *(path for top in tops if top.is_dir() for path in top.rglob("*"))]
    return [f"/{path.relative_to(manual.ROOT)}{'/' * path.is_dir()}" for path in paths]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", manual.prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (manual.ROOT / page).parent / path if path else manual.ROOT / page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@every_page
def test_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", manual.prose_of(page))
    assert [link for link in links if not resolves(page, link)] == []


@every_page
def test_each_table_has_one_heading_and_one_width(page):
    for table in re.findall(r"(?:^\|.*\n)+", manual.prose_of(page), re.MULTILINE):
        rows = [re.split(r"(?<!\\)\|", row)[1:-1] for row in table.splitlines()]
        rules = [at for at, row in enumerate(rows) if re.fullmatch(r" ?:?--+:? ?", row[0])]
        assert (rules, {len(row) for row in rows}) == ([1], {len(rows[0])}), table


@every_page
def test_named_sources_exist(page, sources):
    """A name may leave out its first folders, and may hold a `*`."""
    spans = re.findall(r"`([^`]+)`", manual.prose_of(page))
    names = {span for span in spans if SOURCE_PATH.fullmatch(span)}
    found = {name for name in names if any(fnmatchcase(path, f"*/{name}") for path in sources)}
    assert [name for name in names - found if not name.startswith(NOT_SOURCE)] == []


@pytest.mark.parametrize("block", manual.blocks_of_kind("excerpt"), ids=str)
def test_excerpt_stands_in_its_file(block):
    """Whatever its indentation and line breaks."""
    rest = " ".join(manual.text_of(block.subject).split())
    for piece in filter(str.strip, GAP.split(block.code)):
        _, found, rest = rest.partition(" ".join(piece.split()))
        assert found, f"{block.subject} does not have:\n{piece}"
