"""Runs what the manual shows, as a reader would type it."""

import re
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness.spec.json_schema import build_case_schema
from tests.support.manual import PAGES, ROOT, Example


def parametrize_pages(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if page.get_blocks(language)], ids=lambda page: page.name
    )


@parametrize_pages("console")
def test_commands_print_what_the_page_shows(page, tmp_path):
    assert all(block.startswith("$ ") for block in page.get_blocks("console"))
    shutil.copytree(ROOT / "cases", tmp_path / "cases")
    page.write_files(tmp_path)
    for example in page.examples:
        for toolchain in re.findall(r"/usr/lib/llvm-\d+/bin", example.command):
            if not Path(toolchain).exists():
                pytest.skip(f"the rest of the page needs {toolchain}")
        process = example.run_command(tmp_path)
        if process.returncode != example.status or not example.matches_output(process.stdout):
            pytest.fail(
                f"$ {example.command}\n{page.name} shows status {example.status} and:\n{example.expected_output}\n"
                f"It gave status {process.returncode} and:\n{process.stdout}",
                pytrace=False,
            )


@parametrize_pages("yaml")
def test_yaml_examples_match_the_schema(page):
    for part in map(yaml.safe_load, page.get_blocks("yaml")):
        program = {} if part and part.keys() & {"source", "template"} else {"source": "any.ll"}
        jsonschema.validate(program | (part or {}), build_case_schema())


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("one 1\ntwo 2", True),
        ("two      2", True),
        ("one ...\n...\n3 passed in 9.9 s", True),
        ("one 1\n3 passed in 0.1 s", False),
        ("two 2\n...\none 1", False),
        ("4 passed in 0.1 s", False),
        ("3 passed", False),
        ("passed in 0.1 s", False),
        ("one .", False),
    ],
)
def test_expected_lines_must_be_complete_adjacent_and_ordered(shown, matches):
    assert Example("", shown).matches_output("one 1\n\n  two 2\n3 passed in 0.1 s\n") == matches
