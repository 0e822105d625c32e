"""No decodable instruction, with any operands, accesses host memory outside the simulator's state."""

import random
from functools import cache

import numpy as np
import pytest

from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.tables import GENERATIONS, load_table
from harness.amdgcn.target import TARGETS
from harness.core.results import Outcome
from tests.support.kernels import assemble_kernel, run_code
from tests.support.llvm import needs_llvm22
from tests.support.probes import emit_prologue

pytestmark = [needs_llvm22, pytest.mark.malformed_code]

NOP = bytes.fromhex("000080bf")
MAX_INSTRUCTION_BYTES = 16
PLACEHOLDER = bytes.fromhex("0f0080bf") * (MAX_INSTRUCTION_BYTES // 4)
"""A placeholder for one instruction."""
ITERATIONS = 300


@cache
def build_kernel(target, value):
    """All registers hold `value`, but for the pointers and resources of `start(target.name)`."""
    scalars = [f"s_mov_b32 {name}, {value}" for name in ("m0", "vcc_lo", "vcc_hi", *(f"s{n}" for n in range(20, 102)))]
    vectors, descriptor = [f"v_mov_b32 v{n}, m0" for n in range(2, 256)], {}
    if target.has_agprs:
        vectors += [f"v_accvgpr_write_b32 a{n}, v{n}" for n in range(2, 256)]
        descriptor = {"next_free_vgpr": 512, "accum_offset": 256}
    body = "\n".join([emit_prologue(target.name), *scalars, *vectors, *["s_nop 15"] * (MAX_INSTRUCTION_BYTES // 4)])
    return assemble_kernel(body, buffers=2, lds=256, stack=64, target=target.name, **descriptor)


@cache
def list_opcodes(target):
    table = load_table(target)["opcodes"]
    return [[(layout, int(key, 16)) for key in table[layout.name]] for layout in GENERATIONS[target.generation].formats]


def generate_instruction(target, rng):
    """Picks an opcode, and sets its other bits at random, one at a time, as long as it still decodes."""
    decoder = get_decoder(target)
    layout, key = rng.choice(rng.choice([group for group in list_opcodes(target) if group]))

    def try_decode(encoding):
        raw = decoder.split_instructions(encoding.to_bytes(MAX_INSTRUCTION_BYTES, "little"))[0]
        try:
            decoder.decode_instruction(raw)
        except DecodeError:
            return None
        return raw

    encoding = layout.match | key
    for bit in rng.sample(range(max(64, 8 * layout.size)), rng.choice((8, 32, 64))):
        if not (layout.mask | layout.key_mask) >> bit & 1 and try_decode(encoding | 1 << bit):
            encoding |= 1 << bit
    return try_decode(encoding) or NOP


def run_random_instruction(target, seed):
    rng = random.Random(seed)
    raw, code = generate_instruction(target, rng), build_kernel(target, rng.choice((0, 4, -1, -4, 1 << 31, 0x10000)))
    print(f"seed {seed}: {raw.hex()}")
    code = code.replace(PLACEHOLDER, raw + NOP * ((MAX_INSTRUCTION_BYTES - len(raw)) // 4))
    options = {"checks": rng.choice(("all", "bounds")), "scratch": rng.choice(("checked", "hardware"))}
    return run_code(code, np.zeros(64, np.uint32), np.zeros(64, np.uint32), budget=5000, **options).outcome


@pytest.mark.parametrize("name", TARGETS)
def test_random_instruction_gives_an_outcome(name):
    outcomes = {run_random_instruction(TARGETS[name], seed) for seed in range(ITERATIONS)}
    assert outcomes >= {Outcome.OK, Outcome.MEMORY_FAULT, Outcome.UNSUPPORTED}
