"""Mutation tests: a nightly variant must detect each mutation of a copy of the templates and the runtime."""

import json
import os
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

import harness
from harness.core.paths import CASES, TEMPLATES
from harness.execution.run_variant import run_variant
from harness.spec.case import Case
from tests.support.commands import run_python


class TemplateMutation(NamedTuple):
    directory: str
    """A subdirectory of `templates/`. `pattern` must match in exactly one of its files, and every match is replaced."""
    pattern: str
    """A regular expression."""
    replacement: str
    case: str
    variant: str
    outcome: str


ONE_TEAM = "across=parallel,mode=spmd,by=value"
MUTATIONS = {
    "no barrier between a wave's send and its receipt": TemplateMutation(
        "reduction",
        r"\{\{ emit_barrier\([^)]*after_send[^)]*\) \}\}",
        "",
        "iterations",
        f"type=i64,{ONE_TEAM},iterations=129",
        "race",
    ),
    "the last wave is lost when it is partial": TemplateMutation(
        "runtime",
        r"(%rounded = add i32 %\w+), .*",
        r"\1, 0",
        "threads",
        f"opt=0,{ONE_TEAM},threads=129,iterations=1100",
        "wrong-result",
    ),
    "the identity of min is one too small": TemplateMutation(
        "reduction",
        r'"min": top_bit - 1',
        '"min": top_bit - 2',
        "extremes",
        f"op=min,type=i32,{ONE_TEAM},extreme_at=nowhere",
        "wrong-result",
    ),
    "a shuffle moves only the low half": TemplateMutation(
        "runtime",
        r"call i32 @__kmpc_shuffle_int32\(i32 (%high\w*),.*",
        r"add i32 \1, 0",
        "iterations",
        f"type=i64,{ONE_TEAM},iterations=64",
        "wrong-result",
    ),
    "a partial wave does not carry its odd lane down": TemplateMutation(
        "reduction",
        r"(%copies = and i1) %\w+",
        r"\1 false",
        "threads",
        f"opt=0,{ONE_TEAM},threads=37,iterations=70",
        "wrong-result",
    ),
    "a team overwrites a slot that is in use": TemplateMutation(
        "runtime",
        r"call void %reduce_to_slot\(",
        "call void %copy_to_slot(",
        "slots",
        "slots=2,across=teams,mode=spmd,by=reference,teams=3,threads=37",
        "wrong-result",
    ),
    "a team signals completion without release ordering": TemplateMutation(
        "runtime",
        r"(atomicrmw add ptr %finished.*) acq_rel",
        r"\1 monotonic",
        "slots",
        # At -O0 the function that fills the slot waits for its store before it returns.
        "slots=67,across=teams,mode=spmd,by=value,teams=3,threads=37,opt=3",
        "race",
    ),
    "an unsigned maximum uses a signed comparison": TemplateMutation(
        "reduction",
        r'"unsigned": "u%s',
        '"unsigned": "s%s',
        "extremes",
        f"op=max,type=u16,{ONE_TEAM},extreme_at=63",
        "wrong-result",
    ),
    "partial differences are subtracted": TemplateMutation(
        "reduction",
        r'== "sub" and not in_body',
        '== "sub" and false',
        "arithmetic",
        f"op=sub,type=f64,{ONE_TEAM},iterations=65",
        "wrong-result",
    ),
    "the last byte of an odd-sized array is not moved": TemplateMutation(
        "reduction",
        r"in \[8, 4, 2, 1\]",
        "in [8, 4, 2]",
        "arrays",
        "op=mul,type=i8,elements=7,across=parallel,by=value,iterations=65",
        "uninitialized",
    ),
    "the main thread shares its private stack with the workers": TemplateMutation(
        "reduction",
        r"(set allocate_team_slot =) .*? %\}",
        r"\1 allocate_thread_slot %}",
        "iterations",
        "type=i64,across=parallel,mode=generic,by=value,iterations=65",
        "uninitialized",
    ),
}


@cache
def load_variants(case):
    return {variant.name: variant for variant in Case(CASES / "nightly" / f"{case}.yaml").list_variants()}


def create_mutated_copy(mutation, root):
    shutil.copytree(Path(harness.__file__).parent, root / "harness")
    shutil.copytree(TEMPLATES, root / "templates")
    files = (root / "templates" / mutation.directory).rglob("*.j2")
    matching_files = [file for file in files if re.search(mutation.pattern, file.read_text())]
    assert len(matching_files) == 1, f"{mutation.pattern!r} matches {len(matching_files)} files of {mutation.directory}"
    matching_files[0].write_text(re.sub(mutation.pattern, mutation.replacement, matching_files[0].read_text()))


@pytest.mark.parametrize("mutation", MUTATIONS.values(), ids=MUTATIONS)
def test_nightly_variant_detects_template_mutation(mutation, tmp_path):
    assert run_variant(load_variants(mutation.case)[mutation.variant]).fault is None

    create_mutated_copy(mutation, tmp_path)
    case = CASES / "nightly" / f"{mutation.case}.yaml"
    overrides = [f"--set={override}" for override in mutation.variant.split(",")]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    completed = run_python(
        "-m", "harness", "run", case, *overrides, "--json", "out.json", cwd=tmp_path, env=environment
    )

    assert completed.returncode == 1, completed.stdout + completed.stderr
    (result,) = json.loads((tmp_path / "out.json").read_text())["results"]
    assert mutation.variant in result["id"]
    assert (result["status"], result["outcome"]) == ("failed", mutation.outcome), completed.stdout
