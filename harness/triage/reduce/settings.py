"""Proposals that do not edit the IR: smaller parameters, fewer passes and options, and a smaller launch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.core.results import LAUNCH_KEYS
from harness.errors import InputError
from harness.execution.variant import Variant
from harness.spec.case import Case
from harness.triage.reduce.candidate import Candidate, Proposal


def list_smaller_integers(value: int) -> list[int]:
    """Return ascending integers from 1, each halving the remaining distance to `value`."""
    smaller_values = {value - (value >> shift) for shift in range(1, max(value, 0).bit_length())}
    return sorted({1, *smaller_values}) if value > 1 else []


def propose_values(case: Case, original_variant: Variant, name: str, candidate: Candidate) -> Iterator[Proposal]:
    def replace_value(value: object) -> Candidate | None:
        parameters = {**candidate.parameters, name: value}
        with suppress(InputError):  # The template rejects the value.
            variant = replace(candidate.variant, workload=case.create_workload(original_variant, parameters))
            return Candidate(variant.instantiate(), parameters)
        return None

    value = candidate.parameters[name]
    alternatives: list[Any] = [*case.get_parameter_choices(name)]
    if isinstance(value, tuple) and name not in LAUNCH_KEYS:
        alternatives += [value[:index] + value[index + 1 :] for index in range(len(value))]
    elif isinstance(value, int) and not isinstance(value, bool):
        alternatives += list_smaller_integers(value)
    return (partial(replace_value, alternative) for alternative in alternatives)


def propose_option_removals(candidate: Candidate) -> Iterator[Proposal]:
    options = candidate.variant.compile
    for key in ("passes", "llvm_args"):
        items = getattr(options, key)
        for index in range(len(items)):
            yield partial(candidate.replace_options, **{key: items[:index] + items[index + 1 :]})
    if options.optimizes:
        yield partial(candidate.replace_options, middle_end=False)


def propose_smaller_launches(candidate: Candidate) -> Iterator[Proposal]:
    launch = candidate.kernel.launch

    def replace_launch(**changes: Any) -> Candidate:
        return candidate.replace_workload(launch=replace(launch, **changes))

    for key in ("groups", "threads"):
        sizes = getattr(launch, key)
        for axis, size in enumerate(sizes):
            for new_size in list_smaller_integers(size):
                yield partial(replace_launch, **{key: (*sizes[:axis], new_size, *sizes[axis + 1 :])})
    for index, argument in enumerate(launch.args):
        for length in list_smaller_integers(argument.size) if isinstance(argument, np.ndarray) else ():
            args = (*launch.args[:index], np.ravel(argument)[:length], *launch.args[index + 1 :])
            yield partial(replace_launch, args=args)
