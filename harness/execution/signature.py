"""The failure signature: the part of a fault that is the same in every occurrence of one bug."""

import re
from typing import NamedTuple

from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, Outcome

STATIC_OUTCOMES = (Outcome.COMPILER_CRASH, Outcome.COMPILER_TIMEOUT, Outcome.INVALID_IR, Outcome.UNSUPPORTED)
"""These say nothing about what the code computes, so undefined behaviour cannot cause them."""

_LLVM_DIAGNOSTIC = re.compile(
    r"Assertion .* failed|UNREACHABLE executed.*|LLVM ERROR: .*|\*\*\* Bad machine code: .*|error: .*"
)
_INCIDENTAL = re.compile(r"[%@](?!llvm\.)[\w.$-]+|\b0x[0-9a-f]+\b|\b[a-z]?\d[\d,]*\b|in function \S+")


class FailureSignature(NamedTuple):
    outcome: Outcome
    diagnostic: str
    """For a static outcome, its diagnostic without numbers and value names."""
    kind: FaultKind | None
    space: str | None
    access: str | None


def get_diagnostic(fault: Fault) -> str:
    """LLVM's own line where the fault quotes one, and otherwise the first line."""
    match = _LLVM_DIAGNOSTIC.search(fault.message)
    return match[0] if match else fault.message.partition("\n")[0]


def mask_incidentals(text: str) -> str:
    return _INCIDENTAL.sub("#", text)


def get_signature(fault: Fault) -> FailureSignature:
    diagnostic = mask_incidentals(get_diagnostic(fault)) if fault.outcome in STATIC_OUTCOMES else ""
    return FailureSignature(fault.outcome, diagnostic, fault.kind, fault.space, fault.access)
