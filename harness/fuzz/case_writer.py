"""Writes a fuzz failure as a case."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.core.atomic_write import convert_write_errors
from harness.fuzz.compare import BUDGET, FuzzFailure
from harness.fuzz.program import WRITTEN_ARGUMENTS
from harness.workloads.case_writer import CaseWriter, format_case


def save_case(failure: FuzzFailure, size: int, settings: Mapping[str, Any], directory: Path) -> Path:
    """Write `failure` to `directory`, with the case keys `settings`, and return the path. The case expects `ok`."""
    path = directory / f"fuzz{failure.seed}.yaml"
    writer = CaseWriter(path.stem)
    case = {
        "description": f"The random program of seed {failure.seed} and size {size} must match the host reference.",
        "source": path.with_suffix(".ll").name,
        **settings,
        "seed": failure.schedule_seed,
        "budget": BUDGET,
        "matrix": {"opt": list(failure.faults)},
        "launch": writer.format_launch(failure.launch),
    }
    if failure.expected:
        case["result"] = writer.format_result({index: failure.expected[index] for index in WRITTEN_ARGUMENTS})
    with convert_write_errors(path):
        directory.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".ll").write_text(failure.ir)
        path.write_text(format_case(case))
        for name, data in writer.files.items():
            (directory / name).write_bytes(data)
    return path
