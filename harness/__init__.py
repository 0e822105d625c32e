"""Executed verdicts on LLVM's OpenMP and AMDGPU code, with no GPU."""

# Every command, and every pytest run, imports this package, so the API loads only on use.
from harness.errors import InputError, MachineError
lazy from harness.api import launch
lazy from harness.core.results import Execution, Fault, Outcome

__all__ = ["Execution", "Fault", "InputError", "MachineError", "Outcome", "launch"]
