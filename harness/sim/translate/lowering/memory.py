"""Memory instructions: a micro-op that computes the arena offsets, and then one that moves the data."""

import re

from harness.sim.codegen.opcodes import HANDLERS
from harness.sim.codegen.state import FIRST_LANE, SCALAR_TEMP, VGPR_BYTES, Access
from harness.sim.semantics import addressing, control, crosslane, transfer
from harness.sim.semantics.mode_bits import DENORMALS_MASK
from harness.sim.translate.lowering.emit import Emitter, MicroOp, SourceOperand, UnsupportedError, make_imm, make_reg
from harness.sim.translate.lowering.lane_maps import lower_lane_exchange

# Caches are not modelled, so these change no data. `checks.race` treats some as acquire fences.
_CACHE_CONTROL = re.compile(
    r"(buffer|global)_(wbinvl1|inv|wb|gl[01]_inv)\w*|s_(dcache_(inv|wb)|gl1_inv|(buffer_)?prefetch)\w*"
)
_BYPASSING = ("glc", "sc0", "sc1", "scope")
_HINTS = ("slc", "scc", "dlc", "nt", "th")

_TRANSFER = re.compile(r"(?P<verb>load|store|read|write)_(?P<type>[a-z]+\d*)(?P<d16>_d16(?P<high>_hi)?)?")
_SIZES = {
    **dict.fromkeys(("byte", "ubyte", "sbyte", "b8", "u8", "i8"), 1),
    **dict.fromkeys(("short", "ushort", "sshort", "b16", "u16", "i16"), 2),
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
    "b32": 4,
    "b64": 8,
    "b96": 12,
    "b128": 16,
}
_SIGNED = ("sbyte", "sshort", "i8", "i16")
_LDS_ATOMIC_NAMES = {
    "swap": "wrxchg_b",
    "cmpswap": "cmpst_b",
    "smin": "min_i",
    "umin": "min_u",
    "smax": "max_i",
    "umax": "max_u",
    **{name: f"{name}_u" for name in ("add", "sub", "inc", "dec")},
    **{name: f"{name}_b" for name in ("and", "or", "xor")},
}
_PRESERVE_DENORMALS = make_imm(DENORMALS_MASK)
"""Replaces MODE in an atomic outside LDS."""
_SCALAR_LOAD = re.compile(r"s_(buffer_)?load_(dword|b\d)\w*")
_COUNTERS = {"append": "add_u32", "consume": "sub_u32"}
_PAIRED = re.compile(r"(?P<verb>read|write|wrxchg)2(?P<wide>st64)?(_rtn)?_b(?P<bits>32|64)")


def _take_cache_policy(emitter: Emitter) -> bool:
    """Consumes the cache policy, and returns whether the access bypasses the first-level cache."""
    policy_bits = [name for name in _BYPASSING + _HINTS if emitter.take_modifier(name)]
    return any(name in _BYPASSING for name in policy_bits)


def _lower_transfer(emitter: Emitter, operation: str, locate: MicroOp, is_coherent: bool = False) -> None:
    match = _TRANSFER.fullmatch(operation)
    if not match or match["type"] not in _SIZES:
        raise UnsupportedError(emitter.mnemonic)
    size, start = _SIZES[match["type"]], 16 if match["high"] else 0
    if match["verb"] in ("store", "write"):
        data = emitter.get_source("data")
        _emit_store(emitter, locate, size, emitter.emit_bfe(data, 16, 16) if start else data)
        return
    destination = emitter.get_result("dst")
    load_destination = destination if size >= 4 else emitter.allocate_temp()
    _emit_load(emitter, locate, size, load_destination, is_coherent)
    if match["d16"]:
        value = emitter.emit_bfe(make_reg(load_destination), 0, 8 * size, match["type"] in _SIGNED)
        emitter.emit_bfi(value, start, 16, _emit_d16_background(emitter, destination), destination)
    elif size < 4:
        extend = "v_bfe_i32" if match["type"] in _SIGNED else "v_bfe_u32"
        emitter.emit_op(extend, make_reg(load_destination), make_imm(0), make_imm(8 * size), destinations=destination)


def _emit_d16_background(emitter: Emitter, destination: int) -> SourceOperand:
    """Returns the operand that supplies the half of `destination` that a `d16` load does not load."""
    if not emitter.context.sram_ecc:
        return make_reg(destination)
    # ECC clears that half. Bits that were 0 stay defined, since clearing and preserving them agree.
    undefined_mask = emitter.allocate_temp()
    emitter.emit_op(transfer.write_undefined, destinations=undefined_mask)
    return emitter.emit_value("v_and_b32", make_reg(undefined_mask), make_reg(destination))


