"""Runs a table of instructions on edge and random operands, and compares every register with its expected value."""

import random
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.isa.operands import DEFAULT_MODE, get_type, sample_operand
from tests.support.dialects import filter_supported
from tests.support.kernels import assemble_kernel, run_code
from tests.support.llvm import needs_llvm22

LANES, WAVES = 64, 8
SAMPLES = LANES * WAVES
_ROLES = "dabc"
_FIELDS = (*_ROLES, "flag", "active")
_FIRST_VGPR, _FIRST_SGPR = 4, 32
_RECORD_BYTES = 72
"""Four registers for each role, then the flag and the lane's bit of EXEC."""


class InstructionCase(NamedTuple):
    """
    `text` is a mnemonic alone, or an instruction in which `{d}`, `{a}`, `{b}` and `{c}` stand for registers, and `{c0}`
    for the first of a tuple. `types` lists the operand types in that order.

    The parameter names of `reference` select its inputs: those four, `flag` (SCC, or the lane's bit of VCC), `lane`
    and `mode`. It returns d, or a dict of every changed field, where `active` is the lane's bit of EXEC.
    """

    text: str
    types: str
    reference: Callable
    before: str = ""
    after: str = ""
    half: int | None = None
    """The half of d that receives a 16-bit result, if the other half is preserved rather than cleared."""
    flushes_inputs: bool = True

    @property
    def mnemonic(self):
        return self.text.split()[0]


def make_flag_result(d, flag):
    return {"d": d, "flag": flag}


def _is_vector(case):
    return case.mnemonic.startswith("v_") and not case.mnemonic.startswith("v_s_")


