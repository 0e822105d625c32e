"""Atomics in LDS and through flat, global and buffer addresses, against the manual's formulas in Python."""

import operator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.isa.operands import add_exact, get_type
from tests.support.llvm import needs_llvm22
from tests.support.probes import (
    FULL_EXEC,
    LANES,
    PARTIAL_EXEC,
    STACK_BYTES,
    WAIT_FOR_MEMORY,
    WINDOW_BYTES,
    InstructionProbe,
    check_probes,
    filter_supported_probes,
    format_vgprs,
    run_snippet,
)

pytestmark = needs_llvm22


class Atomic(NamedTuple):
    lds_name: str | None
    name: str | None
    dtype: str
    formula: object
    """Computes the new value from the old value and the data operands, in the order of the LDS instruction."""
    operands: int = 1

    @property
    def size(self):
        return 4 if self.dtype in ("f2", "bf") else int(self.dtype[1])


def compare_and_store(old, expected, new):
    return new if old == expected else old


def flush_f32(value):
    return np.copysign(np.float32(0), value) if abs(value) < 2.0**-126 else value


def add_with_flush(old, data):
    return flush_f32(flush_f32(old) + flush_f32(data))


INTEGER = [
    ("add_u", "add", operator.add),
    ("sub_u", "sub", operator.sub),
    ("rsub_u", None, lambda old, data: data - old),
    ("inc_u", "inc", lambda old, data: 0 if old >= data else old + 1),
    ("dec_u", "dec", lambda old, data: data if old == 0 or old > data else old - 1),
    ("min_i", "smin", min),
    ("max_i", "smax", max),
    ("min_u", "umin", min),
    ("max_u", "umax", max),
    ("and_b", "and", operator.and_),
    ("or_b", "or", operator.or_),
    ("xor_b", "xor", operator.xor),
    ("wrxchg_b", "swap", lambda old, data: data),
    ("cmpst_b", "cmpswap", compare_and_store, 2),
    ("mskor_b", None, lambda old, mask, data: (old & ~mask) | data, 2),
]
ATOMICS = [
    *(
        Atomic(f"{lds_name}{8 * size}", name and name + suffix, f"{'i' if lds_name[-1] == 'i' else 'u'}{size}", *fields)
        for lds_name, name, *fields in INTEGER
        for size, suffix in ((4, ""), (8, "_x2"))
    ),
    Atomic("wrap_b32", None, "u4", lambda old, data, addend: old - data if old >= data else old + addend, 2),
    Atomic("cmpst_f32", None, "f4", compare_and_store, 2),
    Atomic("cmpst_f64", None, "f8", compare_and_store, 2),
    Atomic("add_f32", None, "f4", operator.add),
    Atomic(None, "add_f32", "f4", add_with_flush),
    Atomic(None, "pk_add_f16", "f2", operator.add),
    Atomic("add_f64", "add_f64", "f8", operator.add),
    Atomic("min_f32", None, "f4", np.fmin),
    Atomic("max_f32", None, "f4", np.fmax),
    Atomic("min_f64", "min_f64", "f8", np.fmin),
    Atomic("max_f64", "max_f64", "f8", np.fmax),
]


def add_bfloats(old, data):
    pair = get_type("bf16x2")
    return pair.encode_value([*map(add_exact, pair.decode_value(old), pair.decode_value(data), strict=False)])


def subtract_conditionally(old, data):
    return old - data if old >= data else old


POST_GFX90A_ATOMICS = [
    *(atomic for atomic in ATOMICS if atomic.formula is not add_with_flush),
    Atomic(None, "add_f32", "f4", operator.add),
    Atomic("pk_add_f16", None, "f2", operator.add),
    Atomic("pk_add_bf16", "pk_add_bf16", "bf", add_bfloats),
    Atomic(None, "cmpswap_f32", "f4", compare_and_store, 2),
    Atomic(None, "min_f32", "f4", np.fmin),
    Atomic(None, "max_f32", "f4", np.fmax),
    Atomic("sub_clamp_u32", "csub_u32", "u4", lambda old, data: max(old - data, 0)),
    Atomic("cond_sub_u32", "cond_sub_u32", "u4", subtract_conditionally),
]
"""The atomics that targets newer than gfx90a may support."""
FORMS = {
    "lds": ("ds", "lds", "v2", " offset:8"),
    "global": ("global", "global", "v[20:21]", ", off offset:8"),
    "global-saddr": ("global", "global", "v2", ", s[12:13] offset:8"),
    "flat-global": ("flat", "global", "v[20:21]", " offset:8"),
    "flat-lds": ("flat", "lds", "v[20:21]", " offset:8"),
    "flat-private": ("flat", "private", "v[20:21]", " offset:8"),
    "buffer": ("buffer", "global", "v2", ", s[16:19], 0 offen offset:8"),
}
EXCHANGED_PAIRS = list(product(("", "st64"), (4, 8)))
COUNTERS = {"ds_append": 1, "ds_consume": -1}


