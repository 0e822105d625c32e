"""Rules of the ISA on addressing and encodings: what is a fault, and what is merely not modelled."""

from pathlib import Path

import pytest

from harness.core.fault_kinds import FaultKind
from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22, run_tool
from tests.support.probes import WAIT_FOR_MEMORY, run_snippet

pytestmark = needs_llvm22

D16_SOURCE = Path(__file__).parents[1] / "inputs/checks/d16_load_with_sram_ecc.s"


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_negative_scratch_offset_is_a_fault_before_gfx12(target):
    code = f"v_sub_u32 v2, 8, v0\nscratch_store_byte v2, v0, off offset:20\n{WAIT_FOR_MEMORY}"
    assert run_snippet(code, target=target, threads=9).fault is None
    fault = run_snippet(code, target=target, threads=12).fault
    if target == "gfx1201":
        assert fault is None
    else:
        assert (fault.outcome, fault.kind, fault.lane) == ("memory-fault", FaultKind.NEGATIVE_SCRATCH_OFFSET, 9)
        assert "the VGPR offset is -1," in fault.message


def run_d16_load(setting, initial_value="0x70000"):
    source = D16_SOURCE.read_text().replace("0x70000", initial_value).replace(":sramecc+", setting)
    features = f"-mattr={setting[-1]}sramecc" if setting else "-mattr="
    flags = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", features, "-filetype=obj", "-o", "-")
    return run_code(run_tool("llvm-mc", *flags, input=source), make_zeros(4), threads=1)


@pytest.mark.parametrize("setting", [":sramecc+", ""], ids=["on", "any"])
def test_d16_load_with_sram_ecc_leaves_the_other_half_undefined(setting):
    fault = run_d16_load(setting).fault
    assert fault.outcome == "uninitialized"
    assert "does not preserve the other half" in fault.message
    assert run_d16_load(setting, initial_value="0").fault is None


def test_d16_load_without_sram_ecc_preserves_the_other_half():
    run = run_d16_load(":sramecc-")
    assert (run.fault, run.args[0][1]) == (None, 0x70000)


@pytest.mark.parametrize(
    ("target", "encoding", "outcome", "reason"),
    [
        ("gfx90a", "0xBE950100", "illegal-instruction", "aligned to 2"),  # s_mov_b64 s[21:22], s[0:1]
        ("gfx90a", "0x7E062100", "illegal-instruction", "aligned to 2"),  # v_cvt_f64_f32 v[3:4], v0
        ("gfx90a", "0xD1410004, 0xFF", "illegal-instruction", "not a literal"),  # v_mov_b32_e64
        ("gfx90a", "0x7E0802F9, 0x00070600", "illegal-instruction", "src0_sel 0x7 is reserved"),
        ("gfx90a", "0xD38A4004, 0x38020100", "illegal-instruction", "v_pk_add_u16 has neg_lo"),
        ("gfx1100", "0xBF9F0000", "illegal-instruction", "s_code_end"),
        ("gfx1100-wave64", "0xCA100100, 0x04040101", "illegal-instruction", "VOPD requires wave32 mode"),
        ("gfx90a", "0xDC508000, 0x047F0500", "unsupported", "belongs to no field"),  # A load with a data field.
    ],
)
@pytest.mark.malformed_code
def test_rejected_encoding_is_classified_only_if_executed(target, encoding, outcome, reason):
    fault = run_code(assemble_kernel(f".long {encoding}", target=target), make_zeros(1)).fault
    assert fault.outcome == outcome
    assert reason in fault.message
    skipping_code = assemble_kernel(f"s_branch over\n.long {encoding}\nover:", target=target)
    assert run_code(skipping_code, make_zeros(1)).fault is None


def test_indirect_jump_ignores_bits_above_the_48_bit_pc():
    code = """
      s_getpc_b64 s[20:21]
    origin:
      s_add_u32 s20, s20, destination - origin
      s_or_b32 s21, s21, 0xABCD0000
      s_setpc_b64 s[20:21]
      s_trap 2
    destination:
    """
    assert run_snippet(code).fault is None
