"""The expected value of a buffer, and its comparison with the actual value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.results import Argument, Execution, Fault, Outcome
from harness.workloads.arguments.layout import decode_columns, format_element

_MAX_REPORTED_ELEMENTS = 4


@dataclass(frozen=True, eq=False)
class ExpectedBuffer:
    values: NDArray[Any]
    tolerance: float | NDArray[Any] = 0.0
    """
    The absolute error allowed in floating-point values, for all elements or for each. Where it is 0, the sign of a zero
    must match. Integers must be equal, and padding is not compared.
    """

    def describe_difference(self, actual: NDArray[Any] | np.generic) -> str | None:
        """Describe the mismatched elements of `actual`, or return None if all match."""
        expected, actual = np.ravel(self.values), np.ravel(actual)
        if expected.size != actual.size:
            return f"has {actual.size} elements, expected {expected.size}"
        tolerance = np.broadcast_to(np.ravel(self.tolerance), expected.shape)
        match_mask = np.ones(expected.shape, np.bool_)
        for actual_column, expected_column in zip(decode_columns(actual), decode_columns(expected), strict=True):
            match_mask &= _compare_scalars(actual_column, expected_column, tolerance)
        mismatches = np.flatnonzero(~match_mask)
        if not mismatches.size:
            return None
        descriptions = [
            f"[{index}] is {format_element(actual[index])}, expected {format_element(expected[index])}"
            + (f" within {tolerance[index]:.3g}" if tolerance[index] else "")
            for index in mismatches[:_MAX_REPORTED_ELEMENTS]
        ]
        if mismatches.size > _MAX_REPORTED_ELEMENTS:
            descriptions.append(f"{mismatches.size} of {expected.size} elements are wrong")
        return "; ".join(descriptions)

    def export_with_argument(self, argument: Argument) -> tuple[Argument, ExpectedBuffer]:
        """Return `argument` and its expected value, in the element type to write to a case file."""
        return argument, self

    def describe_hexadecimal_difference(self, text: str) -> str | None:
        """Compare `text`, the bytes that an application printed in hexadecimal. Return None if they match."""
        try:
            return self.describe_difference(np.frombuffer(bytes.fromhex(text), self.values.dtype))
        except ValueError:
            return f"is {text!r:.400}, expected {self.values.nbytes} bytes in hexadecimal"


def _compare_scalars(actual: NDArray[Any], expected: NDArray[Any], tolerance: NDArray[Any]) -> NDArray[np.bool_]:
    if expected.dtype.kind != "f":
        return np.asarray(actual == expected)
    has_wrong_sign = (tolerance == 0) & (expected == 0) & (np.signbit(actual) != np.signbit(expected))
    return np.asarray(np.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True) & ~has_wrong_sign)


def check_results(expected: Mapping[int, ExpectedBuffer], execution: Execution) -> Fault | None:
    """Return a `wrong-result` fault if a buffer differs from `expected`, which is keyed by argument index."""
    differences = [
        f"argument {index}: {difference}"
        for index, buffer in expected.items()
        if (difference := buffer.describe_difference(execution.args[index]))
    ]
    return Fault(Outcome.WRONG_RESULT, "\n".join(differences)) if differences else None
