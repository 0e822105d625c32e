"""Counts the implemented opcodes, and those that the simulator's trace shows executing in a passing check."""

import io
import re
from contextlib import redirect_stderr
from copy import copy
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.tables import GENERATIONS, load_table
from harness.amdgcn.target import TARGETS
from harness.core.options import SimulationOptions
from harness.sim.translate.lowering import lower_instruction
from harness.sim.translate.lowering.emit import IllegalInstructionError, LoweringContext, UnsupportedError
from harness.sim.translate.lowering.names import canonicalize_mnemonic
from tests.isa.rig import SAMPLES, InstructionCase, check_cases
from tests.support import kernels
from tests.support.dialects import get_mnemonics
from tests.support.llvm import needs_llvm22
from tests.support.probes import InstructionProbe, check_probes

# One worker runs every test, so that each target is traced once.
pytestmark = [needs_llvm22, pytest.mark.xdist_group("opcode-coverage")]

TEST_DIRECTORY = Path(__file__).parent
FIELD_VALUES = (1, 124 << 16, 0xC1, 0xFFFF, 131)
"""Register 1, a null register, two encodings of the workgroup barrier's id, and the real-time clock's message id."""
TRACED_SAMPLE_COUNT = 2
"""Tracing single-steps the kernel. The other test modules run the same cases on many more samples."""
ENCODING_SUFFIX = re.compile("(_e32|_e64)?(_sdwa|_dpp)?$")
TRACED_MNEMONIC = re.compile(r"(?:\btested_\d+\S* +|:: )(\w+)")


def format_function_label(name):
    return f"\n.type {name},@function\n{name}:\n"


def trace_check(run_check, *arguments, **keywords):
    """Call `run_check`, which raises on a mismatch, and return the mnemonics executed in `tested_*` functions."""

    def make_options(checks):
        return SimulationOptions(checks=checks, trace_function="tested_*" if checks == "bounds" else None)

    with pytest.MonkeyPatch.context() as patch, redirect_stderr(io.StringIO()) as trace:
        patch.setattr(kernels, "SimulationOptions", make_options)
        run_check(*arguments, **keywords)
    return {ENCODING_SUFFIX.sub("", name) for name in TRACED_MNEMONIC.findall(trace.getvalue())}


def trace_cases(cases, target):
    """Check one case for each opcode. Its setup and teardown instructions are not counted."""
    by_opcode = {tuple(half.split()[0] for half in case.text.split("::")): case for case in reversed(cases)}
    labelled = [
        case._replace(
            before=case.before + format_function_label(f"tested_{index}"),
            after=format_function_label(f"teardown_{index}") + case.after,
        )
        for index, case in enumerate(by_opcode.values())
    ]
    return trace_check(check_cases, labelled, target, step=SAMPLES // TRACED_SAMPLE_COUNT) if cases else set()


def trace_probes(probes, target):
    """Check each probe that contains a new opcode. The code that loads and stores its state is not counted."""
    selected_mnemonics, labelled = set(), []
    for index, mnemonics in enumerate(get_mnemonics(target, tuple(probe.code for probe in probes))):
        if mnemonics and not selected_mnemonics.issuperset(mnemonics):
            selected_mnemonics.update(mnemonics)
            probe = copy(probes[index])
            probe.code = format_function_label(f"tested_{index}") + probe.code
            probe.code += format_function_label(f"teardown_{index}")
            labelled.append(probe)
    return trace_check(check_probes, labelled)


@cache
def find_executed_opcodes(target):
    mnemonics = set()
    for path in sorted(TEST_DIRECTORY.glob("test_*.py")):
        module = import_module(f"tests.isa.{path.stem}")
        for suite in getattr(module, "SUITES", ()):
            mnemonics |= trace_cases(suite.get_cases(target), target)
        if hasattr(module, "build_opcode_probes"):
            mnemonics |= trace_probes(module.build_opcode_probes(target), target)
    return mnemonics


def get_decodable_opcodes(target):
    return get_decoder(TARGETS[target]).mnemonics


def find_supported_mnemonics(target, encoding, seeds):
    """Return the opcode's mnemonics (VOPD has two) if it can be lowered with its fields at 0 or at one of `seeds`."""
    decoder = get_decoder(target)
    for fields in (0, *seeds, *FIELD_VALUES):
        try:
            raw = decoder.split_instructions((encoding | fields).to_bytes(16, "little"))[0]
            instruction = decoder.decode_instruction(raw)
            lower_instruction(canonicalize_mnemonic(instruction), LoweringContext(target))
        except DecodeError, IllegalInstructionError, UnsupportedError:
            continue
        return {instruction.mnemonic, *(half.mnemonic.replace("v_", "v_dual_", 1) for half in instruction.halves)}
    return set()


@cache
def find_implemented_opcodes(name):
    target, mnemonics = TARGETS[name], set()
    table = load_table(target)
    for layout in GENERATIONS[target.generation].formats:
        for key, (mnemonic, shape) in table["opcodes"].get(layout.name, {}).items():
            if shape is not None and ENCODING_SUFFIX.sub("", mnemonic) not in mnemonics:
                encoding = layout.match | int(key, 16) | table["shapes"][shape][2]
                mnemonics |= find_supported_mnemonics(target, encoding, layout.seeds)
    return mnemonics


def test_skipped_instruction_is_not_counted():
    assert trace_probes([InstructionProbe("s_branch 1f\nv_not_b32 v4, v4\n1: s_nop 0")], "gfx90a") == {
        "s_branch",
        "s_nop",
    }


def test_case_is_counted_only_if_it_matches_its_reference():
    case = InstructionCase("v_not_b32", "b32 b32", lambda a: ~a, before="v_nop")
    assert trace_cases([case], "gfx90a") == {"v_not_b32"}
    with pytest.raises(AssertionError, match="v_not_b32 on"):
        trace_cases([case._replace(reference=lambda a: a)], "gfx90a")


@pytest.mark.parametrize("target", TARGETS)
def test_95_percent_of_implemented_opcodes_are_executed_and_checked(target):
    executed, implemented = find_executed_opcodes(target), find_implemented_opcodes(target)
    assert executed - implemented == set()
    assert len(executed) >= 0.95 * len(implemented), sorted(implemented - executed)


def test_every_opcode_of_real_openmp_programs_is_implemented_and_executed():
    lines = (TEST_DIRECTORY / "opcodes-gfx90a.txt").read_text().splitlines()
    required = {line.removesuffix("_sdwa") for line in lines if not line.startswith("#")}
    assert len(required) > 200
    assert required - (find_implemented_opcodes("gfx90a") & find_executed_opcodes("gfx90a")) == set()


@pytest.mark.parametrize("target", TARGETS)
def test_documented_counts_match_measured_counts(target):
    counts = [len(find(target)) for find in (get_decodable_opcodes, find_implemented_opcodes, find_executed_opcodes)]
    row = " | ".join([target, *(f"{count:,}" for count in counts), f"{counts[2] / counts[1]:.1%}"])
    documentation = (TEST_DIRECTORY.parents[1] / "docs/instructions.md").read_text()
    assert re.findall(rf"^\| ({target} .*) \|$", documentation, re.M) == [row]
