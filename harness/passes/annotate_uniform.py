"""`annotate-uniform`: marks the loads that can be selected as scalar loads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from harness.ir import ControlFlow, Function, Instruction, Module, Rewriter
from harness.ir.analysis.divergence import Divergence
from harness.ir.analysis.graph import search_depth_first
from harness.ir.analysis.uniform_marks import UNIFORM, find_divergence_cause
from harness.ir.instruction import LIFETIME_MARKERS
from harness.passes.base import Pass, Remark

_NO_CLOBBER = "amdgpu.noclobber"
_GLOBAL = "ptr addrspace(1)"
_SCALAR_MEMORY = frozenset({_GLOBAL, "ptr addrspace(4)", "ptr addrspace(6)"})
_NEVER_GLOBAL = frozenset({"ptr addrspace(3)", "ptr addrspace(5)"})
_READ_ONLY = re.compile(r"memory\((?:(?:\w+: )?(?:none|read)(?:, )?)+\)")


@dataclass(frozen=True)
class AnnotateUniform(Pass):
    """Adds `!amdgpu.uniform` to uniform load addresses, and `!amdgpu.noclobber` to a kernel's unclobbered loads."""

    name: ClassVar[str] = "annotate-uniform"
    faulty: bool = False
    """Treat the work-item id as uniform."""

    def run(self, module: Module) -> list[Remark]:
        groups = module.attribute_groups()
        attributes = {callee.reference: groups.get(callee.attribute_group or "", ()) for callee in module.functions}
        read_only_names = {name for name, group in attributes.items() if any(map(_READ_ONLY.fullmatch, group))}
        for function in module.definitions:
            rewriter = Rewriter(module, function)
            for instruction, kinds in self._compute_marks(function, read_only_names).items():
                attachments = (f", !{kind} !{{}}" for kind in sorted(kinds) if not instruction.get_attachment(kind))
                rewriter.replace_instruction(instruction, instruction.text + "".join(attachments))
        return []

    def _compute_marks(self, function: Function, read_only: set[str]) -> dict[Instruction, set[str]]:
        loads = [load for load in function.iter_instructions() if _is_simple_load(load)]
        loads = [load for load in loads if load.operands[0].type in _SCALAR_MEMORY]
        if not loads:
            return {}
        divergence = Divergence(function, ("@llvm.amdgcn.workitem.id.",) if self.faulty else ())
        definitions, users, parents = function.definitions(), function.users(), function.parents()
        unclobbered_loads = set(_find_unclobbered(divergence.control, read_only)) if function.is_kernel else set()
        marks: dict[Instruction, set[str]] = {}
        for load in loads:
            pointer_type, address, _ = load.operands[0]
            if divergence.get_cause_at_use(address, load) or parents[load] not in divergence.control.reachable:
                continue
            if (source := definitions.get(address)) and not find_divergence_cause(divergence, source, users[address]):
                marks.setdefault(source, set()).add(UNIFORM)
            if pointer_type == _GLOBAL and load in unclobbered_loads:
                marks.setdefault(load, set()).add(_NO_CLOBBER)
        return marks


def _is_simple_load(instruction: Instruction) -> bool:
    return instruction.opcode == "load" and not instruction.has_flag("atomic") and not instruction.has_flag("volatile")


def _find_unclobbered(control: ControlFlow, read_only: set[str]) -> Iterator[Instruction]:
    """Yield the instructions that no global write or synchronisation precedes. Scalar loads miss vector stores."""

    def may_write(instruction: Instruction) -> bool:
        if callee := instruction.callee:
            return callee not in read_only and not callee.startswith(LIFETIME_MARKERS)
        if instruction.opcode == "store":
            return instruction.has_flag("atomic") or instruction.operands[1].type not in _NEVER_GLOBAL
        if instruction.opcode == "load":
            return not _is_simple_load(instruction)
        return instruction.opcode in ("atomicrmw", "cmpxchg", "fence", "va_arg")

    writing_blocks = [block for block in control.reachable if any(map(may_write, block.instructions))]
    roots = (successor for block in writing_blocks for successor in control.successors[block])
    clobbered_blocks, _ = search_depth_first(roots, control.successors)
    for block in control.reachable:
        for instruction in () if block in clobbered_blocks else block.instructions:
            if may_write(instruction):
                break
            yield instruction
