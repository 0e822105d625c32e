"""Explains a fault that occurs after one wave passes a private pointer to another."""

import numpy as np

from harness.sim.checks.shadow_cells import DWORD_SHADOW_LAYERS
from harness.sim.codegen.state import DATA, MEMORY_STRIDE, PRIVATE_APERTURE, VALID_BITS, Event, Wave
from harness.sim.runtime.dispatch import Dispatch


def find_escaped_pointer(dispatch: Dispatch, wave: Wave) -> tuple[int, Event, Event] | None:
    """
    Finds a private pointer in shared memory that one wave of the group stored and another then loaded.
    Returns its stack offset, the store and the load. Needs the race check's event log, and returns None without it.
    """
    if not dispatch.loaded_code.engine.track_definedness:
        return None
    arena, group = dispatch.memory.arena, wave.group_id
    logged_ids = range(max(dispatch.native.first_event, 1), dispatch.native.next_event)
    writable_allocations = [allocation for allocation in dispatch.memory.allocations if allocation.writable]
    spans = [
        (allocation.arena_offset, allocation.size)
        for allocation in writable_allocations
        if allocation.arena_offset % 4 == 0
    ]
    for arena_offset, size in [(wave.lds_offset, wave.lds_size), *spans]:
        starts = (layer * MEMORY_STRIDE + arena_offset for layer in (DATA, VALID_BITS, *DWORD_SHADOW_LAYERS))
        value, valid_bits, *shadow = (arena[start:][: size & ~3].view(np.uint32) for start in starts)
        for high_index in np.flatnonzero(value[1:] == PRIVATE_APERTURE >> 32) + 1:
            write_id, *read_ids = (int(layer[high_index]) for layer in shadow)
            if valid_bits[high_index] != 0xFFFFFFFF or write_id not in logged_ids:
                continue
            store = dispatch.get_event(write_id)
            for load in (
                dispatch.get_event(read_id) for read_id in read_ids if read_id in logged_ids and read_id > write_id
            ):
                if store.group == load.group == group and store.wave not in (load.wave, wave.id):
                    return int(value[high_index - 1]), store, load
    return None
