"""Shows a run's progress on stderr: a bar in a terminal, and periodic lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from harness.execution.result import VariantResult

_SECONDS_BETWEEN_DRAWS = 0.1
_SECONDS_BETWEEN_LINES = 30


@contextmanager
def show_progress(total: int) -> Iterator[Callable[[VariantResult], None]]:
    is_terminal = sys.stderr.isatty()
    interval = _SECONDS_BETWEEN_DRAWS if is_terminal else _SECONDS_BETWEEN_LINES
    result_count, failure_count, last_update = 0, 0, time.monotonic()
    bar: Any = click.progressbar(length=total, show_pos=True, file=sys.stderr, hidden=not (is_terminal and total))

    def count_result(result: VariantResult) -> None:
        nonlocal result_count, failure_count, last_update
        result_count, failure_count = result_count + 1, failure_count + result.failed
        if time.monotonic() - last_update < interval and not (is_terminal and result_count == total):
            return
        last_update = time.monotonic()
        if is_terminal:
            bar.label = f"{failure_count:,} failed" if failure_count else ""
            bar.update(result_count - bar.pos)
        else:
            click.echo(f"{result_count:,} of {total:,} variants, {failure_count:,} failed", err=True)

    with bar:
        yield count_result
