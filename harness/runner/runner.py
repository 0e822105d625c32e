"""Runs a selection of variants, or one shard of it, in this process or on workers, and resumes from a journal."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import click

from harness.core.processes import count_usable_cores
from harness.core.results import Outcome
from harness.execution.recording import record_variant
from harness.execution.result import Artifacts, VariantResult
from harness.execution.variant import Variant
from harness.report.causes import describe_signature
from harness.report.grouping import group_by
from harness.report.results_file import RunResults
from harness.runner.fingerprints import Fingerprints, get_tool_versions, get_toolchain_versions
from harness.runner.journal import Journal
from harness.runner.progress import show_progress
from harness.runner.shards import select_shard
from harness.sim import prepare_engines
lazy from harness.runner.gateway import expand_gateways
lazy from harness.runner.workers import LOCAL_WORKER, WorkerScheduler

# Starting a worker costs about as much as a few compiles, or a few dozen launches.
_COMPILES_PER_WORKER = 4
_VARIANTS_PER_WORKER = 50
_CODE_CAPACITY_BYTES = 16 << 20


class Runner:
    def __init__(self, variants: Sequence[Variant], shard: tuple[int, int] | None = None) -> None:
        self._toolchains = get_toolchain_versions(dict.fromkeys(variant.compile.toolchain for variant in variants))
        self._shard = None
        if shard:
            compiles = group_by(range(len(variants)), lambda index: variants[index].compile_key)
            self._shard = select_shard([variant.id for variant in variants], compiles.values(), *shard)
        self.variants = [variants[index] for index in self._shard.positions] if self._shard else variants
        self._results: dict[str, VariantResult] = {}
        self._fingerprints: dict[str, str | None] = {}
        self._code = _CodeStore()
        self._journal: Journal | None = None

    def attach_journal(self, journal: Journal, *, resume: bool) -> None:
        """Save each result to `journal`. With `resume`, first reuse those of its results that are still valid."""
        self._journal, fingerprints = journal, Fingerprints()
        self._fingerprints = {variant.id: fingerprints.compute_fingerprint(variant) for variant in self.variants}
        if not resume:
            journal.clear()
            return
        last_run = journal.recover_results()
        # A skip, an error or a compiler timeout depends on the machine.
        candidates = (result for result in last_run.results if result.outcome not in (None, Outcome.COMPILER_TIMEOUT))
        results_by_fingerprint = {result.fingerprint: result for result in candidates if result.fingerprint}
        for variant_id, fingerprint in self._fingerprints.items():
            if result := results_by_fingerprint.get(fingerprint or ""):
                self._results[variant_id] = result
                self._code.add_texts(result, last_run.code)
        click.echo(f"Resuming: {len(self._results):,} of {len(self.variants):,} variants are done.", err=True)

    def run_variants(
        self, start_time: float, jobs: int | None, gateways: Sequence[str], *, with_code: bool
    ) -> RunResults:
        """`start_time` is a `time.time()`. The results are in the order of the variants."""
        pending_variants = [variant for variant in self.variants if variant.id not in self._results]
        if jobs or not gateways:
            prepare_engines(variant.simulation.checks for variant in pending_variants)  # Once, for all the workers.
        with (
            show_progress(len(pending_variants)) as count_result,
            closing(_record_variants(pending_variants, jobs, gateways, with_code)) as results,
        ):
            for result in results:
                new_texts = self._code.add_texts(result, result.artifacts.texts)
                result = replace(result, fingerprint=self._fingerprints.get(result.id), artifacts=Artifacts())
                self._results[result.id] = result
                if self._journal:
                    self._journal.add_result(result, new_texts)
                count_result(result)
        return RunResults(
            [self._results[variant.id] for variant in self.variants],
            get_tool_versions(),
            self._toolchains,
            datetime.fromtimestamp(start_time, UTC).isoformat(timespec="seconds"),
            round(time.time() - start_time, 3),
            self._shard,
            self._code.texts,
        )


def _record_variants(
    variants: Sequence[Variant], jobs: int | None, gateways: Sequence[str], with_code: bool
) -> Generator[VariantResult]:
    batches = group_by(variants, lambda variant: variant.compile_key).values()
    worker_demand = max(len(batches) // _COMPILES_PER_WORKER, len(variants) // _VARIANTS_PER_WORKER)
    useful_count = min(worker_demand, count_usable_cores())
    local_count = min(jobs or (0 if gateways else useful_count), len(batches))
    if not batches or (local_count <= 1 and not gateways):
        yield from (record_variant(variant, with_code=with_code) for batch in batches for variant in batch)
    else:
        # Local workers fork first, before a gateway starts its threads.
        specs = [LOCAL_WORKER] * local_count + (expand_gateways(gateways) if gateways else [])
        yield from WorkerScheduler(batches, with_code=with_code).run_batches(specs)


class _CodeStore:
    """Stores the failures' IR and assembly up to its capacity, and then only for the first of each symptom."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._remaining_bytes = _CODE_CAPACITY_BYTES
        self._failure_signatures: set[str] = set()

    def add_texts(self, result: VariantResult, texts: Mapping[str, str]) -> dict[str, str]:
        """Returns those of `texts` that it newly stored."""
        if not result.code or (self._remaining_bytes <= 0 and describe_signature(result) in self._failure_signatures):
            return {}
        new_texts = {key: texts[key] for key in result.code.values() if key in texts and key not in self.texts}
        self.texts |= new_texts
        self._remaining_bytes -= sum(map(len, new_texts.values()))
        self._failure_signatures.add(describe_signature(result))
        return new_texts
