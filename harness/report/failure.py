"""Faults and failed expectations as plain text."""

import textwrap

from harness.core.results import Fault, Outcome
lazy from harness.execution.result import VariantResult


def describe_fault(fault: Fault) -> str:
    thread = {"group": fault.group, "wave": fault.wave, "lane": fault.lane}
    access = [fault.space, fault.access, None if fault.address is None else f"at {fault.address:#x} ({fault.address})"]
    offset = "" if fault.offset is None else f"+{fault.offset:#x}"
    details = {
        "function": fault.function and fault.function + offset,
        "source": fault.source,
        "instruction": fault.instruction,
        "thread": ", ".join(f"{name} {index}" for name, index in thread.items() if index is not None),
        "access": " ".join(filter(None, access)),
        "call stack": "\n".join(fault.call_stack),
        "listing": "\n".join(fault.listing),
    }
    lines = [f"{fault.outcome}: " + fault.message.replace("\n", "\n  ")]
    lines += [f"  {label:<13}" + text.replace("\n", "\n" + " " * 15) for label, text in details.items() if text]
    return "\n".join(lines)


def describe_cost(instructions: int, seconds: dict[str, float]) -> str:
    times = ", ".join(f"{stage} {duration:.3f} s" for stage, duration in seconds.items())
    return f"{instructions:,} wave-instructions; {times}"


def describe_failure(result: VariantResult) -> str:
    commands = (f"{name}: {command}" for name, command in result.commands.items())
    return "\n".join([describe_failed_checks(result), *commands])


def describe_failed_checks(result: VariantResult) -> str:
    """Return the error, every failed check with its source location, and the fault."""
    parts = [result.error] if result.error else []
    for check in result.failed_checks:
        parts.append(f"{result.file}:{check.line}: {check.subject}: expected {check.expected}, seen {check.actual}")
    if result.bug and result.outcome is Outcome.OK:
        parts.append(f"The known bug {result.bug} did not reproduce. If it is fixed, remove or narrow its rule.")
    if result.fault:
        parts.append(textwrap.indent(describe_fault(result.fault), "  "))
    return "\n".join(parts)
