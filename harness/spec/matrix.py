"""Expands a matrix into combinations, by the rules of GitHub Actions."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from harness.core.limits import MAX_VARIANTS
from harness.core.values import coerce_to_list, make_comparison_key, require_choice
from harness.spec.document import Document
from harness.spec.schema import MatrixSection, get_extra_keys
from harness.spec.settings import Values, add_defaults
from harness.spec.value_codec import ValueCodec


def expand_matrix(document: Document, section: MatrixSection, codec: ValueCodec) -> list[Values]:
    raw_axes = {key: coerce_to_list(values) for key, values in get_extra_keys(section).items()}
    if (count := math.prod(map(len, raw_axes.values())) + len(section.include)) > MAX_VARIANTS:
        raise document.make_error(f"matrix size {count:,} is over the limit of {MAX_VARIANTS:,} combinations", "matrix")
    axes: dict[str, list[Any]] = {}
    for key, values in raw_axes.items():
        if not values:
            raise document.make_error(f"axis '{key}' has no values", "matrix", key)
        with document.locate_errors("matrix", key):
            require_choice("axis", key, [*codec.keys, "include", "exclude"])
        axes[key] = [codec.parse_section({key: item}, "matrix", index=index)[key] for index, item in enumerate(values)]
    product = expand_axes(axes)
    lookup = CombinationIndex(product if section.exclude else ())
    exclusions: set[int] = set()
    for index, entry in enumerate(section.exclude):
        if not (matches := lookup.find_matches(codec.parse_section(entry, "matrix", "exclude", index))):
            raise document.make_error("this 'exclude' matches no combination", "matrix", "exclude", index)
        exclusions |= matches
    entries = [codec.parse_section(entry, "matrix", "include", index) for index, entry in enumerate(section.include)]
    combinations = apply_includes([values for index, values in enumerate(product) if index not in exclusions], entries)
    if axes and not combinations:
        raise document.make_error("'exclude' removes every combination", "matrix", "exclude")
    return combinations or [{}]


def expand_axes(axes: Mapping[str, Sequence[Any]]) -> list[Values]:
    """Return the Cartesian product of `axes`, with the last axis varying fastest. It is empty if `axes` is."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []


class CombinationIndex:
    """An inverted index from axis values to combinations, which avoids a scan of the matrix for each entry."""

    def __init__(self, combinations: Sequence[Values]) -> None:
        self._count = len(combinations)
        self._indexes_by_item: defaultdict[tuple[str, Any], set[int]] = defaultdict(set)
        for index, combination in enumerate(combinations):
            for item in _get_items(combination):
                self._indexes_by_item[item].add(index)

    def find_matches(self, entry: Values) -> set[int]:
        """Return the indexes of the combinations that contain every item of `entry`."""
        sets = sorted((self._indexes_by_item[item] for item in _get_items(entry)), key=len)
        return set.intersection(*sets) if sets else set(range(self._count))


def apply_includes(combinations: Sequence[Values], entries: Sequence[Values]) -> list[Values]:
    """Merge each entry into every combination with the same axis values, or append it if there is none."""
    extended_rows = [dict(combination) for combination in combinations]
    added_rows: list[Values] = []
    lookup, axes = CombinationIndex(combinations if entries else ()), combinations[0] if combinations else {}
    for entry in entries:
        matches = lookup.find_matches({key: value for key, value in entry.items() if key in axes})
        for index in matches:
            extended_rows[index].update(entry)
        if not matches:
            added_rows.append(entry)
    return remove_duplicates([*extended_rows, *added_rows])


def apply_overrides(combinations: Sequence[Values], overrides: Values, fixed_values: Values) -> list[Values]:
    """An override filters `combinations` if one of them has its value, and otherwise replaces the value in all."""
    if not overrides:
        return list(combinations)
    full_combinations = (add_defaults({**fixed_values, **combination}) for combination in combinations)
    lookup = CombinationIndex(
        [{key: values[key] for key in overrides if key in values} for values in full_combinations]
    )
    replacements = {key: value for key, value in overrides.items() if not lookup.find_matches({key: value})}
    matches = lookup.find_matches({key: value for key, value in overrides.items() if key not in replacements})
    return remove_duplicates({**combinations[index], **replacements} for index in sorted(matches))


def remove_duplicates(combinations: Iterable[Values]) -> list[Values]:
    return list({frozenset(_get_items(combination)): combination for combination in combinations}.values())


def _get_items(values: Values) -> Iterable[tuple[str, object]]:
    return zip(values, map(make_comparison_key, values.values()), strict=True)
