"""Statically checks `!amdgpu.uniform`, which the backend trusts without verification."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.ir.analysis.divergence import Divergence
from harness.ir.instruction import Instruction
from harness.ir.module import Module
from harness.ir.naming import restore_name

UNIFORM = "amdgpu.uniform"


@dataclass(frozen=True)
class FalseUniform:
    function: str
    block: str
    value: str | None
    """The marked address. None for a marked instruction with no result, such as a branch."""
    cause: str

    def __str__(self) -> str:
        subject = f"{self.value or 'an instruction'} in block {self.block}"
        return f"{self.function}: {subject} is marked {UNIFORM}, but depends on {self.cause}"


def find_false_uniforms(ir: str) -> list[FalseUniform]:
    violations = []
    for function in Module(ir).definitions if f"!{UNIFORM}" in ir else ():
        divergence, users = Divergence(function), function.users()
        for block in divergence.control.reachable:
            for subject in (instruction for instruction in block.instructions if instruction.get_attachment(UNIFORM)):
                if cause := find_divergence_cause(divergence, subject, users.get(subject.result or "", ())):
                    value = subject.result and restore_name(subject.result)
                    violations.append(FalseUniform(function.name, restore_name(block.name), value, cause))
    return violations


def find_divergence_cause(divergence: Divergence, subject: Instruction, users: Iterable[Instruction]) -> str | None:
    """Describe why `subject` is divergent, at its definition or at any load among `users`. None if it is uniform."""
    load_causes = (divergence.get_cause_at_use(subject.result or "", user) for user in users if user.opcode == "load")
    return divergence.get_cause(subject) or next(filter(None, load_causes), None)
