"""Writes a reproducer's `case.yaml` and the files that it references."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from harness.core.files import read_file
from harness.core.options import SETTING_KEYS, CompileOptions, SimulationOptions, ValueType
from harness.core.pass_specs import relocate_pass
from harness.execution.expectation import Expectation
from harness.execution.variant import Variant
from harness.passes.loader import list_imported_files
from harness.spec.settings import format_value
from harness.workloads.case_writer import CaseWriter, format_case


def format_reproducer_case(variant: Variant, writer: CaseWriter, description: str, *, with_rules: bool) -> str:
    """Return a case that expects `ok` or, `with_rules`, the variant's expectations. Adds its files to `writer`."""
    (source_key, source), *workload_keys = variant.workload.export_case(writer, variant.compile).items()
    case = {"description": description, source_key: source, **_serialize_settings(variant), **dict(workload_keys)}
    if variant.compile.passes:
        copy = partial(_copy_pass_file, files=writer.files)
        case["passes"] = [relocate_pass(spec, copy) for spec in variant.compile.passes]
    if with_rules and (rules := _serialize_rules(variant.expectation)):
        case["expect"] = rules
    return format_case(case)


def _serialize_settings(variant: Variant) -> dict[str, Any]:
    defaults = asdict(CompileOptions()) | asdict(SimulationOptions())
    values = asdict(variant.compile) | asdict(variant.simulation)
    return {
        key: format_value(key, value) if SETTING_KEYS[key].value_type is ValueType.ARGUMENTS else value
        for key, value in values.items()
        if (value != defaults[key] or key in ("opt", "target")) and not key.startswith("trace")
    }


def _copy_pass_file(path: str, files: dict[str, bytes]) -> str:
    """Add the pass at `path` and the modules that it imports from its directory. Returns the copy's relative path."""
    file, directory, prefix = Path(path), Path(path).resolve().parent, ""
    modules = (module for module in list_imported_files(file) if module.is_relative_to(directory))
    copies = {file.name: read_file(file)}
    copies |= {str(module.relative_to(directory)): read_file(module) for module in modules}
    while any(files.get(prefix + name, data) != data for name, data in copies.items()):
        prefix += "other/"
    files |= {prefix + name: data for name, data in copies.items()}
    return prefix + file.name


def _serialize_rules(expectation: Expectation) -> list[dict[str, Any]]:
    rules: list[dict[str, Any]] = []
    for rule in expectation.metadata:
        field, values = rule.constraint.field, list(rule.constraint.alternatives)
        metadata = {"metadata": {rule.pattern: {field: values}}}
        rules.append({field: {rule.pattern: values[0]}} if rule.includes_absent else metadata)
    if expectation.peak_stack:
        rules.append({"peak_stack": list(expectation.peak_stack.alternatives)})
    for file_check in expectation.file_checks:
        directives = "\n".join(file_check.directives)
        pass_spec = file_check.after and relocate_pass(file_check.after, lambda path: Path(path).name)
        rules.append({"check_ir": {pass_spec: directives}} if pass_spec else {"check_assembly": directives})
    if not expectation.bug and expectation.outcomes != Expectation.outcomes:
        rules.append({"outcome": [outcome.value for outcome in expectation.outcomes]})
    return rules
