"""The results of a bisection over passes."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from harness.core.results import Fault, Outcome
from harness.triage.bisect.evaluation import BisectPredicate
from harness.triage.bisect.mir import SuspectInstruction
from harness.triage.bisect.search import Transition

PassStage = Literal["passes", "middle-end", "codegen"]


@dataclass
class CulpritPass:
    predicate: BisectPredicate
    name: str
    stage: PassStage
    function: str | None
    transition: Transition
    """The predicate's values without and with the pass. `high` is the pass's step number."""
    step_count: int
    """The number of the case's passes, or of LLVM's steps, depending on `stage`."""
    confirmed: bool
    """Whether rebuilding and rerunning both sides gave the same values."""
    fault: Fault | None = None
    """The fault with the pass, or else the fault without it."""
    diff: list[str] = field(default_factory=list)
    code_diff: list[str] = field(default_factory=list)
    """The diff of the function's machine code."""
    suspect: SuspectInstruction | None = None
    other_transitions: list[str] = field(default_factory=list)

    def is_tracked_function(self, function: str) -> bool:
        """Return whether `function` contains the fault or matches the predicate's patterns."""
        has_fault = self.fault is not None and self.fault.function == function
        return has_fault or any(fnmatchcase(function, pattern) for pattern in self.predicate.patterns)

    @property
    def direction(self) -> str:
        """`breaks`, `hides`, or `changes` if the transition is not between a good and a bad value."""
        old_state, new_state = self.transition.before, self.transition.after
        sides = {old_state, new_state}
        if Outcome.UNSUPPORTED in sides or (self.predicate.patterns and sides != {"true", "false"}):
            return "changes"
        if old_state == self.predicate.good_value:
            return "breaks"
        return "hides" if new_state == self.predicate.good_value else "changes"


@dataclass
class BisectResult:
    predicate: BisectPredicate
    value: str
    """The predicate's value with every pass enabled."""
    culprits: list[CulpritPass]
    """The primary culprit is first."""
    fault: Fault | None = None
    suspect: SuspectInstruction | None = None
    """`fault` and `suspect` are set only if `culprits` is empty."""
