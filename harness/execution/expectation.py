"""What a variant must do: its outcome, and rules on its metadata, stack use, IR and assembly."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.core.formatting import format_scalar
from harness.core.pass_specs import strip_pass_options
from harness.core.results import Outcome
from harness.core.values import parse_bounded_integer
from harness.execution.conditions import parse_value_condition

DYNAMIC_STACK_FIELD = "has_dyn_sized_stack"
OPTIMIZED = "optimized"
"""In place of a pass name: the IR that the backend receives."""


@dataclass(frozen=True)
class Constraint:
    """A value, comparisons such as `>=2, <64`, or a list of alternatives."""

    field: str
    alternatives: tuple[object, ...]
    line: int
    value_type: type

    def __str__(self) -> str:
        return " or ".join(map(format_scalar, self.alternatives))

    def is_satisfied_by(self, value: object) -> bool:
        if type(value) is not self.value_type:
            return False
        if isinstance(value, str):
            return any(fnmatchcase(value, str(pattern)) for pattern in self.alternatives)
        if isinstance(value, bool):
            return value in self.alternatives
        return parse_value_condition(self.field, self.alternatives, parse_bounded_integer)(value)


@dataclass(frozen=True)
class MetadataRule:
    pattern: str
    constraint: Constraint
    includes_absent: bool = False
    """Also check input functions that LLVM did not emit, whose value counts as false. `has_dyn_sized_stack` sets it."""


@dataclass(frozen=True)
class FileCheckRule:
    after: str | None
    """A pass name or `OPTIMIZED`. None selects the assembly."""
    directives: tuple[str, ...]
    lines: tuple[int, ...]
    """The line of each directive in the case file."""

    @property
    def subject(self) -> str:
        return {None: "assembly", OPTIMIZED: "optimized IR"}.get(self.after, f"IR after {self.after}")


@dataclass(frozen=True)
class Expectation:
    outcomes: tuple[Outcome, ...] = (Outcome.OK,)
    """The allowed outcomes."""
    line: int = 1
    function: str | None = None
    """A pattern for the function in which the fault must occur."""
    function_line: int = 1
    bug: str | None = None
    metadata: tuple[MetadataRule, ...] = ()
    """For each field of each function, the last rule that matches decides."""
    peak_stack: Constraint | None = None
    file_checks: tuple[FileCheckRule, ...] = ()

    @property
    def dynamic_stack_patterns(self) -> list[str]:
        return [rule.pattern for rule in self.metadata if rule.constraint.field == DYNAMIC_STACK_FIELD]


def count_passes_through(pass_spec: str, specs: Sequence[str]) -> int | None:
    """How many of `specs` run up to the last one that `pass_spec` names, with or without its directory and options."""
    for count in range(len(specs), 0, -1):
        spec = specs[count - 1]
        if any(f"/{name}".endswith(f"/{pass_spec.removeprefix('./')}") for name in (spec, strip_pass_options(spec))):
            return count
    return None
