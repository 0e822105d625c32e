"""
FileCheck patterns that detect a fault in assembly, and that any correct compiler's output should pass.

A pattern is only proposed for a fault that execution has already detected.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.amdgcn.target import Target
from harness.core.fault_kinds import FaultKind
from harness.core.results import Execution, Fault, Outcome
from harness.triage.repro.assembly import Assembly
from harness.workloads.kernel.workload import KernelWorkload

_REGISTER = re.compile(r"\b([sva])(?:\d+|\[\d+:\d+\])")
_STACK_REGISTERS = ("s32", "s33")
_READS_SCC = re.compile(r"s_(cselect|cbranch_scc|cmov|addc|subb)|.*\bscc\b")
_WRITES_SCC = re.compile(r"s_(lsh[lr]|ashr|add|addk|sub|and|or|xor|andn2|orn2|not|min|max|bfe|abs)_[biu](32|64) ")
_NEXT_LINE = ".*[[:space:]]+"


@dataclass(frozen=True)
class FailureContext:
    kernel: KernelWorkload
    target: Target
    fault: Fault
    execution: Execution
    assembly: Assembly
    line: int | None
    """The index of the faulting instruction in `assembly.lines`."""
    dynamic_allocas: tuple[str, ...]
    """The functions on the call stack that have a dynamic alloca."""
    control_has_other_toolchain: bool


@dataclass(frozen=True)
class FileCheckPattern:
    explanation: str
    function: str
    regex: str
    """A POSIX regular expression."""
    must_match: bool = False

    def passes_on(self, assembly: Assembly) -> bool:
        """Return whether FileCheck would accept `assembly`."""
        return self.function in assembly.functions and (self.find_line(assembly) is not None) == self.must_match

    def find_line(self, assembly: Assembly) -> int | None:
        """Return the index of the line on which the first match of `regex` ends, or None."""
        if not (body := assembly.functions.get(self.function)):
            return None
        text = "\n".join(assembly.lines[min(body) : max(body) + 1])
        match = re.search(self.regex.replace("[[:space:]]", r"\s"), text, re.MULTILINE)
        return min(body) + text.count("\n", 0, match.end()) if match else None


def propose_patterns(context: FailureContext) -> Iterator[FileCheckPattern]:
    for propose in (_propose_instruction, _propose_unscaled_alloca, _propose_clobbered_scc, _propose_wrong_constant):
        yield from propose(context)


def _propose_instruction(context: FailureContext) -> Iterator[FileCheckPattern]:
    fault, line = context.fault, context.line
    if not context.control_has_other_toolchain or fault.function is None or line is None:
        return
    body = context.assembly.functions.get(fault.function, {})
    if fault.kind is FaultKind.CLOBBERED_REGISTER:
        destinations = {index: text.partition(",")[0] for index, text in body.items() if index < line}
        writes = [index for index, text in destinations.items() if text.endswith(f" {fault.register}")]
        line = max(writes, default=line)
    if line in body:
        explanation = f"`{body[line]}` leads to the fault, and the control's toolchain emits no such instruction."
        yield FileCheckPattern(explanation, fault.function, f"{_generalize_registers(body[line])}$")


def _propose_unscaled_alloca(context: FailureContext) -> Iterator[FileCheckPattern]:
    fault, target = context.fault, context.target
    if fault.outcome is not Outcome.MEMORY_FAULT or fault.space != "private" or target.architected_flat_scratch:
        return
    shift = target.wave_size.bit_length() - 1
    # Static slots are shifted from the frame pointer, s33, so the pattern excludes it.
    register = "s([0-9]|[0-24-9][0-9]|3[0-24-9]|10[0-9])"
    regex = f"s_lshr_b32 s[0-9]+, {register}, {shift}$|v_lshrrev_b32[_a-z0-9]* v[0-9]+, {shift}, {register}$"
    for function in context.dynamic_allocas:
        explanation = (
            f"The stack pointer counts bytes for the entire wave, so it must be shifted right by {shift} "
            "before it is used as the address of a lane's dynamic alloca."
        )
        yield FileCheckPattern(explanation, function, regex, must_match=True)


def _propose_clobbered_scc(context: FailureContext) -> Iterator[FileCheckPattern]:
    for function, body in context.assembly.functions.items():
        for start in (index for index, text in body.items() if text.startswith("s_cmp")):
            end = start + 1
            while end in body and not (_READS_SCC.match(body[end]) or _WRITES_SCC.match(body[end])):
                end += 1
            if end in body and not _READS_SCC.match(body[end]):
                mnemonics = [body[index].partition(" ")[0] for index in range(start, end + 1)]
                explanation = f"`{body[end]}` overwrites SCC before anything reads the result of `{body[start]}`."
                yield FileCheckPattern(explanation, function, _NEXT_LINE.join(mnemonics))


def _propose_wrong_constant(context: FailureContext) -> Iterator[FileCheckPattern]:
    """Detect that the only global store writes a constant that no element of the result should have."""
    stores = [
        (function, index)
        for function, body in context.assembly.functions.items()
        for index, text in body.items()
        if text.startswith(("global_store", "flat_store"))
    ]
    if context.fault.outcome is not Outcome.WRONG_RESULT or len(stores) != 1:
        return
    function, store = stores[0]
    body = context.assembly.functions[function]
    data = re.match(r"\w+_store_(?:dword|b32) [^,]+, (v\d+)", body[store])
    writes = [index for index, text in body.items() if data and re.match(rf"v_\w+ {data[1]},", text)]
    constant = len(writes) == 1 and re.fullmatch(r"v_mov_b32_e32 v\d+, (-?\d+|0x\w+)", body[writes[0]])
    if not constant or not (value := int(constant[1], 0) % 2**32):  # Correct code uses zeros in addresses.
        return
    buffers = [
        (np.ravel(context.execution.args[index]).view("u4"), np.ravel(expected.values).view("u4"))
        for index, expected in context.kernel.expected.items()
        if expected.values.itemsize == 4
    ]
    if any(value in actual for actual, _ in buffers) and not any(value in expected for _, expected in buffers):
        explanation = f"The result is folded to the constant {constant[1]}, which is wrong."
        yield FileCheckPattern(explanation, function, f"{_generalize_registers(constant[0])}$")


def _generalize_registers(instruction: str) -> str:
    """Return a regular expression for `instruction` that matches any register, except for the stack registers."""
    tokens = re.split(r"(\b[sva](?:\d+\b|\[\d+:\d+\]))", instruction)
    return "".join(
        f"{token[0]}[^, ]+"
        if _REGISTER.fullmatch(token) and token not in _STACK_REGISTERS
        else re.sub(r"([][().|*+?^$\\{}])", r"\\\1", token)
        for token in tokens
    )