def get_mnemonic(family, atomic, returns):
    """Return None if no target has such an instruction."""
    if family != "ds":
        return atomic.name and f"{family}_atomic_{atomic.name}"
    if not atomic.lds_name or (not returns and atomic.lds_name.startswith(("wrxchg", "wrap"))):
        return None
    operation, _, suffix = atomic.lds_name.rpartition("_")
    return f"ds_{operation}{'_rtn' * returns}_{suffix}"


def get_edge_values(atomic):
    """Return eight edge values, so that the 64 lanes cover every pair."""
    if atomic.dtype == "bf":
        values = [0, 1.5, -2.25, 1 / 3, np.inf, 2.0**-128, 1 + 2.0**-7, 2.0**-8]
        return np.array([get_type("bf16x2").encode_value([values[n], values[n - 3]]) for n in range(8)], "u4")
    if atomic.dtype[0] != "f":
        modulus = 1 << 8 * atomic.size
        values = [0, 1, 5, modulus // 2 - 1, modulus // 2, modulus - 1, modulus // 4 + 5, 0x9E3779B97F4A7C15 % modulus]
        return np.array(values, f"u{atomic.size}")
    tiny = np.finfo(atomic.dtype).tiny
    # The manual does not specify the bits of a sum's NaN, or the order of the two zeros.
    special = {np.fmin: np.nan, np.fmax: np.nan, compare_and_store: -0.0}.get(atomic.formula, -tiny)
    values = np.array([0, 1.5, -2.25, 1 / 3, np.inf, tiny / 4, tiny * 1.5, special], atomic.dtype)
    return np.stack([values, np.roll(values, 3)], axis=1) if atomic.dtype == "f2" else values


def apply_atomic(atomic, *operands):
    values = [np.frombuffer(bytes(operand), atomic.dtype.replace("bf", "u4")) for operand in operands]
    if atomic.dtype[0] == "f":
        return np.array(list(map(atomic.formula, *values, strict=False)), atomic.dtype).tobytes()
    result = atomic.formula(*(int(operand[0]) for operand in values))
    return (result % (1 << 8 * atomic.size)).to_bytes(atomic.size, "little")


def build_atomic_probe(form, atomic, returns, contended=False, target="gfx90a"):
    """Lanes that share an address execute in ascending order, which is one of the allowed orders."""
    family, space, address, suffix = form
    size, dwords, values = atomic.size, atomic.size // 4, get_edge_values(atomic)
    offsets = 16 + LANES % 3 * 8
    addresses = offsets + (0 if contended else LANES * STACK_BYTES)
    memory = bytearray(b"\xa5" * WINDOW_BYTES)
    for lane in LANES:
        memory[addresses[lane] : addresses[lane] + size] = values[lane // 8].tobytes()
    data = [values[LANES % 8], values[(LANES * 3 + 1) % 7]][: atomic.operands]
    if family == "ds":
        operands = [address, *(format_vgprs(4 + dwords * index, size) for index in range(atomic.operands))]
    else:
        operands = [address, format_vgprs(4, size * atomic.operands)][:: -1 if family == "buffer" else 1]
        suffix += " glc" * returns
    result = 4 if family == "buffer" else 10
    if returns and family != "buffer":
        operands.insert(0, format_vgprs(result, size))
    name = get_mnemonic(family, atomic, returns)
    if TARGETS[target].has_gfx11_insts:
        name = name.replace("cmpst", "cmpstore")
    # Outside LDS, and in ds_cmpstore, the new value comes before the compare value.
    ordered = data if family == "ds" and "cmpstore" not in name else data[::-1]
    register_values = np.hstack([operand.view(np.uint32).reshape(64, -1) for operand in ordered]).T
    inputs = {2: (offsets if space == "private" else addresses) - 8, **dict(enumerate(register_values, start=4))}
    code = f"{name} {', '.join(operands)}{suffix}"
    probe = InstructionProbe(code, inputs, space, PARTIAL_EXEC if contended else FULL_EXEC, memory, target)
    for lane in probe.lanes:
        span = slice(addresses[lane], addresses[lane] + size)
        if returns:
            probe.expect_lane(result, lane, probe.memory[span])
        probe.memory[span] = apply_atomic(atomic, probe.memory[span], *(operand[lane].tobytes() for operand in data))
    return probe


@pytest.mark.parametrize("name", FORMS)
def test_atomics_match_reference_in_every_addressing_mode(name):
    form = FORMS[name]
    private = form[1] == "private"
    probes = (
        build_atomic_probe(form, atomic, returns, contended)
        for atomic, (returns, contended) in product(ATOMICS, [(False, False), (True, False), (True, True)])
        if get_mnemonic(form[0], atomic, returns) and not (private and (contended or atomic.size == 8))
    )
    check_probes(filter_supported_probes(probes))


@pytest.mark.parametrize(
    ("mode", "formula"),
    [
        (0, add_with_flush),
        (1, lambda old, data: flush_f32(old + data)),
        (2, lambda old, data: flush_f32(old) + flush_f32(data)),
    ],
)
def test_lds_float_add_respects_denormal_mode(mode, formula):
    check_probes(
        [build_atomic_probe(FORMS["lds"], Atomic("add_f32", None, "f4", formula), True)], float_denorm_mode_32=mode
    )


def build_wrxchg2_probe(stride_suffix, size, target):
    data = f"{format_vgprs(4, size)}, {format_vgprs(8, size)}"
    code = f"ds_wrxchg2{stride_suffix}_rtn_b{8 * size} {format_vgprs(4, 2 * size)}, v2, {data} offset0:1 offset1:4"
    offsets = LANES * size if stride_suffix else LANES * 64
    probe = InstructionProbe(code, {2: offsets}, "lds", PARTIAL_EXEC, target=target)
    for lane, (half, count) in product(probe.lanes, enumerate((1, 4))):
        start = offsets[lane] + count * size * (64 if stride_suffix else 1)
        probe.expect_lane(4 + half * size // 4, lane, probe.memory[start : start + size])
        probe.memory[start : start + size] = probe.read_input(4 + 4 * half, lane, size)
    return probe


def build_counter_probe(name, active, target):
    probe = InstructionProbe(f"s_mov_b32 m0, 0x120\n{name} v4 offset:8", space="lds", active=active, target=target)
    old = int.from_bytes(probe.memory[0x128:0x12C], "little")
    probe.expect_active_lanes(4, old)
    probe.memory[0x128:0x12C] = ((old + COUNTERS[name] * len(probe.lanes)) % (1 << 32)).to_bytes(4, "little")
    return probe


@cache
def build_opcode_probes(target):
    forms = [FORMS[name] for name in ("lds", "global-saddr", "flat-global", "buffer")]
    return [
        *(
            build_atomic_probe(form, atomic, returns, target=target)
            for form, atomic, returns in product(
                forms, ATOMICS if target == "gfx90a" else POST_GFX90A_ATOMICS, (False, True)
            )
            if get_mnemonic(form[0], atomic, returns) and (returns or form[0] == "ds" or atomic.operands == 2)
        ),
        *(build_wrxchg2_probe(*arguments, target) for arguments in EXCHANGED_PAIRS),
        *(build_counter_probe(name, active, target) for name in COUNTERS for active in (FULL_EXEC, PARTIAL_EXEC, 0)),
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_every_opcode_matches_reference(target):
    check_probes(filter_supported_probes(build_opcode_probes(target)))


def test_out_of_range_buffer_atomic_returns_zero():
    probe = InstructionProbe(
        "s_mov_b32 s18, 80\nbuffer_atomic_swap_x2 v[4:5], v2, s[16:19], 0 offen glc", {2: LANES * 8}
    )
    for lane in LANES:
        probe.expect_lane(4, lane, probe.memory[8 * lane : 8 * lane + 8] if lane < 10 else bytes(8))
    probe.memory[:80] = b"".join(probe.read_input(4, lane, 8) for lane in range(10))
    check_probes([probe])


PRIVATE_POINTER = "s_mov_b64 s[20:21], src_private_base\nv_mov_b32 v20, s20\nv_mov_b32 v21, s21\n"


@pytest.mark.parametrize(
    ("code", "outcome", "message"),
    [
        ("global_atomic_add v1, v0, s[12:13] offset:2", "memory-fault", "misaligned"),
        ("global_atomic_add_x2 v1, v[0:1], s[12:13] offset:4", "memory-fault", "misaligned"),
        ("ds_add_u32 v1, v0 offset:1", "memory-fault", "misaligned"),
        ("ds_add_u64 v1, v[0:1] offset:64", "memory-fault", "8-byte atomic in LDS"),
        ("v_mov_b32 v2, 0\nglobal_atomic_or v2, v0, s[4:5]", "memory-fault", "read-only"),
        (PRIVATE_POINTER + "flat_atomic_add_x2 v[20:21], v[0:1]", "unsupported", "64-bit atomic"),
        ("ds_condxchg32_rtn_b64 v[4:5], v1, v[0:1]", "unsupported", "ds_condxchg32_rtn_b64"),
        ("global_atomic_add v1, v9, s[12:13]", "uninitialized", "from v9"),
        (
            f"ds_add_rtn_u32 v4, v1, v0\n{WAIT_FOR_MEMORY}\nglobal_store_dword v1, v4, s[10:11]",
            "uninitialized",
            "from LDS",
        ),
    ],
)
def test_invalid_atomics_report_outcome_and_message(code, outcome, message):
    fault = run_snippet(code).fault
    assert fault.outcome == outcome
    assert message in fault.message
