"""The lanes that generated code processes at one time: a single lane, or a chunk that fills a host vector."""

from harness.core.jit import has_mask_registers
from harness.sim.codegen.flow import emit_if_else
from harness.sim.codegen.storage import load, load_chunk, store
from harness.sim.codegen.values import U16, U32, U64, Bool, get_lane_indices


class Lane:
    """One lane of a vector register. `Chunk` has the same interface."""

    def __init__(self, first_lane: U32) -> None:
        self.first_lane = first_lane
        self.offset = U64(first_lane) * 4

    @property
    def lane_ids(self) -> U32:
        return self.first_lane

    def load(self, address: U64) -> U32:
        return load(U32, address + self.offset)

    def store(self, address: U64, value: U32) -> None:
        store(address + self.offset, value)

    def extract_flags(self, mask: U64) -> Bool:
        return mask.get_bit(self.first_lane)

    def mask_inactive_lanes(self, flags: Bool) -> Bool:
        return flags

    def has_active_lane(self, flags: Bool) -> Bool:
        return flags


class Chunk(Lane):
    """`CHUNK_SIZE` consecutive lanes, of which only the `enabled` ones are written."""

    def __init__(self, first_lane: U32, enabled: U16) -> None:
        super().__init__(first_lane)
        self.enabled = enabled

    @property
    def mask(self) -> Bool:
        """Recomputed at each use, because i1 vectors that are live across branches are slow on AVX2."""
        return self.enabled.to_flags()

    @property
    def lane_ids(self) -> U32:
        return get_lane_indices() + self.first_lane

    def load(self, address: U64) -> U32:
        return load_chunk(U32, address + self.offset)

    def store(self, address: U64, value: U32) -> None:
        if has_mask_registers():
            store(address + self.offset, value, self.mask)
            return
        # Without mask registers a masked store costs a load and a blend, and usually every lane is enabled.
        with emit_if_else(self.enabled == -1, likely=True) as (full_path, partial_path):
            with full_path:
                store(address + self.offset, value.splat())
            with partial_path:
                store(address + self.offset, value, self.mask)

    def extract_flags(self, mask: U64) -> Bool:
        return U16(mask >> self.first_lane).to_flags()

    def mask_inactive_lanes(self, flags: Bool) -> Bool:
        return flags & self.mask

    def to_lane_mask(self, flags: Bool) -> U64:
        """Returns the active lanes' `flags`, shifted to their bit positions in a wave's lane mask."""
        return U64(flags.to_bitmask() & self.enabled) << self.first_lane

    def has_active_lane(self, flags: Bool) -> Bool:
        return flags.to_bitmask() & self.enabled != 0
