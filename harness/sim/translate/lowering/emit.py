"""Micro-ops, and the emitter that builds the list of them for one instruction."""

import struct
from functools import cache
from typing import NamedTuple

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.instruction import MCInst, MCOperand, OperandKind, SpecialSgpr, SpecialSource
from harness.amdgcn.operand_codes import encode_float, sign_extend
from harness.amdgcn.target import Target
from harness.sim.codegen import state
from harness.sim.codegen.floats import BF16, F16, F64
from harness.sim.codegen.opcodes import OPCODES, Opcode
from harness.sim.codegen.state import EXEC, SINK, VGPR_BYTES, ZERO, ZERO_VGPRS, Access, StopReason, get_register_offset
from harness.sim.codegen.values import I64, U32, NativeValue


class UnsupportedError(Exception):
    """Names what the simulator does not model."""


class IllegalInstructionError(Exception):
    """Names the instruction, and the rule of the ISA manual that forbids it."""


class SourceOperand(NamedTuple):
    """Becomes an `EncodedOperand`. `vector` and `scalar` are register offsets."""

    vector: int = ZERO_VGPRS
    scalar: int = ZERO
    literal: int = 0

    def get_dword(self, index: int) -> SourceOperand:
        """Returns dword `index` of a multi-dword operand."""
        if self.vector != ZERO_VGPRS:
            return SourceOperand(vector=self.vector + index * VGPR_BYTES)
        if self.scalar != ZERO:
            return SourceOperand(scalar=self.scalar + index * 4)
        return make_imm(self.literal >> 32 * index & 0xFFFFFFFF)


def make_imm(value: int) -> SourceOperand:
    return SourceOperand(literal=value % (1 << 64))


@cache
def make_reg(offset: int) -> SourceOperand:
    return SourceOperand(scalar=offset) if offset < ZERO_VGPRS else SourceOperand(vector=offset)


class MicroOp(NamedTuple):
    """Becomes an `EncodedMicroOp`. Micro-ops are cached on disk, so it must contain no host address."""

    handler: str
    sources: tuple[SourceOperand, ...] = ()
    results: tuple[int, ...] = ()
    mask: int = EXEC
    immediate: int = 0
    size: int = 0
    access: Access = Access.NONE
    target: str | None = None
    """The name of a handler whose address the micro-op needs."""


def make_halt(reason: StopReason, detail: int = 0) -> MicroOp:
    return MicroOp("halt_wave", (make_imm(detail),), immediate=reason)


class LoweringContext(NamedTuple):
    """The state, besides an instruction's bytes, that determines its semantics."""

    target: Target
    any_float_mode: bool = False
    """The code may run with flushing or directed rounding, so floating-point opcodes must read MODE."""
    indexing: bool = False
    """The instruction is between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`."""
    sram_ecc: bool = False
    """The code may run with SRAM ECC on, where a `d16` load does not preserve the other half of its register."""


def allows_sram_ecc(code: CodeObject) -> bool:
    """Returns whether the `sramecc` setting of `code` is on or "any"."""
    return code.target.supports_sramecc_and_xnack and "sramecc-" not in code.target_features.split(":")


_ABSENT = MCOperand(OperandKind.INTEGER, 0)
_FIRST_INDEX = {OperandKind.SGPR: 0, OperandKind.VGPR: state.FIRST_VGPR, OperandKind.AGPR: state.FIRST_AGPR}
_NAMED_REGISTERS = {
    "scc": state.SCC,
    "vcc": state.VCC,
    "exec": EXEC,
    "m0": state.M0,
    "mode": state.MODE,
    "lane": state.LANE_IDS,
    "zero": ZERO,
}
_APERTURES = {
    SpecialSource.SHARED_BASE: state.SHARED_APERTURE,
    SpecialSource.SHARED_LIMIT: state.SHARED_APERTURE + 0xFFFFFFFF,
    SpecialSource.PRIVATE_BASE: state.PRIVATE_APERTURE,
    SpecialSource.PRIVATE_LIMIT: state.PRIVATE_APERTURE + 0xFFFFFFFF,
}


@cache
def get_indices(operand: MCOperand) -> range:
    """Returns an empty range for a constant."""
    if operand.kind not in _FIRST_INDEX or operand[:2] == (OperandKind.SGPR, SpecialSgpr.NULL):
        return range(0)
    first_index = _FIRST_INDEX[operand.kind] + operand.value
    return range(first_index, first_index + operand.dwords)


def get_halves(instruction: MCInst) -> tuple[MCInst, ...]:
    return instruction.halves or (instruction,)


