"""The candidates of a reduction, and the proposals that reduction passes generate."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.cache import hash_key
from harness.execution.variant import Variant
from harness.workloads.kernel.workload import KernelWorkload

_LINES_PER_OPTION = 5
"""The size, in lines of IR, that a pass, an LLVM option or the middle end counts as."""


@dataclass(frozen=True, eq=False)
class Candidate:
    variant: Variant
    """Its workload is instantiated, never a template."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    semantics_changed: bool = False
    """Whether an edit invalidated the case's expected values, which the control must then supply."""

    @property
    def kernel(self) -> KernelWorkload:
        assert self.variant.kernel
        return self.variant.kernel

    @property
    def text(self) -> str:
        return self.variant.workload.get_source_text()

    @property
    def line_count(self) -> int:
        return self.text.count("\n")

    @property
    def size(self) -> tuple[int, ...]:
        """A sort key that every accepted edit decreases, which guarantees termination."""
        options, launch = self.variant.compile, self.variant.kernel and self.variant.kernel.launch
        weight = _LINES_PER_OPTION * (len(options.passes) + len(options.llvm_args) + options.optimizes)
        work = [math.prod(launch.groups + launch.threads), sum(array.nbytes for array in launch.args)] if launch else []
        parameter_sum = sum(abs(value) for value in self.parameters.values() if isinstance(value, int))
        return self.line_count + weight, *work, parameter_sum, len(self.text)

    @property
    def key(self) -> str:
        fingerprint = self.variant.workload.get_fingerprint() or repr(self.variant.workload)
        return hash_key([fingerprint, repr((self.variant.compile, self.semantics_changed))])

    def replace_workload(self, *, preserves_semantics: bool = False, **changes: Any) -> Candidate:
        variant = replace(self.variant, workload=replace(self.kernel, **changes))
        return replace(self, variant=variant, semantics_changed=self.semantics_changed or not preserves_semantics)

    def replace_options(self, **changes: Any) -> Candidate:
        return replace(self, variant=replace(self.variant, compile=replace(self.variant.compile, **changes)))


Proposal = Callable[[], Candidate | None]
"""Applies an edit lazily. Returns None if the edit is not applicable."""
ReductionPass = Callable[[Candidate], Iterable[Proposal]]


def split_into_chunks[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
