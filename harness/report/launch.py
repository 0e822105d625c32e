"""Formats one kernel launch as text and as JSON."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from harness.core.results import Argument
from harness.report.failure import describe_cost, describe_fault
from harness.workloads.arguments.layout import convert_to_lists, decode_columns, format_element, get_bytes
from harness.workloads.arguments.types import LDS, describe_type
lazy from harness.execution.result import VariantResult


def describe_launch(result: VariantResult) -> str:
    lines = [describe_fault(result.fault) if result.fault else "ok"]
    if execution := result.execution:
        lines[:0] = execution.stdout.splitlines()
        lines += [f"arg {index}: {_describe_argument(argument)}" for index, argument in enumerate(execution.args)]
        lines.append(describe_cost(execution.instructions, result.seconds))
    return "\n".join(lines)


def serialize_launch(result: VariantResult) -> dict[str, Any]:
    execution = result.execution
    return {
        "outcome": result.outcome,
        "args": [_serialize_argument(argument) for argument in execution.args] if execution else [],
        "instructions": execution.instructions if execution else 0,
        "peak_stack": execution.peak_stack if execution else 0,
        "stdout": execution.stdout if execution else "",
        "seconds": {"simulate": 0.0} | result.seconds,
        "fault": result.fault and asdict(result.fault),
    }


def _describe_argument(argument: Argument) -> str:
    if argument.dtype == LDS:
        return describe_type(argument)
    if not isinstance(argument, np.ndarray):
        return f"{describe_type(argument)} = {format_element(argument)}"
    # NumPy formats a structured element field by field, so it gets opaque bytes instead.
    raw_elements = get_bytes(argument).view(f"V{argument.itemsize}")[:, 0]
    formatter: Any = {"void": lambda element: format_element(np.frombuffer(element.tobytes(), argument.dtype)[0])}
    elements = np.array2string(raw_elements, 120, threshold=32, edgeitems=6, formatter=formatter)
    return f"{describe_type(argument)} = {elements}"


def _serialize_argument(argument: Argument) -> Any:
    values = convert_to_lists(argument)
    if not all(np.isfinite(column).all() for column in decode_columns(argument)):
        values = _replace_non_finite(values)
    return values if isinstance(argument, np.ndarray) else values[0]


def _replace_non_finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are the strings `inf`, `-inf` and `nan`."""
    if isinstance(value, list):
        return list(map(_replace_non_finite, value))
    return value if math.isfinite(value) else str(value)
