"""Distributes batches of variants over local and remote workers, and replaces a worker that dies."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import click

from harness.core.process_pool import ProcessPool
from harness.errors import InputError, MachineError
from harness.execution.recording import record_variant
from harness.execution.result import VariantResult
from harness.execution.variant import Variant
from harness.runner.fingerprints import get_tool_versions, get_toolchain_versions
lazy from harness.runner.gateway import GatewayExecutor

LOCAL_WORKER = "local"
_MAX_DEATHS = 3


@dataclass(eq=False)
class _Worker:
    spec: str
    executor: Executor
    is_ready: bool = False
    """Its versions have been checked."""
    pending: deque[Variant] = field(default_factory=deque)


class WorkerScheduler:
    """The variants of a batch share a compile, so they run in order on one worker."""

    def __init__(self, batches: Iterable[Sequence[Variant]], *, with_code: bool) -> None:
        self._batches, self._with_code = deque(batches), with_code
        self._toolchains = list({batch[0].compile.toolchain for batch in self._batches})
        self._completed: SimpleQueue[tuple[_Worker, Future[Any]]] = SimpleQueue()
        self._workers: list[_Worker] = []
        self._death_counts: Counter[str] = Counter()

    def run_batches(self, specs: Iterable[str]) -> Generator[VariantResult]:
        """Each of `specs` is `LOCAL_WORKER` or an execnet gateway."""
        try:
            for spec in specs:
                self._start_worker(spec)
            while self._batches or any(worker.pending for worker in self._workers):
                if not self._workers:
                    raise MachineError("every worker has died")
                worker, future = self._completed.get()
                if worker not in self._workers:
                    continue
                if isinstance(future.exception(), BrokenExecutor):
                    yield from self._replace_worker(worker)
                elif worker.is_ready:
                    worker.pending.popleft()
                    yield future.result()
                else:
                    self._check_versions(worker, future.result())
                self._assign_batches()
        finally:
            with ExitStack() as stack:
                for worker in self._workers:
                    stack.callback(worker.executor.shutdown)

    def _start_worker(self, spec: str) -> None:
        self._workers.append(worker := _Worker(spec, ProcessPool(1) if spec == LOCAL_WORKER else GatewayExecutor(spec)))
        self._submit(worker, partial(_get_versions, self._toolchains))

    def _submit(self, worker: _Worker, call: Callable[[], object]) -> None:
        try:
            future = worker.executor.submit(call)
        except BrokenExecutor as error:
            (future := Future[object]()).set_exception(error)
        future.add_done_callback(lambda done_future: self._completed.put((worker, done_future)))

    def _check_versions(self, worker: _Worker, versions: dict[str, str]) -> None:
        for name, version in _get_versions(self._toolchains).items():
            if versions.get(name) != version:
                message = f"the worker {worker.spec} has {name} {versions.get(name)}, and this machine {version}"
                raise InputError(message)
        worker.is_ready = True

    def _assign_batches(self) -> None:
        for worker in self._workers:
            # While many batches remain, a worker gets its next one early, so that it never waits for this process.
            max_pending = 1 if len(self._batches) > len(self._workers) else 0
            if self._batches and worker.is_ready and len(worker.pending) <= max_pending:
                for variant in self._batches.popleft():
                    worker.pending.append(variant)
                    self._submit(worker, partial(record_variant, variant, with_code=self._with_code))

    def _replace_worker(self, worker: _Worker) -> Iterator[VariantResult]:
        self._workers.remove(worker)
        worker.executor.shutdown()
        click.echo(f"The worker {worker.spec} died. Its variants will run again.", err=True)
        suspect = worker.pending[0].id if worker.pending else worker.spec
        self._death_counts[suspect] += 1
        if self._death_counts[suspect] >= _MAX_DEATHS:
            if not worker.pending:
                return
            message = f"a worker died on this variant {_MAX_DEATHS} times"
            yield VariantResult.from_variant(worker.pending.popleft(), error=message, machine_error=True)
        if worker.pending:
            self._batches.appendleft(list(worker.pending))
        try:
            self._start_worker(worker.spec)
        except InputError as error:
            click.echo(f"Continuing without it: {error}", err=True)


def _get_versions(toolchain_directories: Iterable[Path | None]) -> dict[str, str]:
    return get_tool_versions() | get_toolchain_versions(toolchain_directories)
