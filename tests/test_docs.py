"""The manual's links lead somewhere, its jobs are valid, and the tests that it cites exist."""

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from perdure.core.spec.job import read_job

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_guarantee_cites_a_test_that_exists():
    cited = set(re.findall(r"`(\w+(?:_\w+){4,})`", (ROOT / "docs" / "guarantees.md").read_text("utf-8")))
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(cited) > 50
    assert cited - set(re.findall(r"def test_(\w+)", sources)) == set()


def yaml_in(page):
    return [YAML(typ="safe").load(block) for block in re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.S)]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8").split("## Manual")[1]))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_every_job_and_every_part_of_one_has_the_right_form():
    blocks = [block for page in PAGES for block in yaml_in(page)]
    assert len(blocks) > 10
    for block in blocks:
        read_job({"goal": "Any."} | ({"plan": {"steps": block}} if isinstance(block, list) else block))


async def test_the_server_accepts_every_whole_job(launch):
    """A job with a user's code is checked here for its form alone, and is run by the tests of that feature."""
    api = await launch(worker=False, http_allow="*.example")
    pages = [page for page in PAGES if page.stem not in ("own-code", "own-tools", "stock-graphs")]
    jobs = [block for page in pages for block in yaml_in(page) if "goal" in block]
    assert len(jobs) >= 3
    for number, job in enumerate(jobs):
        for source in job["inputs"].values():
            if "files" in source:
                source["files"] = [await api.upload("any.txt", b"Any text.")]
        await api.start(job | {"thread_id": f"job-{number}"})