def _emit_load(emitter: Emitter, locate: MicroOp, size: int, destination: int, is_coherent: bool = False) -> None:
    access = Access.COHERENT_LOAD if is_coherent else Access.LOAD
    emitter.add_op(locate._replace(size=size, access=access))
    emitter.add_op(MicroOp(transfer.load_lanes, results=(destination,), size=size, access=access))


def _emit_store(emitter: Emitter, locate: MicroOp, size: int, data: SourceOperand) -> None:
    emitter.add_op(locate._replace(size=size, access=Access.STORE))
    emitter.add_op(MicroOp(transfer.store_lanes, (data,), size=size, access=Access.STORE))


def _emit_atomic(
    emitter: Emitter, name: str, locate: MicroOp, data: tuple[SourceOperand, ...], destination: int | None = None
) -> None:
    if (handler := "atomic_" + name) not in HANDLERS:
        raise UnsupportedError(emitter.mnemonic)
    size = 8 if name.endswith("64") else 4
    if destination is None:
        destination = emitter.get_result("dst") if "dst" in emitter.operands else emitter.allocate_temp(2)
    emitter.add_op(locate._replace(size=size, access=Access.ATOMIC))
    emitter.add_op(MicroOp(handler, data, (destination,), size=size, access=Access.ATOMIC))


def _lower_vector_memory(emitter: Emitter, locate: MicroOp) -> None:
    operation, is_coherent = emitter.mnemonic.partition("_")[2], _take_cache_policy(emitter)
    if _CACHE_CONTROL.fullmatch(emitter.mnemonic):
        return
    if not operation.startswith("atomic_"):
        _lower_transfer(emitter, operation, locate, is_coherent)
        return
    name, data = operation.removeprefix("atomic_").removesuffix("_x2"), emitter.get_source("data")
    dword_count = 2 if operation.endswith(("_x2", "64")) else 1
    sources = (data.get_dword(dword_count), data) if name.startswith("cmpswap") else (data, _PRESERVE_DENORMALS)
    if name in _LDS_ATOMIC_NAMES:
        name = f"{_LDS_ATOMIC_NAMES[name]}{32 * dword_count}"
    elif name == "add_f32" and emitter.target.flushes_atomic_adds:
        name = "add_flushing_f32"
    _emit_atomic(emitter, name.replace("cmpswap_", "cmpst_").replace("swap_", "wrxchg_"), locate, sources)


def lower_flat(emitter: Emitter) -> None:
    if emitter.encoding == "global":
        handler = addressing.locate_global_offset if "base" in emitter.operands else addressing.locate_global
    else:
        handler = addressing.locate_flat if emitter.encoding == "flat" else addressing.locate_scratch
    sources = emitter.get_source("address"), emitter.get_source("base")
    if emitter.encoding == "scratch" and "address" in emitter.operands and not emitter.target.has_gfx12_insts:
        handler = addressing.locate_unsigned_scratch
    _lower_vector_memory(emitter, MicroOp(handler, sources, immediate=emitter.take_modifier("offset")))


def lower_buffer(emitter: Emitter) -> None:
    address, has_index = emitter.get_source("address"), emitter.take_modifier("idxen")
    # Where there are both, the index comes first.
    index = address if has_index else SourceOperand()
    offset = address.get_dword(has_index) if emitter.take_modifier("offen") else SourceOperand()
    sources = (offset, emitter.get_source("base"), emitter.get_source("soffset"), index)
    _lower_vector_memory(emitter, MicroOp(addressing.locate_buffer, sources, immediate=emitter.take_modifier("offset")))


def lower_lds(emitter: Emitter) -> None:
    operation = emitter.mnemonic.removeprefix("ds_")
    locate = MicroOp(addressing.locate_lds, (emitter.get_source("address"),))
    data = (emitter.get_source("data"), emitter.get_source("mode" if operation.startswith("add_") else "data1"))
    if operation.startswith("cmpstore"):
        operation, data = operation.replace("cmpstore", "cmpst"), data[::-1]
    if operation.startswith(("swizzle_", "permute_", "bpermute_")):
        lower_lane_exchange(emitter)
    elif pair_match := _PAIRED.fullmatch(operation):
        _lower_pair(emitter, pair_match, locate, data)
    elif operation in _COUNTERS:
        _lower_counter(emitter, _COUNTERS[operation])
    elif operation.startswith(("read_", "write_")):
        _lower_transfer(emitter, operation, locate._replace(immediate=emitter.take_modifier("offset")))
    elif operation != "nop":
        locate = locate._replace(immediate=emitter.take_modifier("offset"))
        _emit_atomic(emitter, operation.replace("_rtn", ""), locate, data)


