"""Infers one opcode's shape: a valid instruction first, then its operands, then its modifiers."""

import re

from harness.amdgcn.instruction import OP_SEL_BITS
from harness.amdgcn.tables import OpcodeShape
from harness.amdgcn.tables.layout import Format, Generation, Modifier
from opcode_tables.disassembler import Disassembly, QueryCoroutine, query_encodings
from opcode_tables.operands import infer_operands

OPAQUE = re.compile(
    r"v_mfma|v_smfmac|v_wmma|v_swmmac|global_load_tr_|v_interp|l?ds_(param|direct)_load|exp|tbuffer_|image_"
)
"""Instructions of which only the mnemonic is decoded."""
MODIFIER_TEXT = {
    "neg": r" -[sv]",
    "abs": r"\|",
    "omod": r"mul:",
    "dpp_ctrl": r"row_newbcast|row_share",
    "simm16": r"",
    "probe": r"^s_atc_probe|^s_\w*prefetch_",
    "message": r"^s_sendmsg_rtn",
    "offset": r"\boffset:|^s_",
}
"""The regex that identifies each modifier in assembly, if it is not the modifier's name."""


def infer_opcode(
    layout: Format, key: int, generation: Generation
) -> QueryCoroutine[tuple[str, OpcodeShape | None] | None]:
    identity = layout.mask | layout.key_mask
    disassemblies = yield [layout.match | key | seed for seed in layout.seeds]
    base = next(
        (candidate for candidate in disassemblies if candidate and candidate.word & identity == layout.match | key),
        None,
    )
    if base is None:
        return None
    mnemonic = " ".join(half.split()[0] for half in base.text.split("::"))
    if OPAQUE.match(mnemonic):
        return mnemonic, None

    operands = yield from infer_operands(layout, base, generation)
    used_mask = layout.mask
    for _, slot, *_ in operands:
        used_mask |= layout.slots[slot].mask if slot in layout.slots else 0
    halves = {OP_SEL_BITS[role] for role, _, _, accepts, _ in operands if "h" in accepts}
    modifiers = yield from infer_modifiers(layout, base, used_mask, halves)
    for modifier in modifiers:
        used_mask |= modifier.mask
    op_sel_count = 0
    if select := next((modifier for modifier in modifiers if modifier.name == "op_sel"), None):
        [selected] = yield [base.word | select.mask]
        match = selected and re.search(r"op_sel:\[(.*?)\]", selected.text)
        op_sel_count = match[1].count(",") + 1 if match else 0
    return mnemonic, (
        operands,
        [modifier.key for modifier in modifiers],
        base.word & ~used_mask & ~identity,
        op_sel_count,
    )


def infer_modifiers(
    layout: Format, base: Disassembly, used_mask: int, halves: set[int]
) -> QueryCoroutine[list[Modifier]]:
    mnemonic = base.mnemonic
    candidates = [modifier for modifier in layout.modifiers if not modifier.mask & used_mask]
    encodings = {modifier.key: base.word ^ get_lowest_bit(modifier.mask & ~layout.key_mask) for modifier in candidates}
    disassemblies = yield from query_encodings(dict(encodings))
    prints_scopes = any(" sc1" in disassembly.text for disassembly in disassemblies.values())

    def is_present(modifier: Modifier) -> bool:
        if modifier.name == "op_sel" and modifier.position in halves:
            return True  # It may be printed only as a VGPR's `.h`.
        pattern = MODIFIER_TEXT.get(modifier.name, rf"\b{modifier.name}\b")
        # The compiler sets buffer_wbl2's cache policy, which gfx90a's assembly omits.
        is_unprinted = mnemonic == "buffer_wbl2" and modifier.name in ("glc", "slc", "scc") and not prints_scopes
        if not modifier.mask & ~layout.key_mask:
            return bool(base.word & modifier.mask and (is_unprinted or re.search(pattern, base.text)))
        changed = disassemblies.get(modifier.key)
        if not changed or changed.word != encodings[modifier.key]:
            return False
        if changed.text == base.text:
            return is_unprinted
        return bool(re.search(pattern, changed.text) or re.search(pattern, base.text))

    return list(filter(is_present, candidates))


def get_lowest_bit(mask: int) -> int:
    return mask & -mask
