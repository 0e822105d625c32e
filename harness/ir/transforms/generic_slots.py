"""Creates stack slots with generic addresses, and retypes the uses of a private address as generic."""

import re
from collections.abc import Collection

from harness.ir.analysis.data_flow import DataFlow
from harness.ir.instruction import LIFETIME_MARKERS, MEMORY_ACCESSES, Instruction
from harness.ir.syntax import NAME
from harness.ir.transforms.rewriter import Rewriter

_PRIVATE_OPERAND = re.compile(rf'ptr addrspace\(5\)((?: \w+(?:\([^()]*\))?)*) (%{NAME})|"[^"]*"')
# LLVM infers an intrinsic's suffix from its arguments.
_MEMORY_INTRINSIC = re.compile(r"(@llvm\.mem(?:cpy|move|set)(?:\.inline)?)\.p[\w.]+")


def create_generic_slot(rewriter: Rewriter, name: str, value_type: str, code: list[str]) -> str:
    """Append an alloca of `value_type` and its cast to `code`, and return the generic address."""
    slot, address = rewriter.create_unique_name(name, ".slot"), rewriter.create_unique_name(name)
    code += [f"{slot} = alloca {value_type}, addrspace(5)", f"{address} = addrspacecast ptr addrspace(5) {slot} to ptr"]
    return address


def list_private_addresses(data_flow: DataFlow, alloca: Instruction) -> list[str]:
    """Return the result of `alloca` and of every `getelementptr` derived from it."""
    addresses = [alloca.result or ""]
    for address in addresses:
        users = data_flow.users.get(address, ())
        addresses += [user.result for user in users if user.opcode == "getelementptr" and user.result]
    return addresses


def accepts_generic_pointer(user: Instruction, address: str) -> bool:
    values = [operand.value for operand in user.operands]
    if user.opcode == "addrspacecast":
        return re.search(r" to ptr(,|$)", user.text) is not None
    if user.opcode in MEMORY_ACCESSES or user.opcode == "getelementptr":
        del values[user.address_index]
        return address not in values and not any(operand.type.startswith("<") for operand in user.operands[1:])
    return user.calls_prefix(LIFETIME_MARKERS) or _MEMORY_INTRINSIC.match(user.callee or "") is not None


def retype_to_generic(user: Instruction, addresses: Collection[str]) -> str:
    """Return the text of `user`, with each operand that is in `addresses` typed as a generic pointer."""
    if user.opcode == "addrspacecast":
        return f"{user.result} = bitcast ptr {user.operands[0].value} to ptr"
    text = _PRIVATE_OPERAND.sub(lambda use: f"ptr{use[1]} {use[2]}" if use[2] in addresses else use[0], user.text)
    return _MEMORY_INTRINSIC.sub(r"\1", text) if user.callee else text
