"""The reference pages are complete."""

import json
import re
from dataclasses import fields

import click
import pytest

from harness import Fault, Outcome
from harness.amdgcn.metadata import FunctionMetadata
from harness.cli import main
from harness.core.options import SETTING_KEYS
from harness.core.results import LAUNCH_KEYS
from harness.passes.registry import get_bundled_passes
from harness.spec.schema import CaseSchema, LaunchSection, MatrixSection, RuleSection
from harness.workloads.reduction.application_parameters import CReductionParameters
from harness.workloads.reduction.kernel_parameters import ReductionParameters
from tests.support.commands import ADD_CASE, run_harness, write_file
from tests.support.manual import ROOT, Page


def get_section(name, title):
    """The text of section `title` in page `name`, with its subsections."""
    (text,) = re.findall(rf"(?ms)^## {re.escape(title)}\n(.*?)(?=^## |\Z)", Page(f"docs/{name}.md").text)
    return text


def list_undocumented(names, text):
    return [name for name in names if f"`{name}`" not in text]


def join_first_cells(text):
    return " ".join(re.findall(r"(?m)^\|([^|]*)", text))


SHARED = get_section("commands", "Shared options")


@pytest.mark.parametrize("name", main.commands)
def test_every_option_is_explained(name):
    text = get_section("commands", f"`harness {name}`")
    explained = re.sub(r"(?s)```.*?```", "", text) + join_first_cells(SHARED) * ("#shared-options" in text)
    flags = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", explained))
    options = [item for item in main.commands[name].params if isinstance(item, click.Option)]
    assert not [flag for item in options for flag in (*item.opts, *item.secondary_opts) if flag not in flags]


@pytest.mark.parametrize(
    ("names", "page", "title"),
    [
        (CaseSchema.model_fields, "cases", "Keys"),
        ([*LAUNCH_KEYS, *LaunchSection.model_fields], "cases", "Launch"),
        (MatrixSection.model_fields, "cases", "Matrix"),
        (RuleSection.model_fields, "cases", "Rules"),
        ([item.name for item in fields(FunctionMetadata)], "cases", "Rules"),
        (Outcome, "commands", "Outcomes"),
        ([item.name for item in fields(Fault)], "commands", "Faults"),
        (ReductionParameters.model_fields, "templates", "`reduction.ll.j2`"),
        (CReductionParameters.model_fields, "templates", "`reduction.c.j2` and `reduction.f90.j2`"),
    ],
)
def test_every_key_has_a_row(names, page, title):
    assert not list_undocumented(names, join_first_cells(get_section(page, title)))


def test_every_setting_has_its_case_key():
    assert not list_undocumented(SETTING_KEYS, SHARED)


def test_every_pass_and_package_is_listed():
    assert not list_undocumented(get_bundled_passes(), join_first_cells(Page("docs/passes.md").text))
    packages = [f"harness/{item.parent.name}/" for item in ROOT.glob("harness/*/__init__.py")]
    assert not list_undocumented(packages, Page("docs/code-map.md").text)


@pytest.mark.parametrize("command", ["launch add.ll --groups 1 --threads 1 --arg i32[1] --arg i32=1", "inspect add.ll"])
def test_every_json_output_key_is_documented(command, workdir):
    printed = json.loads(run_harness(*command.split(), "--json").stdout)
    assert not list_undocumented(printed, get_section("commands", f"`harness {command.split()[0]}`"))


def test_every_key_of_the_results_file_has_a_row(workdir):
    run_harness("run", write_file("add.yaml", ADD_CASE), "--json", "results.json")
    saved = json.loads((workdir / "results.json").read_text())
    assert not list_undocumented(
        [*saved, *saved["results"][0]], join_first_cells(get_section("nightly", "The results file"))
    )
