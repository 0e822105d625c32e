"""Assembles and writes the files of a reproducer."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from harness.compiler.device_code import DeviceCode
from harness.compiler.toolchain import find_toolchain
from harness.core.cache import hash_key
from harness.core.pass_specs import strip_pass_options
from harness.core.results import Outcome
from harness.core.templating import render_bundled_template
from harness.execution.result import Status, VariantResult
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.report.failure import describe_fault
from harness.report.markdown_code import format_code_block, format_code_span
from harness.spec.settings import format_value
from harness.triage.repro.assembly import locate_fault
from harness.triage.repro.case_file import format_reproducer_case
from harness.triage.repro.control import Control, find_control
from harness.triage.repro.lit import LitTest, create_lit_test
from harness.triage.repro.output_directory import OutputDirectory
from harness.workloads.case_writer import CaseWriter

_MAX_INLINE_SOURCE_LINES = 120
_MAX_DIRECTORY_NAME_LENGTH = 100


def write_reproducers(results: Iterable[VariantResult], variants: Mapping[str, Variant], root: Path) -> Iterator[Path]:
    """Write an unreduced reproducer for each failure, in a subdirectory of `root` named after its id."""
    used_names = set()
    for result in (result for result in results if result.status is Status.FAILED):
        variant = variants[result.id]
        name = re.sub(r"[^\w.=]+", "-", result.id).strip("-.")
        if name in used_names or not 0 < len(name) <= _MAX_DIRECTORY_NAME_LENGTH:
            name = f"{name[-_MAX_DIRECTORY_NAME_LENGTH:].lstrip('-.')}-{hash_key([result.id])[:8]}"
        used_names.add(name)
        control = find_control(variant) if result.fault else None
        write_reproducer(variant, control, OutputDirectory(root / name), ["Not reduced; use `harness reduce`."])
        yield root / name


def write_reproducer(variant: Variant, control: Control | None, output: OutputDirectory, notes: list[str]) -> list[str]:
    """Write the reproducer and return its file names. `notes` describe the reduction in the report."""
    variant, writer = variant.instantiate(), CaseWriter("repro")
    result = run_variant(variant)
    # A failure may also be a metadata value or a pattern, or the absence of a fault that the case expects.
    fails_by_rules = result.fault is None or (result.checks[0].passed and result.status is Status.FAILED)
    requirement = "pass its checks" if fails_by_rules else "run without a fault"
    description = f"This must {requirement}; the outcome was {result.outcome}."
    case = format_reproducer_case(variant, writer, description, with_rules=fails_by_rules)
    files, code = writer.files, result.artifacts.code
    assert code, "a case's workload is never a linked executable"

    lit = LitTest(None, "The input is already compiled.")
    if not variant.kernel:
        lit = LitTest(None, "The fault is in an offload application, whose device code the driver compiles.")
    elif code.build:
        lit = create_lit_test(variant, code.build, result.fault, control)
    if lit.text:
        files["test.ll"] = lit.text.encode()
        files["lit.cfg.py"] = render_bundled_template("repro/lit.cfg.py.j2", needs_asserts=lit.needs_asserts).encode()
    is_marked = False
    if result.artifacts.run:
        assembly, is_marked = _mark_assembly(code, result, lit)
        files["repro.s"] = assembly.encode()
    files["case.yaml"] = case.encode()
    files["report.md"] = _render_report(variant, control, result, files, lit, is_marked, notes).encode()
    output.write_files(files)
    return list(files)


def _mark_assembly(code: DeviceCode, result: VariantResult, lit: LitTest) -> tuple[str, bool]:
    assembly, line = locate_fault(code, result.fault)
    if result.fault and line is not None:
        return assembly.mark_line(line, f"{result.outcome}: {result.fault.message}"), True
    if lit.pattern and (line := lit.pattern.find_line(assembly)) is not None:
        return assembly.mark_line(line, lit.pattern.explanation), True
    return assembly.mark_line(None, ""), False


def _render_report(
    variant: Variant,
    control: Control | None,
    result: VariantResult,
    files: dict[str, bytes],
    lit: LitTest,
    is_marked: bool,
    notes: Sequence[str],
) -> str:
    options, (source_name, source) = variant.compile, next(iter(files.items()))
    command = ["harness", "run", "case.yaml"]
    overrides = control.format_overrides(variant) if control else []
    for spec in options.passes:  # The reproducer contains a copy of each pass file.
        if (path := Path(strip_pass_options(spec))).is_absolute():
            overrides = [override.replace(f"{path.parent}/", "") for override in overrides]
    text = "" if source_name.endswith((".o", ".bc")) else source.decode(errors="replace")
    failures = [f"{check.subject}: expected {check.expected}, got {check.actual}" for check in result.failed_checks]
    return render_bundled_template(
        "repro/report.md.j2",
        code=format_code_span,
        block=format_code_block,
        outcome=result.outcome,
        ok=result.outcome is Outcome.OK,
        options=options,
        passes=format_value("passes", options.passes),
        llvm_args=format_value("llvm_args", options.llvm_args),
        llvm=".".join(map(str, find_toolchain(options.toolchain).version)),
        harness=version("amdgcn-harness"),
        actual=describe_fault(result.fault) if result.fault else "\n".join(failures),
        case=files["case.yaml"].decode(),
        command=shlex.join(command),
        control=control and shlex.join([*command, *(token for override in overrides for token in ("--set", override))]),
        lit=lit,
        lit_path=options.toolchain and shlex.quote(str(options.toolchain)),
        is_marked=is_marked,
        files=files,
        source_name=source_name,
        source=text if text.count("\n") <= _MAX_INLINE_SOURCE_LINES else "",
        notes=notes,
    )
