"""The manual, held against its own links and against the product."""

import re
from argparse import SUPPRESS, _SubParsersAction
from pathlib import Path

import airway_mfn
from airway_mfn._findings import Code, Finding
from airway_mfn.cli._main import build_parser

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "Docs"


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page):
    """Each relative one, as a file and an anchor."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, *link)
        for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md"))
        for link in links_in(page)
    ]
    assert len(links) > 200
    assert [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ] == []


def test_the_index_leads_to_every_page():
    pages = {*DOCS.glob("*.md"), *DOCS.glob("*/*.md")} - {DOCS / "README.md"}
    assert pages - {target for target, _ in links_in(DOCS / "README.md")} == set()


def test_every_command_option_and_public_name_is_in_the_reference():
    text = "".join((DOCS / page).read_text("utf-8") for page in ("usage.md", "cohorts.md"))
    (commands,) = (own for own in build_parser()._actions if isinstance(own, _SubParsersAction))
    options = {
        action.option_strings[-1]
        for command in commands.choices.values()
        for action in command._actions
        if action.option_strings and action.help != SUPPRESS
    }
    written = {*re.findall(r"[\w-]+", text)}
    assert {*options, *commands.choices, *airway_mfn.__all__} - written == set()


def test_every_finding_is_explained_with_its_severity():
    text = (DOCS / "findings.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", text))
    stated = dict(re.findall(r"`([\w-]+)`(?: \((note|failed)\))?", first_cells))
    for code in (code for code in Code if not code.startswith("stored")):
        assert (stated[code] or "check") == Finding(code, "").severity, code
