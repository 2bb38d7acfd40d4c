"""The manual's links and command lines."""

import re
from pathlib import Path

import click
import pytest

from facetsum.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def list_links(page: Path) -> list[str]:
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8"))


def list_anchors(page: Path) -> list[str]:
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_links_resolve(page):
    for link in list_links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    assert {page.name for page in index.parent.glob("*.md")} - set(list_links(index)) == {index.name}


@each_page
def test_command_lines_name_existing_commands_and_options(page):
    text = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"(?:^|`|\$ |bin/)facetsum ([a-z][^`#\n]*)", text, flags=re.MULTILINE):
        command, words = cli, line.split()
        if words[0] not in cli.commands and "--" not in line:
            continue  # a sentence that starts with the project's name
        while isinstance(command, click.Group) and words:
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert set(re.findall(r"--[a-z][a-z-]*", line)) <= options | {"--help"}, line
