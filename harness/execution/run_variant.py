"""Compiles, executes and evaluates one variant. Every interface goes through here."""

from time import perf_counter

from harness.compiler.device_code import DeviceCode
from harness.core.results import FaultError, Outcome
from harness.execution.evaluate import evaluate_expectation, get_dynamic_stacks
from harness.execution.result import Artifacts, Status, VariantResult
from harness.execution.stack_faults import add_stack_cause
from harness.execution.variant import Variant


def run_variant(variant: Variant, code: DeviceCode | None = None) -> VariantResult:
    """
    A fault at any stage is the result's outcome. Bad input raises InputError.

    `code` is for a caller that has already called the workload's `compile`, with a cache of its own.
    """
    workload, expectation = variant.workload.instantiate(variant.compile), variant.expectation
    start, run, seconds = perf_counter(), None, {}
    try:
        try:
            if code := code or workload.compile(variant.compile):
                _ = code.code_object
        finally:
            seconds["compile"] = perf_counter() - start
        run = workload.execute(code, variant.compile, variant.simulation)
        seconds |= run.seconds
        fault = add_stack_cause(run.fault, code.build) if run.fault and code and code.build else run.fault
    except FaultError as error:
        fault = error.fault
    checks = evaluate_expectation(expectation, fault, code, run.peak_stack if run else None)
    success = Status.XFAILED if expectation.bug else Status.PASSED
    return VariantResult.from_variant(
        variant,
        status=success if all(check.passed for check in checks) else Status.FAILED,
        outcome=fault.outcome if fault else Outcome.OK,
        checks=checks,
        fault=fault,
        has_dyn_sized_stack=get_dynamic_stacks(checks, code) if code else {},
        instructions=run.instructions if run else None,
        peak_stack=run.peak_stack if run else None,
        device_runtime=code.build.device_runtime if code and code.build else None,
        seconds={stage: round(duration, 6) for stage, duration in seconds.items()},
        artifacts=Artifacts(code, run),
    )
