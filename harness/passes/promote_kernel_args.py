"""`promote-kernel-args`: makes a kernel's generic pointers global, since the host can pass no others."""

from dataclasses import dataclass
from typing import ClassVar

from harness.ir import ControlFlow, Instruction, Module, Operand, Rewriter
from harness.ir.syntax import split_top_level
from harness.passes.base import Pass, Remark

_GLOBAL = "ptr addrspace(1)"
_ADDRESS_FIELD = {"getelementptr": 1, "load": 1, "store": 1, "atomicrmw": 0, "cmpxchg": 0}
"""For each opcode, the index of the comma-separated field that contains the address."""


@dataclass(frozen=True)
class PromoteKernelArgs(Pass):
    """Retypes each `ptr` parameter of a kernel, and its offsets and accesses. Other uses get a cast to generic."""

    name: ClassVar[str] = "promote-kernel-args"
    faulty: bool = False
    """Promote the pointers of every function, although a caller may pass a private or LDS address."""

    def run(self, module: Module) -> list[Remark]:
        for function in module.definitions:
            if (function.is_kernel or self.faulty) and any(map(_is_generic, function.parameters)):
                _promote_parameters(Rewriter(module, function))
        return []


def _is_generic(parameter: Operand) -> bool:
    return parameter.type == "ptr" and not any(name.startswith(("byref(", "byval(")) for name in parameter.attributes)


def _promote_parameters(rewriter: Rewriter) -> None:
    function = rewriter.function
    names = [parameter.value for parameter in function.parameters if _is_generic(parameter)]
    renames = {name: rewriter.create_unique_name(name, ".global") for name in names}
    generic_casts: list[Instruction] = []

    def format_generic_cast(name: str) -> str:
        return f"{name} = addrspacecast {_GLOBAL} {renames[name]} to ptr"

    for instruction in [user for block in ControlFlow(function).reachable for user in block.instructions]:
        text = _retype_address(instruction, renames)
        if text and instruction.opcode == "getelementptr" and (name := instruction.result):
            renames[name] = rewriter.create_unique_name(name, ".global")
            rewriter.insert_before(instruction, renames[name] + text.removeprefix(name))
            generic_casts += rewriter.replace_instruction(instruction, format_generic_cast(name))
        elif text:
            rewriter.replace_instruction(instruction, text)

    if function.is_kernel:
        function.set_parameters(
            parameter._replace(type=_GLOBAL, value=renames[parameter.value]) if _is_generic(parameter) else parameter
            for parameter in function.parameters
        )
        generic_casts += rewriter.insert_at_entry(*map(format_generic_cast, names))
    else:
        rewriter.insert_at_entry(*(f"{renames[name]} = addrspacecast ptr {name} to {_GLOBAL}" for name in names))

    used_names = {name for instruction in function.iter_instructions() for name in instruction.uses}
    rewriter.erase_instructions(*(cast for cast in generic_casts if cast.result not in used_names))


def _retype_address(instruction: Instruction, renames: dict[str, str]) -> str | None:
    """Return the text of `instruction` with the global pointer that `renames` has for its address, if any."""
    if (index := _ADDRESS_FIELD.get(instruction.opcode)) is None or renames.keys().isdisjoint(instruction.uses):
        return None
    fields, operands = split_top_level(instruction.text, ", "), instruction.operands
    address = operands[instruction.address_index].value
    returns_vector = instruction.opcode == "getelementptr" and any(operand.type[0] == "<" for operand in operands)
    if address not in renames or returns_vector:
        return None
    fields[index] = fields[index].replace(f"ptr {address}", f"{_GLOBAL} {renames[address]}", 1)
    return ", ".join(fields)
