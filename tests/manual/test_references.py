"""Every link, command, option and call that the manual names exists."""

import re
import tomllib

import pytest
import typer

from parfocal.cli import app
from parfocal.client import Lab
from tests.manual.pages import PAGES, ROOT, anchors, blocks, tokens

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
PARFOCAL = typer.main.get_command(app)


@each_page
def test_links_lead_somewhere(page):
    links = [token.attrs["href"] for token in tokens(page, "link_open")]
    for link in links + [token.attrs["src"] for token in tokens(page, "image")]:
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page():
    assert {ROOT / token.attrs["href"] for token in tokens(PAGES[0], "link_open")} >= {*PAGES[1:]}


@each_page
def test_commands_and_their_options_exist(page):
    code = [*blocks(page, "sh", "console"), *tokens(page, "code_inline")]
    for line in re.findall(
        r"(?:^|[ /])parfocal ([^#|\n]+)", "\n".join(t.content for t in code), re.M
    ):
        command, words = PARFOCAL, re.findall(r"[^\s\[\]]+", line)
        while hasattr(command, "commands") and words and re.match("[a-z]", words[0]):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for one in command.params for name in one.opts + one.secondary_opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= options | {"--help"}, line


@each_page
def test_code_parses_and_make_targets_exist(page):
    for block in blocks(page, "python"):
        compile(block.content, page.name, "exec")
    for block in blocks(page, "toml"):
        tomllib.loads(block.content)
    code = [*blocks(page, "sh"), *tokens(page, "code_inline")]
    targets = re.findall(r"\bmake ([a-z]+)", "\n".join(re.sub("#.*", "", t.content) for t in code))
    assert set(targets) <= set(re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text()))


@each_page
def test_the_clients_calls_exist(page):
    assert set(re.findall(r"\blab\.(\w+)", page.read_text())) <= set(dir(Lab))
