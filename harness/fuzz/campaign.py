"""Distributes batches of seeds over worker processes."""

from collections.abc import Iterator, Sequence
from functools import partial

from harness.core.options import CompileOptions, SimulationOptions
from harness.core.process_pool import ProcessPool
from harness.fuzz.compare import FuzzFailure, check_batch
from harness.fuzz.program import GeneratorOptions
from harness.sim import prepare_engines

_BATCH_SIZE = 20


def run_campaign(
    seeds: range, options: GeneratorOptions, builds: Sequence[CompileOptions], jobs: int
) -> Iterator[tuple[int, list[FuzzFailure]]]:
    """Yield the kernel count and the failures of each batch, in order. The batches do not depend on `jobs`."""
    batches = [seeds[start : start + _BATCH_SIZE] for start in range(0, len(seeds), _BATCH_SIZE)]
    check, jobs = partial(check_batch, options=options, builds=builds), min(jobs, len(batches))
    if jobs == 1:
        yield from zip(map(len, batches), map(check, batches), strict=True)
        return
    prepare_engines([SimulationOptions.checks])  # Once, for all the workers.
    with ProcessPool(jobs) as pool:
        yield from zip(map(len, batches), pool.map(check, batches), strict=True)
