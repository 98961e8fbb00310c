"""The manual's code runs, and its links lead somewhere.

The ```python blocks of a page run in order in one namespace, and so does each `kriglet` command of its ```sh blocks.
A block that cannot run here has this on the line before it: <!-- not run: the reason -->
"""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest

import kriglet as kg
from kriglet.cli import main
from kriglet.workflow.options import Recipe, Reuse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^(?P<mark><!-- not run: .+ -->\n+)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int


def read(page):
    return page.read_text(encoding="utf-8")


def commands(script):
    """The arguments of each kriglet command, up to any pipe or redirection."""
    for line in script.replace("\\\n", " ").splitlines():
        for part in line.split("&&"):
            if found := re.match(r"\s*(?:\w+=\S+ )*(?:\.venv/bin/)?kriglet (.*)", part):
                words = shlex.split(found[1], comments=True)
                yield words[: next((at for at, word in enumerate(words) if word in ("|", ">")), None)]


def runnable(text):
    return [
        Block(found["language"], found["code"], text.count("\n", 0, found.start("code")))
        for found in FENCED.finditer(text)
        if not found["mark"]
        and (found["language"] == "python" or (found["language"] == "sh" and list(commands(found["code"]))))
    ]


def test_only_marked_blocks_are_passed_over():
    text = "<!-- not run: why -->\n```python\na\n```\n\n```python\nb\n```\n```sh\nls\n```\n"
    assert runnable(text) == [Block("python", "b\n", 6)]
    script = "cd x && .venv/bin/kriglet map 'a b' \\\n  --json > out  # why\npip install kriglet x"
    assert list(commands(script)) == [["map", "a b", "--json"]]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(read(page))], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    from matplotlib import pyplot

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in runnable(read(page)):
        if block.language == "python":
            # Padded, so that a traceback shows the page's own line.
            exec(compile("\n" * block.line + block.code, str(page), "exec"), namespace)
            pyplot.close("all")
        else:
            for arguments in commands(block.code):
                assert main(arguments) == 0, f"{page.name}:{block.line}: kriglet {shlex.join(arguments)}"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = re.sub(r"`[^`\n]+`", "", FENCED.sub("", read(page)))
    assert [link for link in re.findall(r"\]\(([^)\s:]+)\)", prose) if not resolves(link)] == []


def test_the_reference_has_every_public_name():
    named = set(re.findall(r"`(\w+)[`(]", read(ROOT / "docs" / "python.md")))
    assert set(kg.__all__) - named == set()


def test_the_command_line_page_has_every_option():
    named = set(re.findall(r"--(?:no-)?([a-z-]+)", read(ROOT / "docs" / "command-line.md")))
    options = {field.name.replace("_", "-") for field in (*fields(Recipe), *fields(Reuse))}
    assert options - named == {"samples", "model"}  # these two are positional
