"""Formats one run of an application as text and as JSON."""

from dataclasses import asdict
from typing import Any

from harness.core.formatting import format_count
from harness.host_api.process import ApplicationRun
from harness.report.failure import describe_cost, describe_fault
lazy from harness.execution.result import VariantResult


def describe_execution(result: VariantResult) -> str:
    lines = [describe_fault(result.fault) if result.fault else "ok"]
    if result.artifacts.run:
        run = _get_run(result)
        runtime = f" with the {result.device_runtime}'s device runtime" if result.device_runtime else ""
        launch_count = format_count(len(run.kernels), "launch", "launches")
        lines.append(f"{launch_count}{runtime}; {describe_cost(run.instructions, result.seconds)}")
    return "\n".join(lines)


def serialize_execution(result: VariantResult) -> dict[str, Any]:
    run = _get_run(result)
    return {
        "outcome": result.outcome,
        "fault": result.fault and asdict(result.fault),
        "exit_code": run.exit_code,
        "stdout": run.stdout,
        "stderr": run.stderr,
        "launches": len(run.kernels),
        "kernels": [asdict(kernel) for kernel in run.kernels],
        "device_runtime": result.device_runtime,
        "seconds": result.seconds,
    }


def _get_run(result: VariantResult) -> ApplicationRun:
    run = result.artifacts.run
    return run if isinstance(run, ApplicationRun) else ApplicationRun(None, None, "", "", (), {})
