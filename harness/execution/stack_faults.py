"""Attributes an out-of-bounds private address to a dynamic alloca. The outcome never depends on this."""

from contextlib import suppress
from dataclasses import replace

from harness.compiler.build import Build
from harness.core.results import Fault, FaultError, Outcome


def add_stack_cause(fault: Fault, build: Build) -> Fault:
    suspects = {}
    if fault.outcome is Outcome.MEMORY_FAULT and fault.space == "private":
        with suppress(FaultError):
            suspects = find_dynamic_allocas(fault, build)
    if not suspects:
        return fault
    function, allocas = next(iter(suspects.items()))
    target, effect = build.target, "the fixed stack size leaves such an alloca out"
    if not target.architected_flat_scratch and (offset := (fault.address or 0) // target.wave_size):
        effect += f"; if its address was not divided by the {target.wave_size} lanes, "
        effect += f"the offset meant is about {offset:,}"
    return replace(fault, message=f"{fault.message}\nin {function}, {'; '.join(allocas)}\n{effect}")


def list_stack_functions(fault: Fault) -> list[str]:
    """Innermost first."""
    return [frame.rpartition("+")[0] for frame in fault.call_stack]


def find_dynamic_allocas(fault: Fault, build: Build) -> dict[str, list[str]]:
    """The dynamic allocas of each function on the fault's call stack that has any, innermost first."""
    return {name: allocas for name in list_stack_functions(fault) if (allocas := build.dynamic_allocas.get(name))}
