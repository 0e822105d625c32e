"""Everything that a page refers to exists: pages, headings, files, commands and options."""

import re
from urllib.parse import urlsplit

import pytest

from harness.cli import main
from tests.support.manual import PAGES, ROOT

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

_PROJECT_PATH = re.compile(r"(?<![\w/.-])(?:harness|cases|templates|tests|scripts|bench|docs|\.ci|\.github)/[\w./*-]*")


def list_links(page):
    """Each relative link of `page`, as a file and an anchor."""
    urls = [urlsplit(link.attrs["href"]) for link in page.get_inline_tokens("link_open")]
    return [
        ((page.path.parent / (url.path or page.path.name)).resolve(), url.fragment) for url in urls if not url.scheme
    ]


def list_code_lines(page):
    lines = [line for block in page.get_blocks() for line in re.sub(r"\\\n|\n +(?=\[)", " ", block).splitlines()]
    return [*lines, *(span.content for span in page.get_inline_tokens("code_inline"))]


def test_page_has_an_incoming_link(page):
    sources = [other.name for other in PAGES if other is not page and page.path.resolve() in dict(list_links(other))]
    assert sources or page.name == "README.md"


def test_named_paths_exist(page):
    paths = {path for text in list_code_lines(page) for path in _PROJECT_PATH.findall(text)}
    assert not [path for path in paths if not any(ROOT.glob(path))]


def test_commands_have_the_options_shown(page):
    """This covers the commands that are not run, too."""
    for text in list_code_lines(page):
        for name, rest in re.findall(r"(?:^|\$ |: |run | {2})harness ([a-z]+)([^#|&]*(?:\|\w[^#|&]*)*)", text):
            valid_options = {
                flag
                for parameter in main.commands[name].params
                for flag in (*parameter.opts, *parameter.secondary_opts)
            }
            arguments = re.sub(r"'[^']*'|--(llvm-args|flags)[ =]\S+| -- .*", "", rest)
            assert set(re.findall(r"(?<=[ \[])(--[a-z-]+|-[a-zA-Z])", arguments)) <= valid_options | {"--help"}, text
