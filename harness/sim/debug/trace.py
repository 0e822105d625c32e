"""Prints each instruction that a wave executes, with the registers that it changed and the addresses that it used."""

import ctypes
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.instruction import VECTOR_MEMORY_ENCODINGS
from harness.core.options import SimulationOptions
from harness.errors import InputError
from harness.sim.codegen import state
from harness.sim.codegen.state import DATA, FIRST_VGPR, VALID_BITS, AccessPattern, EncodedMicroOp, Space, Wave
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import format_register, resolve_arena_offset
from harness.sim.translate.micro_ops import unpack_registers

_SCALAR_COUNT = state.get_scalar_index(state.SCC) + 1
_MAX_LISTED_LANES = 4
_RegisterValues = dict[int, NDArray[np.uint32]]
"""By register index: an array of the values and the valid bits."""


class Tracer:
    def __init__(self, dispatch: Dispatch, options: SimulationOptions) -> None:
        self._dispatch, self._code, self._options = dispatch, dispatch.loaded_code, options
        native_state, pattern = dispatch.native, options.trace_function or "*"
        self._functions = {symbol.name for symbol in self._code.code.functions if fnmatchcase(symbol.name, pattern)}
        if options.trace_function and not self._functions:
            raise InputError(f"--trace-function: '{pattern}' matches no function of the code object")
        for level, index, limit in (
            ("group", options.trace_group, native_state.group_count),
            ("wave", options.trace_wave, native_state.waves_per_group),
            ("lane", options.trace_lane, 1 << native_state.lane_shift),
        ):
            if index is not None and index >= limit:
                raise InputError(f"--trace-{level}: expected a {level} index from 0 to {limit - 1}, got {index}")
        self._pending: tuple[str, Wave, int, _RegisterValues] | None = None
        """The previous instruction's line, which is printed once its effects are known."""

    def trace_instruction(self) -> None:
        """Called before the current wave executes an instruction."""
        self.flush_line()
        wave = self._dispatch.current_wave
        index, group = wave.current_micro_op.instruction_index, wave.group_id
        wave.micro_op += ctypes.sizeof(EncodedMicroOp)
        if self._is_selected(wave, group, index):
            wave.located = 0
            line = (
                f"g{group} w{wave.id}  {self._code.format_location(index):<24}  {self._code.format_instruction(index)}"
            )
            self._pending = line, wave, index, self._read_registers(wave, index)

    def flush_line(self, completed: bool = True) -> None:
        if self._pending:
            line, wave, index, old_values = self._pending
            # After s_endpgm, another wave may occupy the slot.
            effects = (
                completed and "s_endpgm" not in line and "  ".join(self._describe_effects(wave, index, old_values))
            )
            print(f"{line:<90}  {effects}" if effects else line, file=sys.stderr)
        self._pending = None

    def _is_selected(self, wave: Wave, group: int, index: int) -> bool:
        options = self._options
        if options.trace_group not in (None, group) or options.trace_wave not in (None, wave.id):
            return False
        if options.trace_function and self._code.get_position(index)[0] not in self._functions:
            return False
        if options.trace_lane is None:
            return True
        # Scalar instructions, and the moves that spill SGPRs, ignore EXEC.
        ignores_exec = self._code.format_instruction(index).startswith(("s_", "v_readlane", "v_writelane"))
        return ignores_exec or options.trace_lane in wave.list_active_lanes()

    def _read_registers(self, wave: Wave, index: int) -> _RegisterValues:
        def read_layers(register: int, dword_count: int) -> NDArray[np.uint32]:
            offset = state.get_register_offset(register)
            values = _read_dwords(wave, offset + DATA * state.REGISTER_STRIDE, dword_count)
            if not self._code.engine.track_definedness:
                return np.stack([values, np.full_like(values, 0xFFFFFFFF)])
            return np.stack([values, _read_dwords(wave, offset + VALID_BITS * state.REGISTER_STRIDE, dword_count)])

        written_registers = unpack_registers(self._code.get_translated(index).written)
        vgprs = sorted(register for register in written_registers if register >= FIRST_VGPR)
        return {0: read_layers(0, _SCALAR_COUNT)} | {vgpr: read_layers(vgpr, 1 << wave.lane_shift) for vgpr in vgprs}

    def _describe_effects(self, wave: Wave, index: int, old_values: _RegisterValues) -> Iterator[str]:
        for first_register, new_values in self._read_registers(wave, index).items():
            changed_indices = np.flatnonzero((new_values != old_values[first_register]).any(axis=0)).tolist()
            if first_register < FIRST_VGPR:
                for register in changed_indices:
                    yield f"{format_register(register)}={_format_value(new_values[:, register])}"
            elif lanes := self._filter_lanes(changed_indices):
                lane_texts = {lane: _format_value(new_values[:, lane]) for lane in lanes}
                yield format_register(first_register) + _format_by_lane(lane_texts)
        instruction = self._code.get_translated(index).instruction
        has_addresses = instruction and instruction.encoding in ("ds", *VECTOR_MEMORY_ENCODINGS)
        if has_addresses and (lanes := self._filter_lanes(wave.list_lanes(wave.located))):
            yield "at" + _format_by_lane({lane: self._format_address(wave, lane) for lane in lanes})

    def _filter_lanes(self, lanes: list[int]) -> list[int]:
        return [lane for lane in lanes if self._options.trace_lane in (None, lane)]

    def _format_address(self, wave: Wave, lane: int) -> str:
        is_contiguous = wave.access_pattern == AccessPattern.CONTIGUOUS
        offset = wave.first_offset + 4 * lane if is_contiguous else wave.read_integer(state.LANE_OFFSETS + 4 * lane, 4)
        space, address = resolve_arena_offset(self._dispatch, wave, offset % (1 << 32))
        return f"{address:#x}" if space is Space.GLOBAL else f"{space.name.lower()}+{address}"


def _read_dwords(wave: Wave, offset: int, dword_count: int) -> NDArray[np.uint32]:
    return np.frombuffer(wave.read_bytes(offset, 4 * dword_count), np.uint32)


def _format_value(register: NDArray[np.uint32]) -> str:
    """Formats a value and its valid bits in hexadecimal, with `?` for a digit that has an undefined bit."""
    value, valid_bits = (f"{dword:08x}" for dword in register.tolist())
    digits = "".join(digit if mask == "f" else "?" for digit, mask in zip(value, valid_bits, strict=True))
    return "0x" + (digits.lstrip("0") or "0")


def _format_by_lane(texts: dict[int, str]) -> str:
    lanes, values = list(texts), list(texts.values())
    is_contiguous = lanes[-1] - lanes[0] == len(lanes) - 1
    if is_contiguous and len(lanes) > 1:
        return f"[{lanes[0]}-{lanes[-1]}]={values[0] if len(set(values)) == 1 else _join_truncated(values)}"
    return _join_truncated([f"[{lane}]={text}" for lane, text in texts.items()])


def _join_truncated(texts: list[str]) -> str:
    return ",".join([*texts[:_MAX_LISTED_LANES], "..."] if len(texts) > _MAX_LISTED_LANES else texts)
