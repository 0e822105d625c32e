"""Runs a batch of programs on the host and on the simulator, and finds those that differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.compiler.device_code import open_device_code
from harness.core.cache import compute_uncached
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Fault, FaultError, Launch
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.fuzz.host import Buffers, run_on_host
from harness.fuzz.program import WRITTEN_ARGUMENTS, GeneratedKernel, GeneratorOptions, generate_kernel, render_device_ir
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.kernel.workload import KernelWorkload

type Faults = Mapping[int, Fault]
"""Keyed by optimisation level."""
type Reference = tuple[GeneratedKernel, Buffers]

BUDGET = 20_000_000
"""Instruction limit: far above what any kernel needs, and reached quickly by a miscompiled infinite loop."""


@dataclass(frozen=True)
class FuzzFailure:
    seed: int
    ir: str
    launch: Launch
    schedule_seed: int
    expected: Buffers | None
    """The host reference's final buffers, or None if it failed."""
    faults: Faults
    fails_without_passes: frozenset[int] = frozenset()
    """The optimisation levels that also fail without the passes under test."""


def check_batch(seeds: Sequence[int], options: GeneratorOptions, builds: Sequence[CompileOptions]) -> list[FuzzFailure]:
    """Return the failures among `seeds`. The kernels share a module, which amortizes the fixed cost of a compile."""
    kernels = {seed: generate_kernel(seed, options) for seed in seeds}
    failures = _find_failures(list(kernels.values()), builds)
    return [_run_baselines(failure, kernels[failure.seed], builds) for failure in failures]


def _run_baselines(failure: FuzzFailure, kernel: GeneratedKernel, builds: Sequence[CompileOptions]) -> FuzzFailure:
    if not failure.expected:
        return failure
    baselines = [replace(build, passes=()) for build in builds if build.passes and build.opt in failure.faults]
    faults = _run_single_kernel(failure.ir, baselines, kernel, failure.expected)
    return replace(failure, fails_without_passes=frozenset(faults))


def _find_failures(kernels: Sequence[GeneratedKernel], builds: Sequence[CompileOptions]) -> list[FuzzFailure]:
    ir = render_device_ir(kernels)
    try:
        references = list(zip(kernels, run_on_host(kernels), strict=True))
    except FaultError as error:
        if len(kernels) > 1:
            return [failure for kernel in kernels for failure in _find_failures([kernel], builds)]
        return [_create_failure(kernels[0], ir, None, {build.opt: error.fault for build in builds})]

    batch_faults = {build.opt: list(_run_kernels(ir, build, references)) for build in builds}
    failures, batch_only_failures, reported_fault_ids = [], [], set[int]()
    for index, (kernel, expected_buffers) in enumerate(references):
        if not (faults := {level: fault for level, column in batch_faults.items() if (fault := column[index])}):
            continue
        single_ir, failing_builds = render_device_ir([kernel]), [build for build in builds if build.opt in faults]
        if single_faults := _run_single_kernel(single_ir, failing_builds, kernel, expected_buffers):
            failures.append(_create_failure(kernel, single_ir, expected_buffers, single_faults))
            reported_fault_ids.update(id(faults[level]) for level in single_faults)
        else:
            batch_only_failures.append(_create_failure(kernel, ir, expected_buffers, faults))

    # A failed compile gives every kernel the same fault object, which is reported once. Any other fault that
    # reproduces only in the batch is saved with the whole module.
    for failure in batch_only_failures:
        if not reported_fault_ids.issuperset(identities := set(map(id, failure.faults.values()))):
            reported_fault_ids |= identities
            failures.append(failure)
    return failures


def _create_failure(kernel: GeneratedKernel, ir: str, expected_buffers: Buffers | None, faults: Faults) -> FuzzFailure:
    return FuzzFailure(kernel.seed, ir, kernel.launch, kernel.schedule_seed, expected_buffers, faults)


def _run_single_kernel(
    ir: str, builds: Sequence[CompileOptions], kernel: GeneratedKernel, expected_buffers: Buffers
) -> Faults:
    return {
        build.opt: fault for build in builds for fault in _run_kernels(ir, build, [(kernel, expected_buffers)]) if fault
    }


def _run_kernels(ir: str, options: CompileOptions, references: Sequence[Reference]) -> Iterator[Fault | None]:
    code = open_device_code(ir.encode(), options, compute_uncached)
    for index, (kernel, buffers) in enumerate(references):
        expected_buffers = {argument: ExpectedBuffer(buffers[argument]) for argument in WRITTEN_ARGUMENTS}
        simulation = SimulationOptions(seed=kernel.schedule_seed, budget=BUDGET)
        result = run_variant(
            Variant(KernelWorkload(ir.encode(), kernel.launch, expected_buffers), options, simulation), code
        )
        if not result.execution:  # The compile failed, for every kernel.
            yield from [result.fault] * (len(references) - index)
            return
        yield result.fault
