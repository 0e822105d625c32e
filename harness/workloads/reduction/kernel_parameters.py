"""The parameters of `reduction.ll.j2`, and the launch that they describe."""

from collections.abc import Hashable
from functools import lru_cache
from string import ascii_lowercase
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
lazy import numpy as np

from harness.amdgcn.target import Target
from harness.core.results import Argument, Launch
from harness.core.values import coerce_to_list
from harness.workloads.reduction.variables import (
    MAX_ELEMENTS,
    Operator,
    Passing,
    ReductionMember,
    ReductionVariable,
    ScalarType,
    compute_struct_size,
    parse_member,
    parse_variable,
)
lazy from harness.workloads.kernel.workload import KernelWorkload
lazy from harness.workloads.reduction.buffers import create_buffers

KERNEL = "__omp_offloading_reduction"
_MAX_THREADS = 1024
MAX_ITERATIONS = 2**20
"""Well below the count at which f32 lacks the precision for every input to affect the result."""
_MAX_ITEMS = 15
_Items = Annotated[tuple[str, ...], BeforeValidator(lambda value: tuple(map(str, coerce_to_list(value))))]
SentinelPosition = int | Literal["initial", "nowhere"]
"""The operand that determines the result: an iteration modulo the trip count, the initial value, or none."""


def get_sentinel_index(extreme_at: SentinelPosition, iterations: int) -> int | None:
    """Returns the sentinel's operand index, if there is one. The initial value is the last operand."""
    if isinstance(extreme_at, int):
        return extreme_at % max(iterations, 1)
    return iterations if extreme_at == "initial" else None


class ReductionParameters(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    op: Operator = "add"
    type: ScalarType = "i32"
    by: Passing = "reference"
    elements: int = Field(1, ge=1, le=MAX_ELEMENTS)
    members: _Items = ()
    """Makes the element a struct, with these after its first member."""
    others: _Items = ()
    """More variables in the same clause."""
    across: Literal["parallel", "teams", "both"] = "both"
    mode: Literal["spmd", "generic"] = "spmd"
    thread_limit: int = Field(256, ge=1, le=_MAX_THREADS)
    slots: int = Field(1024, ge=1, le=2**16)
    """The length of the teams reduction buffer. From LLVM 23 the buffer has one slot for each team."""

    iterations: int = Field(100, ge=0, le=MAX_ITERATIONS)
    teams: int = Field(1, ge=1, le=2**16)
    threads: int | None = Field(None, ge=1, le=_MAX_THREADS)
    extreme_at: SentinelPosition = -1

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.threads is not None and self.threads > self.thread_limit:
            raise ValueError(f"threads: {self.threads} is more than thread_limit, which is {self.thread_limit}")
        if self.across == "parallel" and self.teams > 1:
            raise ValueError(f"teams: expected 1 when across is 'parallel', found {self.teams}")
        self._get_variables()
        return self

    def get_render_context(self) -> dict[str, Hashable]:
        variables = self._get_variables()
        return {
            "kernel": KERNEL,
            "variables": variables,
            "across": self.across,
            "mode": self.mode,
            "thread_limit": self.thread_limit,
            "slots": 0 if self.across == "parallel" else self.slots,
            "slot_bytes": 0 if self.across == "parallel" else compute_struct_size(variables),
        }

    def create_workload(self, template: str, source: bytes, target: Target) -> KernelWorkload:
        """The arguments are a result and its inputs for each variable, and then the iteration count."""
        args: list[Argument] = []
        expected, sentinel_index = {}, get_sentinel_index(self.extreme_at, self.iterations)
        for index, variable in enumerate(self._get_variables()):
            initial_value, inputs, expected[len(args)] = create_buffers(
                variable, index, self.iterations, sentinel_index
            )
            args += [initial_value, inputs]
        args.append(np.int32(self.iterations))
        launch = Launch((self.teams, 1, 1), (self._get_group_size(target), 1, 1), tuple(args), KERNEL)
        return KernelWorkload(source, launch, expected)

    def _get_variables(self) -> tuple[ReductionVariable, ...]:
        return _parse_variables(self.op, self.type, self.members, self.elements, self.by, self.others)

    def _get_group_size(self, target: Target) -> int:
        worker_count = 0 if self.across == "teams" else self.iterations
        wave_count = max(1, -(-worker_count // (self.teams * target.wave_size)))
        main_waves = 1 if self.mode == "generic" else 0
        return self.threads or min((wave_count + main_waves) * target.wave_size, self.thread_limit)


@lru_cache(maxsize=256)
def _parse_variables(
    op: str, type_name: str, members: tuple[str, ...], elements: int, by: Passing, others: tuple[str, ...]
) -> tuple[ReductionVariable, ...]:
    for name, items in (("members", members), ("others", others)):
        if len(items) > _MAX_ITEMS:
            raise ValueError(f"{name}: expected at most {_MAX_ITEMS} items, found {len(items)}")
    first_variable = ReductionVariable("a", (ReductionMember(op, type_name), *map(parse_member, members)), elements, by)
    return first_variable, *map(parse_variable, ascii_lowercase[1:], others, strict=False)
