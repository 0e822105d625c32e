"""The uses and definitions of an instruction, for the analyses that follow a loaded value through the code."""

from collections.abc import Hashable

from harness.amdgcn.instruction import MCInst, SpecialSgpr
from harness.sim.translate.lowering.emit import get_indices

LOOKAHEAD_LIMIT = 2000
"""The maximum number of instructions that an analysis visits after a load."""
EXEC_HALVES = frozenset({SpecialSgpr.EXEC, SpecialSgpr.EXEC + 1})
_CONDITIONS = {"s_cbranch_scc": "scc", "s_cbranch_vcc": SpecialSgpr.VCC, "s_cbranch_exec": SpecialSgpr.EXEC}
_READ_SCC = ("s_cselect", "s_addc", "s_subb", "s_cmov")
_PRESERVE_SCC = ("s_mov", "s_mul", "s_nop", "s_wait", "s_sleep", "s_delay", "s_clause")


def get_registers(instruction: MCInst, *roles: str) -> frozenset[int]:
    operands = instruction.operands
    return frozenset(index for role in roles if role in operands for index in get_indices(operands[role]))


def is_cmpxchg(mnemonic: str) -> bool:
    return "cmpswap" in mnemonic or "cmpst" in mnemonic


def get_compare_registers(swap: MCInst) -> frozenset[int]:
    """Returns the registers that contain the compare value of the compare-and-swap `swap`."""
    if "cmpst" in swap.mnemonic:
        return get_registers(swap, "data1" if "cmpstore" in swap.mnemonic else "data")
    data = sorted(get_registers(swap, "data"))
    return frozenset(data[len(data) // 2 :])


def get_uses_and_defs(instruction: MCInst) -> tuple[set[Hashable], set[Hashable]]:
    """Returns the registers and spill slots that `instruction` reads as data, and those that it writes."""
    name, operands = instruction.mnemonic, instruction.operands
    uses: set[Hashable] = {*get_registers(instruction, "src0", "src1", "src2", "data", "data1") - EXEC_HALVES}
    defs: set[Hashable] = {*get_registers(instruction, "dst", "carry")}
    if name.startswith("s_cbranch_"):
        return {condition for prefix, condition in _CONDITIONS.items() if name.startswith(prefix)}, set()
    if name.startswith("v_cmpx_") or "_saveexec_" in name:
        defs |= EXEC_HALVES
    # A scalar is spilled to a lane of a vector register, and a vector to a fixed offset in the stack.
    if name == "v_writelane_b32":
        return {*get_registers(instruction, "src0")}, {(operands["dst"], operands["src1"])}
    if name == "v_readlane_b32":
        return {(operands["src0"], operands["src1"])}, defs
    if instruction.encoding in ("mubuf", "scratch") and "address" not in operands:
        offset = instruction.modifiers.get("offset", 0)
        slots: set[Hashable] = {("slot", offset + 4 * index) for index in range(len(uses | defs))}
        return (slots, defs) if defs else (uses, slots)
    if instruction.encoding.startswith("sop"):
        if name.startswith(_READ_SCC):
            uses.add("scc")
        elif not name.startswith(_PRESERVE_SCC):
            defs.add("scc")
    return uses, defs
