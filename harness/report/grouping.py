"""Groups items by key, and merges variants with equal results into table rows."""

from collections.abc import Callable, Hashable, Iterable, Sequence

type AxisBlock = tuple[tuple[str, ...], ...]
"""A tuple of values for each axis. It represents their Cartesian product."""


def group_by[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def merge_points(points: Sequence[tuple[str, ...]]) -> list[AxisBlock]:
    """Return blocks that cover exactly `points`, by merging along one axis at a time, from the last to the first."""
    blocks: list[AxisBlock] = [tuple((value,) for value in point) for point in points]
    for axis in reversed(range(len(points[0]) if points else 0)):
        values_by_context: dict[tuple[AxisBlock, AxisBlock], list[str]] = {}
        for block in blocks:
            values_by_context.setdefault((block[:axis], block[axis + 1 :]), []).extend(block[axis])
        blocks = [(*prefix, tuple(values), *suffix) for (prefix, suffix), values in values_by_context.items()]
    return blocks