def _lower_pair(emitter: Emitter, pair_match: re.Match[str], locate: MicroOp, data: tuple[SourceOperand, ...]) -> None:
    size = int(pair_match["bits"]) // 8
    dword_count, unit = size // 4, size * (64 if pair_match["wide"] else 1)
    # The first half must not overwrite what the second still reads.
    halves = emitter.allocate_temp(2 * dword_count)
    for half in range(2):
        locate_half = locate._replace(immediate=emitter.take_modifier(f"offset{half}") * unit)
        result = halves + half * dword_count * VGPR_BYTES
        if pair_match["verb"] == "read":
            _emit_load(emitter, locate_half, size, result)
        elif pair_match["verb"] == "write":
            _emit_store(emitter, locate_half, size, data[half])
        else:
            _emit_atomic(emitter, f"wrxchg_b{pair_match['bits']}", locate_half, (data[half],), result)
    if "dst" in emitter.operands:
        for offset in range(0, 2 * dword_count * VGPR_BYTES, 2 * VGPR_BYTES):
            emitter.emit_op("v_mov_b64", make_reg(halves + offset), destinations=emitter.get_result("dst") + offset)


def _lower_counter(emitter: Emitter, atomic: str) -> None:
    """Lowers ds_append or ds_consume: each lane applies `atomic` with 1, and all get the first lane's result."""
    address = emitter.emit_bfe(emitter.get_source("m0"), 0, 16)
    locate = MicroOp(addressing.locate_lds, (address,), immediate=emitter.take_modifier("offset"))
    old_value = emitter.allocate_temp()
    _emit_atomic(emitter, atomic, locate, (make_imm(1),), old_value)
    emitter.emit_op(crosslane.v_readfirstlane_b32, make_reg(old_value), destinations=SCALAR_TEMP)
    emitter.emit_op("v_mov_b32", make_reg(SCALAR_TEMP), destinations=emitter.get_result("dst"))


def lower_scalar_memory(emitter: Emitter) -> None:
    is_coherent = _take_cache_policy(emitter)
    if emitter.mnemonic in ("s_memtime", "s_memrealtime"):
        emitter.emit_op(control.read_clock, destinations=emitter.get_result("dst"))
    elif emitter.mnemonic in ("s_load_u8", "s_load_i8", "s_load_u16", "s_load_i16"):
        _lower_narrow_scalar_load(emitter, is_coherent)
    elif _SCALAR_LOAD.fullmatch(emitter.mnemonic):
        locate = addressing.locate_scalar_buffer if "buffer" in emitter.mnemonic else addressing.locate_scalar
        size, access = 4 * emitter.operands["dst"].dwords, Access.COHERENT_LOAD if is_coherent else Access.LOAD
        sources, offset = (emitter.get_source("base"), emitter.get_source("soffset")), emitter.take_modifier("offset")
        emitter.add_op(MicroOp(locate, sources, immediate=offset, size=size, access=access))
        emitter.add_op(MicroOp(transfer.load_scalars, results=(emitter.get_result("dst"),), size=size, access=access))
    elif _CACHE_CONTROL.fullmatch(emitter.mnemonic):
        emitter.take_modifier("offset")
        emitter.take_modifier("probe")
    else:
        raise UnsupportedError(emitter.mnemonic)


def _lower_narrow_scalar_load(emitter: Emitter, is_coherent: bool) -> None:
    """Lowers it as a vector load on lane 0."""
    destination = emitter.get_result("dst")
    emitter.dst_override, emitter.mask = emitter.allocate_temp(), FIRST_LANE
    sources = (emitter.get_source("soffset"), emitter.get_source("base"))
    locate = MicroOp(addressing.locate_global_offset, sources, immediate=emitter.take_modifier("offset"))
    _lower_transfer(emitter, emitter.mnemonic.removeprefix("s_"), locate, is_coherent)
    emitter.emit_op(crosslane.v_readlane_b32, make_reg(emitter.dst_override), destinations=destination)
