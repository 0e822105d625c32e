"""Divergence analysis: finds the values that may differ between lanes, through data or control dependence."""

import re
from collections.abc import Collection
from itertools import chain

from harness.ir.analysis.control_flow import ControlFlow, Cycle
from harness.ir.analysis.joins import JoinAnalysis
from harness.ir.function import Block, Function
from harness.ir.instruction import Instruction
from harness.ir.naming import restore_name

_ALWAYS_UNIFORM = re.compile(
    r"@llvm\.amdgcn\.(?:read(?:first)?lane|ballot|[if]cmp|if\.break|wave\.reduce|workgroup\.id|wavefrontsize|s\.getpc"
    r"|dispatch\.id|lds\.kernel\.id|groupstaticsize|(?:implicitarg|dispatch|queue|kernarg\.segment)\.ptr)\b"
)
# Of the target's intrinsics, only those listed are known to give equal results for equal operands.
_PRESERVES_UNIFORM = re.compile(
    r"@llvm\.(?!amdgcn\.|r600\.|masked\.|vp\.|experimental\.vp\.)"
    r"|@llvm\.amdgcn\.(?:[su]bfe|mul(?:hi)?\.[iu]24|alignbyte|perm|rcp|rsq|sqrt|fract|fmed3|class|is\.(?:shared|private))\b"
)
_PER_LANE_RESULT = frozenset({"atomicrmw", "cmpxchg", "va_arg", "landingpad", "catchswitch"})
_CONTROL_PREFIX = "a branch on"
_MAY_BE_PRIVATE = frozenset({"ptr", "ptr addrspace(5)"})


class Divergence:
    """Conservatively divergent. `assume_uniform` lists prefixes of callees that are not sources of divergence."""

    def __init__(self, function: Function, assume_uniform: tuple[str, ...] = ()) -> None:
        self.control = ControlFlow(function)
        self._joins = JoinAnalysis(self.control)
        self._users = function.users()
        self._parents = function.parents()
        self._causes: dict[Instruction, str] = {}
        self._values: dict[str, str] = {}
        self._pending: list[Instruction] = []
        self._loops: set[Cycle] = set()
        self._temporal_causes: dict[tuple[str, Instruction], str] = {}
        self._irreducible = [loop for loop in self.control.loops if loop.entries[1:]]

        for parameter in () if function.is_kernel else function.parameters:
            if "inreg" not in parameter.attributes:
                self._propagate_to_users(parameter.value, f"the parameter {restore_name(parameter.value)}")
        for instruction in function.iter_instructions():
            if (source := _describe_source(instruction)) and not instruction.calls_prefix(assume_uniform):
                self._mark_divergent(instruction, source)
        while self._pending:
            instruction = self._pending.pop()
            block, cause = self._parents[instruction], self._causes[instruction]
            if instruction.result:
                self._propagate_to_users(instruction.result, cause)
            if instruction is block.terminator and self.control.successors[block][1:]:
                cause = cause if _CONTROL_PREFIX in cause else f"{_CONTROL_PREFIX} {cause}"
                self._propagate_control_divergence(*self._joins.analyze_branch(block), cause)

    def get_cause(self, instruction: Instruction) -> str | None:
        """Describe why the result or branch of `instruction` is divergent. Return None if it is uniform."""
        return self._causes.get(instruction)

    def get_cause_at_use(self, value: str, user: Instruction) -> str | None:
        """Describe why `value` is divergent at `user`, including temporal divergence after a divergent loop exit."""
        return self._values.get(value) or self._temporal_causes.get((value, user))

    def _mark_divergent(self, instruction: Instruction, cause: str) -> None:
        if instruction in self._causes or self._parents[instruction] not in self.control.reachable:
            return
        if not _ALWAYS_UNIFORM.match(instruction.callee or ""):
            self._causes[instruction] = cause
            self._pending.append(instruction)

    def _propagate_to_users(self, value: str, cause: str) -> None:
        self._values[value] = cause
        for user in self._users.get(value, ()):
            self._mark_divergent(user, cause)

    def _propagate_control_divergence(self, joins: Collection[Block], loops: Collection[Cycle], cause: str) -> None:
        for phi in (phi for block in joins for phi in block.phis):
            if len({value for value, _ in phi.incoming}) > 1:
                self._mark_divergent(phi, cause)
        # Diverged lanes may execute an irreducible cycle without reconverging.
        cycles, self._irreducible = self._irreducible, []
        for instruction in chain.from_iterable(map(self._list_definitions, cycles)):
            self._mark_divergent(instruction, cause)
        for loop in (*loops, *cycles):
            if loop not in self._loops:
                self._loops.add(loop)
                self._propagate_temporal_divergence(loop, cause)

    def _propagate_temporal_divergence(self, loop: Cycle, cause: str) -> None:
        for value in (definition.result or "" for definition in self._list_definitions(loop)):
            for user in self._users.get(value, ()):
                if self._parents[user] not in loop.blocks:
                    self._temporal_causes[value, user] = cause
                    self._mark_divergent(user, cause)
        self._propagate_control_divergence(*self._joins.analyze_loop_exits(loop), cause)

    def _list_definitions(self, loop: Cycle) -> list[Instruction]:
        blocks = sorted(loop.blocks, key=self.control.reachable.__getitem__)
        return [instruction for block in blocks for instruction in block.instructions if instruction.result]


def _describe_source(instruction: Instruction) -> str | None:
    """Describe `instruction` if it is a source of divergence, even with uniform operands. Otherwise return None."""
    name = restore_name(instruction.result or "")
    if callee := instruction.callee:
        return None if _PRESERVES_UNIFORM.match(callee) else f"the call to {restore_name(callee).removeprefix('@')}"
    if instruction.opcode in _PER_LANE_RESULT:
        return f"the {instruction.opcode} {name}"
    if instruction.opcode == "load" and instruction.operands[0].type in _MAY_BE_PRIVATE:
        return f"the load {name}, which may read private memory"
    return None
