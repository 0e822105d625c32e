"""Generates a handler's accesses to operands, registers and memory, and its tail call to the next micro-op."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import sizeof
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from harness.sim.codegen import flow, state
from harness.sim.codegen.flow import Variable, call_address, emit_if, emit_if_else, emit_loop, emit_return
from harness.sim.codegen.lanes import Chunk, Lane
from harness.sim.codegen.state import DATA, ORIGIN, VALID_BITS, DispatchState, EncodedMicroOp, StopReason, UseKind, Wave
from harness.sim.codegen.storage import Ref, extract_element, load, store
from harness.sim.codegen.values import CHUNK_SIZE, U16, U32, U64, Bool, Int, NativeValue, V, select


@dataclass
class _OriginCandidate:
    """A value that the handler has read, and so a possible origin of undefined bits in a result."""

    undef_bits: Bool
    origin: Callable[[], U32]


class HandlerBuilder:
    """Generates the body of one handler. With `track_definedness`, reads attach a shadow and writes store it."""

    def __init__(self, wave: U64, micro_op: U64, track_definedness: bool) -> None:
        self.wave, self.op, self.track_definedness = Ref(Wave, wave), Ref(EncodedMicroOp, micro_op), track_definedness
        self.layers = state.LAYERS if track_definedness else state.LAYERS[:1]
        self.dispatch = Ref(DispatchState, self.wave.dispatch)
        self._arena: U64 = self.wave.arena
        self._candidates: list[_OriginCandidate] = []
        self.is_arithmetic = False
        """Whether the handler does arithmetic, rather than only moving bits."""

    def locate_register(self, offset: Int | int, layer: int = DATA) -> U64:
        """Returns the host address of the register at byte `offset` of the wave."""
        return self.wave.pointer + U64(offset) + layer * state.REGISTER_STRIDE

    def locate_memory(self, arena_offset: Int, layer: int = DATA) -> U64:
        return self._arena + layer * state.MEMORY_STRIDE + U64(arena_offset)

    @cached_property
    def mask(self) -> U64:
        """The active lanes: EXEC, unless a modifier has narrowed it. The first use must be outside any branch."""
        return load(U64, self.locate_register(self.op.mask))

    @property
    def wave_size(self) -> U32:
        return U32(1) << U32(self.wave.lane_shift)

    @property
    def all_lanes(self) -> U64:
        return U64(-1) >> 64 - self.wave_size

    def write_mask(self, offset: Int, mask: U64) -> None:
        """Writes a lane mask: one register in wave32, a pair in wave64."""
        with emit_if_else(self.wave.lane_shift == 6) as (wave64, wave32):
            with wave64:
                self.write_register(offset, mask, record_origin=False)
            with wave32:
                self.write_register(offset, mask.low, record_origin=False)

    def iterate_chunks(self, mask: U64) -> Iterator[Chunk]:
        """Yields each chunk up to the last one that has a lane in `mask`."""
        first_lane, remaining_lanes = Variable(U32(0)), Variable(mask)
        with emit_loop() as loop:
            with self.open_scope():
                yield Chunk(first_lane.value, U16(remaining_lanes.value))
            first_lane.value += CHUNK_SIZE
            remaining_lanes.value >>= CHUNK_SIZE
            loop.break_if(remaining_lanes.value == 0)

    def iterate_lanes(self, mask: U64) -> Iterator[Lane]:
        for index in flow.iterate_set_bits(mask):
            with self.open_scope():
                yield Lane(index)

    @contextmanager
    def open_scope(self) -> Iterator[None]:
        """Values that are read inside the scope are not candidate origins for results that are written after it."""
        outer_count = len(self._candidates)
        yield
        del self._candidates[outer_count:]

    def attach_shadow(self, value: V, valid_bits: Callable[[], Int], origin: Callable[[], U32]) -> V:
        """Adds a shadow to the loaded `value`. `valid_bits` and `origin` generate the loads of its metadata."""
        if not self.track_definedness:
            return value
        shadow = ~value.get_uint_type()(valid_bits())
        self._candidates.append(_OriginCandidate(shadow != 0, origin))
        return value.with_shadow(shadow)

    def gather_value(self, value_type: type[V], load_dword: Callable[[int, int], U32]) -> V:
        """Assembles a value from the dwords that `load_dword(half, layer)` returns."""

        def load_half(half: int, narrow: type[Int]) -> Int:
            value = narrow(load_dword(half, DATA))
            return self.attach_shadow(value, lambda: load_dword(half, VALID_BITS), lambda: load_dword(half, ORIGIN))

        if value_type.bits == 64:
            return U64.from_halves(U32(load_half(0, U32)), U32(load_half(1, U32))).bitcast(value_type)
        return load_half(0, value_type.get_uint_type()).bitcast(value_type)

    def read_register(self, value_type: type[V], offset: Int | int, literal: U64 | int = 0) -> V:
        """Reads the scalar register at `offset`, ORed with `literal`."""
        wide_type = U64 if value_type.bits == 64 else U32
        value = value_type.get_uint_type()(load(wide_type, self.locate_register(offset)) | wide_type(literal))

        def load_valid_bits() -> Int:
            return load(wide_type, self.locate_register(offset, VALID_BITS))

        def load_origin() -> U32:
            # Use the upper half's origin if the lower half is fully defined.
            skip = U64(U32(load_valid_bits()) == -1) * 4 if wide_type is U64 else 0
            return load(U32, self.locate_register(offset, ORIGIN) + skip)

        return self.attach_shadow(value, load_valid_bits, load_origin).bitcast(value_type)

    def read_scalar(self, index: int, value_type: type[V]) -> V:
        source = self.op.sources[index]
        return self.read_register(value_type, source.scalar, source.literal)

    def make_reader(self, index: int, value_type: type[V]) -> Callable[[Lane], V]:
        """Returns a function that reads source `index`, which may be a VGPR, an SGPR or a constant, for given lanes."""
        if value_type is Bool:
            mask = self.read_scalar(index, U64)
            return lambda lanes: lanes.extract_flags(mask).bitcast(value_type)
        source = self.op.sources[index]
        vgprs = self.locate_register(source.vector)
        scalar, literal = self.locate_register(source.scalar), source.literal
        halves = range(2 if value_type.bits == 64 else 1)
        keys = product(halves, self.layers)
        scalar_values = {
            (half, layer): load(U32, scalar + 4 * half + layer * state.REGISTER_STRIDE) for half, layer in keys
        }
        for half in halves:
            scalar_values[half, DATA] |= U32(literal >> 32 * half)

        def read_lanes(lanes: Lane) -> V:
            def load_dword(half: int, layer: int) -> U32:
                vgpr = lanes.load(vgprs + half * state.VGPR_BYTES + layer * state.REGISTER_STRIDE)
                return vgpr & scalar_values[half, layer] if layer == VALID_BITS else vgpr | scalar_values[half, layer]

            return self.gather_value(value_type, load_dword)

        return read_lanes

    def get_origin(self) -> U32:
        """Returns the origin of the first value read that has undefined bits."""
        origin = U32(0)
        for candidate in reversed(self._candidates):
            origin = select(candidate.undef_bits, candidate.origin(), origin)
        return origin | state.COMPUTED if self.is_arithmetic else origin

    def write_register(self, offset: Int | int, value: NativeValue, record_origin: bool = True) -> None:
        """Writes `value` to the scalar register at `offset`."""
        bits = value.bitcast(value.get_uint_type())
        wide_bits = bits if value.bits == 64 else U32(bits)
        store(self.locate_register(offset), wide_bits)
        if self.track_definedness:
            store(self.locate_register(offset, VALID_BITS), ~wide_bits.undef_bits)
            if record_origin and wide_bits.shadow is not None:
                with emit_if(wide_bits.shadow != 0, likely=False):
                    address, origin = self.locate_register(offset, ORIGIN), self.get_origin()
                    store(address, U64.from_halves(origin, origin) if value.bits == 64 else origin)

    def write_lanes(self, offset: Int | int, lanes: Lane, value: NativeValue) -> None:
        """Writes `value` to the vector register at `offset`. A 16-bit value clears the upper half."""
        bits = value.bitcast(value.get_uint_type())
        dwords = [bits.low, bits.high] if isinstance(bits, U64) else [U32(bits)]
        vgprs = [self.locate_register(offset) + half * state.VGPR_BYTES for half in range(len(dwords))]
        if self.track_definedness and bits.shadow is not None:
            with emit_if(lanes.has_active_lane(_has_undefined_bits(bits)), likely=False):
                origin = self.get_origin()
                for vgpr in vgprs:
                    lanes.store(vgpr + ORIGIN * state.REGISTER_STRIDE, origin)
        for vgpr, dword in zip(vgprs, dwords, strict=True):
            lanes.store(vgpr, dword)
            if self.track_definedness:
                lanes.store(vgpr + VALID_BITS * state.REGISTER_STRIDE, U32(~dword.undef_bits))

    def copy_dword(self, destination: Int, source: Int) -> None:
        """Copies a dword and its shadow between two register offsets."""
        for layer in self.layers:
            store(self.locate_register(destination, layer), load(U32, self.locate_register(source, layer)))

    def record_mask_origin(self, offset: Int, chunk: Chunk, flags: Bool) -> None:
        """Stores the origin of undefined `flags` for the lane mask at `offset`, which is computed chunk by chunk."""
        if flags.shadow is not None:
            undefined_lanes = Bool(flags.shadow).to_bitmask() & chunk.enabled
            with emit_if(undefined_lanes != 0, likely=False):
                origin = extract_element(self.get_origin().splat(), undefined_lanes.count_trailing_zeros())
                store(self.locate_register(offset + (chunk.first_lane >> 5) * 4, ORIGIN), origin)

    def require_defined(self, value: V, use: UseKind, lanes: Lane | None = None) -> V:
        """Stops the wave if `value` has undefined bits in `lanes`. Returns `value` without its shadow."""
        if value.shadow is None:
            return value
        is_undefined = _has_undefined_bits(value)
        if isinstance(lanes, Chunk):
            flags = is_undefined.to_bitmask() & lanes.enabled
            with emit_if(flags != 0, likely=False):
                position = U32(flags.count_trailing_zeros())
                origin = extract_element(self.get_origin().splat(), position)
                self.emit_stop(StopReason.UNDEFINED, lane=lanes.first_lane + position, address=origin, detail=use)
        else:
            with emit_if(is_undefined, likely=False):
                lane = lanes.first_lane if lanes else -1
                self.emit_stop(StopReason.UNDEFINED, lane=lane, address=self.get_origin(), detail=use)
        return value.without_shadow

    def emit_stop(
        self, reason: StopReason | U32, *, lane: Int | int = -1, address: Int | int = 0, detail: Int | int = 0
    ) -> None:
        """Returns `reason` to the scheduler, with the wave positioned at this micro-op."""
        self.wave.micro_op, self.wave.lane, self.wave.address, self.wave.detail = self.op.pointer, lane, address, detail
        emit_return(U32(reason))

    def emit_tail_call(self, micro_op: U64) -> None:
        """Tail-calls the handler of `micro_op`, so that each handler has a separately predicted indirect branch."""
        handler = Ref(EncodedMicroOp, micro_op).handler
        if self.track_definedness:
            handler = select(self.wave.intercept != 0, self.wave.intercept, handler)
        emit_return(call_address(handler, self.wave.pointer, micro_op, tail=True))

    def emit_next(self) -> None:
        self.emit_tail_call(self.op.pointer + sizeof(EncodedMicroOp))

    def emit_jump(self, micro_op: U64, instruction_index: U32, pause: StopReason | None = None) -> None:
        """Continues at `micro_op`, and charges the instructions since the previous jump to the time slice."""
        wave = self.wave
        slice_budget = wave.slice_budget - type(wave.slice_budget)(self.op.instruction_index + 1 - wave.entry)
        wave.slice_budget, wave.entry = slice_budget, instruction_index
        with emit_if(Bool(True) if pause else slice_budget <= 0, likely=False):
            wave.micro_op = micro_op
            emit_return(U32(pause or StopReason.SLICE))
        self.emit_tail_call(micro_op)


def get_vgpr_offset(index: U32) -> U32:
    """`get_register_offset` for a VGPR index that is computed at run time."""
    return (index - state.FIRST_VGPR) * state.VGPR_BYTES + state.VGPRS


def _has_undefined_bits(value: NativeValue) -> Bool:
    if value.halves:
        low, high = value.halves
        return low.undef_bits | high.undef_bits != 0
    return value.undef_bits != 0
