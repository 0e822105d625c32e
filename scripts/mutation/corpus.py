"""The programs to mutate, each compiled once and traced once."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import NamedTuple
from unittest.mock import patch

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import get_decoder
from harness.amdgcn.instruction import MCInst
from harness.compiler.build import Build
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.paths import CASES
from harness.core.results import Fault, Outcome
from harness.execution.variant import Variant
from harness.fuzz.host import run_on_host
from harness.fuzz.program import WRITTEN_ARGUMENTS, GeneratorOptions, generate_kernel, render_device_ir
from harness.sim.codegen.state import LANE_OFFSETS, AccessPattern, EncodedMicroOp, Space, Wave
from harness.sim.runtime import device
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import resolve_arena_offset
from harness.spec.case import Case, is_nightly
from harness.workloads.arguments.expected import ExpectedBuffer, check_results
from harness.workloads.kernel.launcher import execute_kernel
from harness.workloads.kernel.workload import KernelWorkload
from mutation.litmus import generate_litmus_kernels

INSTRUCTION_BUDGET = 100_000
"""Longer programs are left out, because a trace costs a Python call for each instruction."""
_CASE_DIRECTORIES = ("lds-pointer-init", "lower-parallel", "reduction", "stack-to-shared", "uniform-loads")


@dataclass(slots=True)
class Step:
    """One executed instruction."""

    offset: int
    instruction: MCInst
    group: int
    time: int
    spaces: frozenset[Space] = frozenset()
    """The address spaces that a vector memory or LDS instruction accessed."""


class CorpusSize(NamedTuple):
    case_count: int
    fuzz_count: int
    litmus_count: int


@dataclass(eq=False)
class Program:
    name: str
    workload: KernelWorkload
    code: CodeObject
    build: Build
    schedule_seed: int
    waves: dict[tuple[int, int], list[Step]] = field(default_factory=dict)
    """The trace of the unmutated code, by group and wave."""

    def find_fault(self, code: CodeObject, *, trace: bool = False) -> Fault | None:
        options = SimulationOptions(seed=self.schedule_seed, budget=INSTRUCTION_BUDGET, trace=trace)
        execution = execute_kernel(
            code, self.workload.launch, options, None, lambda _: self.build.classify_accesses(self.code)
        )
        return execution.fault or check_results(self.workload.expected, execution)

    def record_trace(self) -> None:
        with patch.object(device, "Tracer", lambda dispatch, _: _Recorder(dispatch, self)):
            self.find_fault(self.code, trace=True)

    def get_encoding(self, offset: int) -> bytes:
        return self._encodings[offset]

    @cached_property
    def _encodings(self) -> dict[int, bytes]:
        encodings = {}
        for function in self.code.functions:
            offset = function.offset
            for encoding in get_decoder(self.code.target).split_instructions(
                self.code.read_bytes(offset, function.size)
            ):
                encodings[offset] = encoding
                offset += len(encoding)
        return encodings


class _Recorder:
    """Has the interface of the simulator's `Tracer`, and appends to `program.waves` instead of printing."""

    def __init__(self, dispatch: Dispatch, program: Program) -> None:
        self._dispatch, self._program, self._time = dispatch, program, 0
        self._decoder = get_decoder(program.code.target)
        self._pending: tuple[Step, Wave] | None = None

    def trace_instruction(self) -> None:
        self.flush_line()
        wave = self._dispatch.current_wave
        offset = int(self._dispatch.loaded_code.offsets[wave.current_micro_op.instruction_index])
        wave.micro_op += ctypes.sizeof(EncodedMicroOp)
        wave.located = 0
        self._time += 1
        instruction = self._decoder.decode_instruction(self._program.get_encoding(offset))
        step = Step(offset, instruction, wave.group_id, self._time)
        self._program.waves.setdefault((wave.group_id, wave.id), []).append(step)
        if instruction.encoding == "flat":
            self._pending = step, wave
        elif instruction.operands and instruction.encoding in _FIXED_SPACES:
            step.spaces = frozenset({_FIXED_SPACES[instruction.encoding]})

    def flush_line(self, completed: bool = True) -> None:
        if self._pending and completed:
            step, wave = self._pending
            if wave.access_pattern == AccessPattern.CONTIGUOUS:
                offsets = {wave.first_offset + 4 * lane for lane in wave.list_lanes(wave.located)}
            else:
                offsets = {wave.read_integer(LANE_OFFSETS + 4 * lane, 4) for lane in wave.list_lanes(wave.located)}
            spaces = (resolve_arena_offset(self._dispatch, wave, offset % (1 << 32))[0] for offset in offsets)
            step.spaces = frozenset(spaces) or frozenset(Space)
        self._pending = None


_FIXED_SPACES = {"global": Space.GLOBAL, "ds": Space.LDS, "scratch": Space.PRIVATE, "mubuf": Space.PRIVATE}
"""The corpus has no buffer pointers, so LLVM uses buffer instructions only for the stack."""


def compile_corpus(target: str, size: CorpusSize, random: Random) -> Iterator[Program]:
    for name, variant in _list_variants(target, size, random):
        workload = variant.instantiate().kernel
        if workload and (code := workload.compile(variant.compile)) and code.build:
            yield Program(name, workload, code.code_object, code.build, variant.simulation.seed)


def _list_variants(target: str, size: CorpusSize, random: Random) -> Iterator[tuple[str, Variant]]:
    paths = [path for directory in _CASE_DIRECTORIES for path in sorted((CASES / directory).glob("*.yaml"))]
    for path in random.sample(paths, min(size.case_count, len(paths))):
        variants = [] if is_nightly(path) else Case(path).list_variants({"target": target})
        if variants := [variant for variant in variants if _is_expected_to_pass(variant)]:
            variant = random.choice(variants)
            yield variant.id, variant

    kernels = [generate_kernel(seed, GeneratorOptions(20)) for seed in random.sample(range(2000), size.fuzz_count)]
    for kernel, buffers in zip(kernels, run_on_host(kernels) if kernels else [], strict=True):
        expected = {index: ExpectedBuffer(buffers[index]) for index in WRITTEN_ARGUMENTS}
        workload = KernelWorkload(render_device_ir([kernel]).encode(), kernel.launch, expected)
        options = CompileOptions(target=target, opt=random.randrange(4))
        yield (
            f"fuzz{kernel.seed} -O{options.opt}",
            Variant(workload, options, SimulationOptions(seed=kernel.schedule_seed)),
        )

    litmus_kernels = list(generate_litmus_kernels())
    for name, workload in random.sample(litmus_kernels, min(size.litmus_count, len(litmus_kernels))):
        yield name, Variant(workload, CompileOptions(target=target, opt=2))


def _is_expected_to_pass(variant: Variant) -> bool:
    has_default_simulation = replace(variant.simulation, seed=0) == SimulationOptions()
    return has_default_simulation and variant.expectation.outcomes == (Outcome.OK,) and not variant.get_skip_reason()
