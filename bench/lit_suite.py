"""Writes the variants' modules as lit tests that run `opt`, `llc` and FileCheck."""

from collections.abc import Iterable
from pathlib import Path

from harness.amdgcn.target import TRIPLE, find_target
from harness.core.templating import render_bundled_template
from harness.execution.variant import Variant
from harness.triage.repro.lit import get_llvm_input

_CHECKS = ("CHECK: has_dyn_sized_stack", "CHECK: .amdgpu_metadata")


def write_lit_suite(directory: Path, variants: Iterable[Variant], *, with_runtime: bool = True) -> Path:
    """Write each variant's IR after its passes. Without the device runtime, lit compiles less than the harness."""
    directory.mkdir()
    (directory / "lit.cfg.py").write_text(render_bundled_template("repro/lit.cfg.py.j2"))
    for index, variant in enumerate(variants):
        build = variant.workload.compile(variant.compile).build
        ir = get_llvm_input(build, variant.compile) if with_runtime else build.lowered.ir
        run = _format_run_line(variant)
        text = render_bundled_template("repro/test.ll.j2", run=run, explanation=variant.name, checks=_CHECKS, ir=ir)
        (directory / f"{index}.ll").write_text(text)
    return directory


def _format_run_line(variant: Variant) -> str:
    target, level = find_target(variant.compile.target), variant.compile.opt
    options = f"-mtriple={TRIPLE} -mcpu={target.processor} -mattr={target.features} -O{level}"
    return f"opt {options} < %s | llc {options}"