class Emitter:
    """The micro-ops of one instruction so far, and the modifiers that are not yet applied."""

    def __init__(self, instruction: MCInst, context: LoweringContext) -> None:
        self.context, self.target, self.halves = context, context.target, instruction.halves
        self.mask = EXEC
        self._micro_ops: list[MicroOp] = []
        self._next_temporary = state.TEMPORARIES
        self._modifiers: dict[str, int] = {}
        self.begin_instruction(instruction)

    def begin_instruction(self, instruction: MCInst) -> Emitter:
        """Starts lowering `instruction`, which may be one half of a dual instruction."""
        self.finish_instruction()
        self.mnemonic, self.operands, self.encoding = instruction.mnemonic, instruction.operands, instruction.encoding
        self._modifiers = dict(instruction.modifiers)
        self.dst_override: int | None = None
        """If set, the register offset to which `dst` is written instead. Reads of `dst` are not affected."""
        return self

    def has_modifier(self, modifier: str) -> bool:
        return modifier in self._modifiers

    def take_modifier(self, modifier: str) -> int:
        """Consumes `modifier` and returns its value, or 0. The caller must apply it."""
        return self._modifiers.pop(modifier, 0)

    def set_modifier(self, modifier: str, value: int) -> None:
        """Adds a modifier that the mnemonic implies."""
        self._modifiers[modifier] = value

    def take_bit(self, modifier: str, index: int) -> bool:
        value = self.take_modifier(modifier)
        if remaining_bits := value & ~(1 << index):
            self._modifiers[modifier] = remaining_bits
        return bool(value >> index & 1)

    def take_simm16(self) -> int:
        return sign_extend(self.take_modifier("simm16"), 16)

    def finish_instruction(self) -> list[MicroOp]:
        if self._modifiers:
            raise UnsupportedError(f"{self.mnemonic} with {', '.join(self._modifiers)}")
        return self._micro_ops

    def get_opcode(self, name: str) -> Opcode:
        if name not in OPCODES:
            raise UnsupportedError(self.mnemonic + (" with clamp" if name.endswith(".clamp") else ""))
        return OPCODES[name]

    def get_source(self, role: str, value_type: type[NativeValue] = U32) -> SourceOperand:
        """Returns the operand for `role`; an absent one reads as 0. `value_type` selects a constant's encoding."""
        if role in _NAMED_REGISTERS:
            return make_reg(_NAMED_REGISTERS[role])
        if role == "simm16":
            return make_imm(self.take_simm16())
        if role == "uimm16":
            return make_imm(self.take_modifier("simm16"))
        if role in ("bitop3", "neg_lo"):
            return make_imm(self.take_modifier(role))
        operand = self.operands.get(role, _ABSENT)
        if operand.kind in _FIRST_INDEX:
            return make_reg(self._get_offset(role)) if get_indices(operand) else SourceOperand()
        if operand.kind is OperandKind.SOURCE:
            if operand.value == SpecialSource.SCC:
                return make_reg(state.SCC)
            if operand.value not in _APERTURES:
                raise UnsupportedError(f"the source {SpecialSource(operand.value).name.lower()}")
            return make_imm(_APERTURES[SpecialSource(operand.value)])
        return make_imm(_encode_constant(operand, value_type))

    def get_result(self, role: str) -> int:
        if role == "dst" and self.dst_override is not None:
            return self.dst_override
        indices = get_indices(self.operands[role]) if role in self.operands else ()
        if self.target.wave_size == 32 and SpecialSgpr.EXEC + 1 in indices:
            raise UnsupportedError("a write to exec_hi in wave32 mode")
        return self._get_offset(role)

    def _get_offset(self, role: str) -> int:
        if role in _NAMED_REGISTERS:
            return _NAMED_REGISTERS[role]
        if role not in self.operands:
            raise UnsupportedError(f"{self.mnemonic} with {', '.join(self._modifiers) or 'no ' + role}")
        indices = get_indices(self.operands[role])
        if indices.stop > state.REGISTER_COUNT:
            raise UnsupportedError(f"{self.mnemonic} with out-of-range registers in {role}")
        return get_register_offset(indices.start) if indices else SINK

    def allocate_temp(self, dwords: int = 1) -> int:
        offset = self._next_temporary
        self._next_temporary += dwords * VGPR_BYTES
        if self._next_temporary > state.VGPRS:
            raise UnsupportedError(f"{self.mnemonic} with too many modifiers")
        return offset

    def add_op(self, micro_op: MicroOp) -> None:
        self._micro_ops.append(micro_op if micro_op.mask == self.mask else micro_op._replace(mask=self.mask))

    def emit_op(self, handler: str, *sources: SourceOperand, destinations: int | tuple[int, ...] = ()) -> None:
        self.add_op(MicroOp(handler, sources, destinations if isinstance(destinations, tuple) else (destinations,)))

    def emit_value(self, name: str, *sources: SourceOperand | int) -> SourceOperand:
        """Emits the vector opcode `name`, and returns the temporary that contains its result."""
        opcode = OPCODES[name]
        result = self.allocate_temp(2 if opcode.result_types[0].bits == 64 else 1)
        operands = (make_imm(source) if isinstance(source, int) else source for source in sources)
        self.emit_op(opcode.handler, *operands, destinations=result)
        return make_reg(result)

    def emit_bfe(self, source: SourceOperand, start: int, width: int, signed: bool = False) -> SourceOperand:
        return self.emit_value("v_bfe_i32" if signed else "v_bfe_u32", source, start, width)

    def emit_bfi(
        self, value: SourceOperand, start: int, width: int, background: SourceOperand, destination: int
    ) -> None:
        self.emit_op(
            "insert_b32",
            value,
            make_imm(start),
            make_imm((1 << width) - 1 << start),
            background,
            destinations=destination,
        )


def _encode_constant(operand: MCOperand, value_type: type[NativeValue]) -> int:
    if operand.kind is OperandKind.FLOAT and value_type.bits < 64:
        (value,) = struct.unpack("<d", operand.value.to_bytes(8, "little"))
        bits = encode_float("e" if value_type is F16 else "f", value)
        return bits >> 16 if value_type is BF16 else bits
    if operand.kind is OperandKind.LITERAL and value_type is F64:
        return operand.value << 32
    if operand.kind is OperandKind.LITERAL and value_type is I64:
        return sign_extend(operand.value, 32)
    return operand.value
