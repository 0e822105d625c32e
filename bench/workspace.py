"""Runs and times commands as subprocesses, with a private directory and cache."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import NamedTuple

from harness.core.cache import ENGINE_NAMESPACE

LLVM = Path("/usr/lib/llvm-22/bin")
HARNESS = (sys.executable, "-m", "harness")
CommandArgument = str | int | Path
Command = Sequence[CommandArgument]
Row = tuple[str, ...]


class MarkdownTable(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: Iterable[Row]


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    """The peak resident memory of the command's largest process."""
    output: str


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.directory, self.cache = directory, directory / "cache"
        os.environ["HARNESS_CACHE_DIR"] = str(self.cache)
        os.environ["PATH"] = f"{LLVM}{os.pathsep}{os.environ['PATH']}"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.

    def run_command(self, *command: CommandArgument, **environment: str) -> Measurement:
        """Run and measure `command`. Exits if it fails, as it does on a wrong result."""
        # A direct child's peak memory would include that of this process, from which it is forked.
        argv, start = ["time", "--format=%M", *map(str, command)], perf_counter()
        process = subprocess.run(argv, env=os.environ | environment, capture_output=True, text=True, check=False)
        if process.returncode:
            sys.exit(f"{process.stdout[-4000:]}{process.stderr[-4000:]}{argv}: exit status {process.returncode}")
        return Measurement(perf_counter() - start, int(process.stderr.split()[-1]) << 10, process.stdout)

    def run_uncached(self, *command: CommandArgument) -> Measurement:
        """Run `command` after deleting every cache entry that depends on the input."""
        for namespace in self.cache.glob("*/"):
            if namespace.name not in (ENGINE_NAMESPACE, "llvm-version", "runtime", "template"):
                shutil.rmtree(namespace)
        return self.run_command(*command)

    def create_cache(self) -> Path:
        """Create a cache that contains only the engine, which is built once per installation."""
        cache = Path(mkdtemp(dir=self.directory))
        (self.cache / ENGINE_NAMESPACE).copy_into(cache)
        return cache


def measure_minimums[T: (float, Measurement)](round_count: int, *measurers: Callable[[], T]) -> list[T]:
    """Return the minimum of each measurer. They alternate, so that a drift in machine speed affects all equally."""
    rounds = ([measure() for measure in measurers] for _ in range(round_count))
    return [min(samples) for samples in zip(*rounds, strict=True)]


def format_seconds(value: float) -> str:
    return f"{value:,.2f} s" if value >= 0.05 else format_milliseconds(value)


def format_milliseconds(value: float) -> str:
    return f"{value * 1e3:,.2f} ms"