def _count_dwords(operand_type):
    return max(operand_type.bits // 32, 1)


@cache
def _generate_samples(types, step=1):
    """Return samples and their bytes: every pair of edge values, then random values. Unused bits are random."""
    if step > 1:
        samples = _generate_samples(types)[0][step // 2 :: step]
        return samples, b"".join(map(_pack_state, samples))
    rng, operand_types = random.Random(types), dict(zip(_ROLES, map(get_type, types.split()), strict=False))
    paired = [role for role in "ab" if role in operand_types]
    edges, samples = list(product(*(operand_types[role].edges for role in paired))), []
    for index in range(SAMPLES):
        values = {role: sample_operand(operand_type, rng) for role, operand_type in operand_types.items()}
        if index < len(edges):
            values |= zip(paired, edges[index], strict=True)
        elif index % 8 == 0 and len(paired) == 2 and operand_types["a"] is operand_types["b"]:
            values["b"] = values["a"] ^ rng.choice((0, 1, 1 << operand_types["a"].bits - 1))
        sample = {role: rng.getrandbits(128) for role in _ROLES}
        sample |= {role: sample[role] & ~operand_types[role].mask | value for role, value in values.items()}
        samples.append(sample | {"flag": rng.getrandbits(1), "active": index < SAMPLES - LANES or rng.getrandbits(1)})
    return samples, b"".join(map(_pack_state, samples))


@cache
def _get_input_values(types, role, mode, step, wave_size):
    samples, _ = _generate_samples(types, step)
    if role not in ("flag", "lane", "mode"):
        return [get_type(types.split()[_ROLES.index(role)]).decode_value(sample[role], mode) for sample in samples]
    return [
        {"flag": entry["flag"], "lane": index % wave_size, "mode": mode}[role] for index, entry in enumerate(samples)
    ]


def _pack_state(state):
    registers = state["d"] | state["a"] << 128 | state["b"] << 256 | state["c"] << 384
    return (registers | state["flag"] << 512 | state["active"] << 544).to_bytes(_RECORD_BYTES, "little")


def _unpack_state(record):
    sizes = (16, 16, 16, 16, 4, 4)
    starts = (0, 16, 32, 48, 64, 68)
    return {
        name: int.from_bytes(record[start : start + size], "little")
        for name, start, size in zip(_FIELDS, starts, sizes, strict=True)
    }


def _compute_expected(case, mode, step, wave_size):
    code, operand_types = case.reference.__code__, dict(zip(_ROLES, map(get_type, case.types.split()), strict=False))
    input_mode = mode if case.flushes_inputs else DEFAULT_MODE
    input_names = code.co_varnames[: code.co_argcount - len(case.reference.__defaults__ or ())]
    columns = [
        _get_input_values(case.types, name, mode if name == "mode" else input_mode, step, wave_size)
        for name in input_names
    ]
    is_vector, start = _is_vector(case), 16 * (case.half or 0)
    write_masks = {
        role: (1 << 32 * _count_dwords(operand_type)) - 1 if case.half is None else 0xFFFF << start
        for role, operand_type in operand_types.items()
    }
    for sample, *arguments in zip(_generate_samples(case.types, step)[0], *columns, strict=True):
        changes, state = case.reference(*arguments), sample.copy()
        for name, value in changes.items() if isinstance(changes, dict) else [("d", changes)]:
            if name not in operand_types:
                state[name] = int(bool(value and (sample["active"] or not is_vector)))
            elif sample["active"] or not is_vector:
                state[name] = sample[name] & ~write_masks[name] | operand_types[name].encode_value(value, mode) << start
        yield state


@cache
def _format_assembly(case):
    prefix, first = ("v", _FIRST_VGPR) if _is_vector(case) else ("s", _FIRST_SGPR)
    names = {}
    for index, (role, dtype) in enumerate(zip(_ROLES, case.types.split(), strict=False)):
        register = first + 4 * index
        last = register + _count_dwords(get_type(dtype)) - 1
        names[role] = f"{prefix}[{register}:{last}]" if last > register else f"{prefix}{register}"
    text = case.text if " " in case.text else f"{case.text} {', '.join(names.values())}"
    names |= {f"{role}0": f"{prefix}{first + 4 * index}" for index, role in enumerate(_ROLES)}
    return f"{case.before}\n{text}\n{case.after}".format(**names)


def _repeat_for_registers(pattern):
    return "\n".join(pattern.format(v=f"v{_FIRST_VGPR + n}", s=f"s{_FIRST_SGPR + n}") for n in range(16))


_START = f"""
  s_load_dwordx2 s[10:11], s[4:5], 0
  v_mul_u32_u24 v1, {_RECORD_BYTES}, v0
  s_waitcnt lgkmcnt(0)
"""
_LOAD = "".join(f"global_load_dwordx4 v[{4 + 4 * n}:{7 + 4 * n}], v1, s[10:11] offset:{16 * n}\n" for n in range(4))
_STORE = "".join(f"global_store_dwordx4 v1, v[{4 + 4 * n}:{7 + 4 * n}], s[10:11] offset:{16 * n}\n" for n in range(4))
_CASE = f"""
{_LOAD}
  global_load_dwordx2 v[2:3], v1, s[10:11] offset:64
  s_waitcnt vmcnt(0)
{{}}
{_STORE}
  global_store_dwordx2 v1, v[2:3], s[10:11] offset:64
  v_add_u32 v1, case_bytes, v1
"""
_VECTOR = """
  v_cmp_ne_u32 vcc, 0, v2
  v_cmp_ne_u32 s[12:13], 0, v3
  s_mov_b64 exec, s[12:13]
{}
  s_mov_b64 s[12:13], exec
  s_mov_b64 exec, launch_mask
  v_cndmask_b32 v2, 0, 1, vcc
  v_cndmask_b32 v3, 0, 1, s[12:13]
"""
_VECTOR32 = _VECTOR.replace("s_mov_b64 s[12:13], exec", "s_mov_b32 s12, exec_lo").replace("s[12:13]", "s12")
# A scalar instruction runs once for each lane's sample.
_SCALAR = f"""
  s_mov_b32 m0, 0
1:
{_repeat_for_registers("v_readlane_b32 {s}, {v}, m0")}
  v_readlane_b32 s12, v2, m0
  s_mov_b32 s13, m0
  s_cmp_lg_u32 s12, 0
{{}}
  s_cselect_b32 s12, 1, 0
  s_mov_b64 exec, launch_mask
  s_mov_b32 m0, s13
{_repeat_for_registers("v_writelane_b32 {v}, {s}, m0")}
  v_writelane_b32 v2, s12, m0
  s_add_u32 m0, m0, 1
  s_cmp_lt_u32 m0, lane_count
  s_cbranch_scc1 1b
"""


def _find_mismatch(case, samples, expected, output):
    """Return a message for the first mismatch, or None. A NaN's sign and payload are ignored, but not its quiet bit."""
    result, start = get_type(case.types.split()[0]), 16 * (case.half or 0)
    for index, state in enumerate(expected):
        record = output[index * _RECORD_BYTES : (index + 1) * _RECORD_BYTES]
        if record == _pack_state(state):
            continue
        actual = _unpack_state(record)
        for entry in (state, actual):
            part = entry["d"] >> start & result.mask
            entry["d"] ^= (part ^ result.canonicalize_nan(part)) << start
        if mismatches := [name for name in _FIELDS if state[name] != actual[name]]:
            masks = {
                role: (1 << 32 * _count_dwords(get_type(entry))) - 1
                for role, entry in zip(_ROLES, case.types.split(), strict=False)
            }
            inputs = " ".join(
                f"{name}={samples[index][name] & mask:#x}" for name, mask in (masks | {"flag": 1}).items()
            )
            name, mask = mismatches[0], masks.get(mismatches[0], -1)
            return f"{case.text} on {inputs}: expected {name}={state[name] & mask:#x}, got {actual[name] & mask:#x}"
    return None


def check_cases(cases, target, mode=DEFAULT_MODE, step=1):
    """Run `cases` with every `step`th sample, on both builds of the engine."""
    gpu, count = TARGETS[target], SAMPLES // step
    if gpu.preserves_high_16_bits:
        cases = [*map(_preserve_other_half, cases)]
    if not gpu.has_dx10_clamp_and_ieee_mode:
        mode = mode._replace(dx10_clamp=1, ieee_mode=None)
    wrappers = {True: _VECTOR if gpu.wave_size == 64 else _VECTOR32, False: _SCALAR}
    body = "".join(_CASE.format(wrappers[_is_vector(case)].format(_format_assembly(case))) for case in cases)
    lane_count = min(count, gpu.wave_size)
    launch_mask = -1 if lane_count == gpu.wave_size else (1 << lane_count) - 1
    symbols = {"lane_count": lane_count, "launch_mask": launch_mask, "case_bytes": count * _RECORD_BYTES}
    start = _START + "".join(f".set {name}, {value}\n" for name, value in symbols.items())
    code = assemble_kernel(start + body, target=target, **mode._asdict())
    records = np.frombuffer(b"".join(_generate_samples(case.types, step)[1] for case in cases), np.uint32).reshape(
        len(cases), -1
    )
    expected, compared = [list(_compute_expected(case, mode, step, gpu.wave_size)) for case in cases], None
    for checks in ("bounds", "all"):
        run = run_code(code, records, threads=count, checks=checks)
        assert run.fault is None, run.fault
        if compared is None or not np.array_equal(run.args[0], compared):
            compared = run.args[0]
            mismatches = [
                message
                for case, states, output in zip(cases, expected, compared, strict=True)
                if (message := _find_mismatch(case, _generate_samples(case.types, step)[0], states, output.tobytes()))
            ]
            assert not mismatches, f"with checks={checks}:\n" + "\n".join(mismatches)


def _preserve_other_half(case):
    is_16_bit = _is_vector(case) and get_type(case.types.split()[0]).bits == 16 and "cmp" not in case.mnemonic
    return case._replace(half=0) if is_16_bit and case.half is None else case


def make_table_test(tables, modes=(DEFAULT_MODE,), primary_target="gfx90a"):
    """Return a test of each table in each mode on `primary_target`, which must support every case."""

    @needs_llvm22
    @pytest.mark.parametrize("mode", modes, ids=lambda mode: "mode" + "".join(map(str, mode)))
    @pytest.mark.parametrize("table", tables)
    def test_table_matches_reference(table, mode):
        check_cases(tables[table], primary_target, mode)

    return test_table_matches_reference


class CrossTargetSuite:
    """Tables that also run on the other `targets`, with fewer samples: only names, encodings and halves differ."""

    def __init__(self, tables, primary_target="gfx90a", targets=TARGETS):
        self.cases, self.primary_target, self.targets = (
            [case for cases in tables.values() for case in cases],
            primary_target,
            targets,
        )

    def get_cases(self, target):
        return filter_supported(target, self.cases, _format_assembly) if target in self.targets else []

    def make_test(self):
        @needs_llvm22
        @pytest.mark.parametrize("target", [name for name in self.targets if name != self.primary_target])
        def test_target_matches_reference(target):
            check_cases(self.get_cases(target), target, step=WAVES)

        return test_target_matches_reference
