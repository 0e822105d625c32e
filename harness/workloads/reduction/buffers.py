"""Lays out a reduction variable's operands as kernel arguments."""

from dataclasses import dataclass

import numpy as np

from harness.core.results import Argument
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.reduction.operands import Array, generate_operands, get_dtype
from harness.workloads.reduction.variables import ReductionMember, ReductionVariable


@dataclass(frozen=True, eq=False, kw_only=True)
class ExpectedStructs(ExpectedBuffer):
    """`values` is the bytes of an array of structs. Each member is compared as its type, and padding is ignored."""

    layout: np.dtype[np.void]
    members: tuple[ExpectedBuffer, ...]

    def describe_difference(self, actual: Array | np.generic) -> str | None:
        structs = np.ravel(actual).view(self.layout)
        differences = [
            f"member {index}: {difference}"
            for index, member in enumerate(self.members)
            if (difference := member.describe_difference(_flatten_to_reals(structs[f"f{index}"])))
        ]
        return "; ".join(differences) or None

    def export_with_argument(self, argument: Argument) -> tuple[Argument, ExpectedBuffer]:
        """Exports both as structs, because a byte comparison would include the padding and lose the tolerance."""
        tolerance = max(float(np.max(member.tolerance)) for member in self.members)
        return argument.view(self.layout), ExpectedBuffer(self.values.view(self.layout), tolerance)


def create_buffers(
    variable: ReductionVariable, variable_index: int, iterations: int, sentinel_index: int | None
) -> tuple[Array, Array, ExpectedBuffer]:
    """Returns the initial value, the inputs in iteration order and the expected result. `variable_index` seeds them."""
    count = iterations + 1
    columns = [
        _generate_member_operands(member, (variable_index, index), variable.elements, count, sentinel_index)
        for index, member in enumerate(variable.members)
    ]
    if not variable.is_struct:
        ((values, expected),) = columns
        return _flatten_to_reals(values[-1]), _flatten_to_reals(values[:-1]), expected

    layout = np.dtype([("", values.dtype) for values, _ in columns], align=True)
    structs, expected_structs = np.zeros((count, variable.elements), layout), np.zeros(variable.elements, layout)
    for index, (values, expected) in enumerate(columns):
        structs[f"f{index}"], expected_structs[f"f{index}"] = values, expected.values.view(values.dtype)
    members = tuple(expected for _, expected in columns)
    rows = structs.view(np.uint8)
    return rows[-1], rows[:-1].ravel(), ExpectedStructs(expected_structs.view(np.uint8), layout=layout, members=members)


def _generate_member_operands(
    member: ReductionMember, seed_prefix: tuple[int, int], elements: int, count: int, sentinel_index: int | None
) -> tuple[Array, ExpectedBuffer]:
    """Returns `count` operands for each element, and their reduction. The sentinel index increases with the element."""
    values = np.empty((count, elements), get_dtype(member))
    results, tolerances = np.empty(elements, values.dtype), np.empty(elements)
    for element in range(elements):
        stream = (*seed_prefix, element)
        # The legacy generator's stream is frozen, so a case has the same inputs under every NumPy.
        rng = np.random.RandomState([count, *stream] if any(stream) else count)
        element_sentinel = None if sentinel_index is None else (sentinel_index + element) % count
        values[:, element], results[element], tolerances[element] = generate_operands(
            member, rng, count, element_sentinel
        )
    return values, ExpectedBuffer(_flatten_to_reals(results), tolerances.repeat(member.size_bytes // member.align))


def _flatten_to_reals(values: Array) -> Array:
    """Returns a flat buffer, in which a complex number is two reals."""
    flat_values = np.ascontiguousarray(values).ravel()
    return flat_values.view(flat_values.real.dtype)
