"""Splits a selection into shards, and merges their results."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.cache import hash_key
from harness.errors import InputError
from harness.execution.result import VariantResult
from harness.report.results_file import RunResults, Shard, read_results_file


def select_shard(ids: Sequence[str], compiles: Iterable[Sequence[int]], index: int, count: int) -> Shard:
    """Shard `index` of `count`. `compiles` has the indices of the variants that share each compile."""
    loads = [(0, shard) for shard in range(1, count + 1)]
    positions: list[int] = []
    # The hash breaks a matrix's periodicity, which could give one shard every slow -O0 build.
    for group in sorted(compiles, key=lambda group: (-len(group), hash_key([ids[group[0]]]))):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + len(group), shard))
        if shard == index:
            positions += group
    return Shard(index, count, hash_key(ids), sorted(positions))


def merge_shards(paths: Sequence[Path]) -> RunResults:
    parts: dict[int, tuple[Path, RunResults, Shard]] = {}
    for path in paths:
        run = read_results_file(path)
        if (shard := run.shard) is None or len(shard.positions) != len(run.results):
            raise InputError(f"{path} is not a shard; 'harness run --shard I/N --json FILE' writes one")
        first_path, first_run, first_shard = next(iter(parts.values()), (path, run, shard))
        for description, is_different in {
            f"numbers of shards, {first_shard.count} and {shard.count}": first_shard.count != shard.count,
            "selections of variants": first_shard.selection != shard.selection,
            "versions of the harness": first_run.tools != run.tools,
            "versions of LLVM": first_run.toolchains != run.toolchains,
        }.items():
            if is_different:
                raise InputError(f"{first_path} and {path} come from different {description}")
        if shard.index in parts:
            raise InputError(f"shard {shard.index}/{shard.count} is repeated, in {parts[shard.index][0]} and {path}")
        parts[shard.index] = path, run, shard
    count = first_shard.count
    if gaps := [f"{index}/{count}" for index in range(1, count + 1) if index not in parts]:
        shard_list = ", ".join(gaps)
        raise InputError(f"shard {shard_list} is missing" if len(gaps) == 1 else f"shards {shard_list} are missing")
    runs = [run for _, run, _ in parts.values()]
    results_by_position: dict[int, VariantResult] = {}
    for _, run, shard in parts.values():
        results_by_position.update(zip(shard.positions, run.results, strict=True))
    return RunResults(
        [results_by_position[position] for position in sorted(results_by_position)],
        first_run.tools,
        first_run.toolchains,
        min(run.started for run in runs),
        max(run.seconds for run in runs),
        code={key: text for run in runs for key, text in run.code.items()},
    )
