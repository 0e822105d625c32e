"""`harness fuzz`"""

import json
import shlex
import sys
import textwrap
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from harness.cli.options import compile_flags, jobs_option, json_flag, read_flags
lazy from harness.core.processes import count_usable_cores
lazy from harness.fuzz.campaign import run_campaign
lazy from harness.fuzz.case_writer import save_case
lazy from harness.fuzz.compare import FuzzFailure
lazy from harness.fuzz.program import GeneratorOptions
lazy from harness.spec.settings import get_compile_options

_LEVELS = (0, 1, 2, 3)
_MAX_MESSAGE_LENGTH = 200


@click.command("fuzz", short_help="Compare random programs on the host CPU and on the simulator.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The first seed. [default: 0]")
@click.option("--count", type=click.IntRange(1), default=100, metavar="N", help="Programs to run. [default: 100]")
@click.option("--size", type=click.IntRange(1, 1000), default=20, metavar="N", help="Statements in each. [default: 20]")
@jobs_option
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="fuzz-failures",
    metavar="DIR",
    help="Where failures are saved as cases. [default: fuzz-failures]",
)
@click.option("--late-allocas", is_flag=True, help="Put each alloca at its first use, outside the entry block.")
@json_flag
@compile_flags
def run_fuzzer(
    seed: int, count: int, size: int, late_allocas: bool, jobs: int | None, output: Path, as_json: bool, **flags: Any
) -> None:
    """Run seeded random programs on the host CPU and on the simulator, and save each that differs as a case.

    Without -O, each program runs at all four levels. Exits 1 if any program fails.
    """
    start = time.perf_counter()
    settings = read_flags(flags)
    levels = [settings.pop("opt")] if "opt" in settings else _LEVELS
    builds = [get_compile_options({**settings, "opt": level}) for level in levels]
    seeds, shape = range(seed, seed + count), GeneratorOptions(size, late_allocas)
    failures: list[tuple[FuzzFailure, Path]] = []
    bar: Any = click.progressbar(
        length=count,
        show_pos=True,
        item_show_func=lambda _: f"{len(failures)} failed",
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
    )
    with bar:
        for program_count, batch_failures in run_campaign(seeds, shape, builds, jobs or count_usable_cores()):
            failures += [(failure, save_case(failure, size, settings, output)) for failure in batch_failures]
            bar.update(program_count)

    seconds = time.perf_counter() - start
    if as_json:
        summary = {"seed": seed, "count": count, "size": size, "levels": levels, "seconds": seconds}
        entries = [entry for failure in failures for entry in _serialize_failure(*failure)]
        click.echo(json.dumps(summary | {"failures": entries}))
    else:
        for failure in failures:
            click.echo(_describe_failure(*failure))
        level_names = ", ".join(f"-O{level}" for level in levels)
        click.echo(f"{count - len(failures):,} agreed, {len(failures):,} failed at {level_names} in {seconds:.1f} s")
    sys.exit(1 if failures else 0)


def _serialize_failure(failure: FuzzFailure, case: Path) -> list[dict[str, Any]]:
    return [
        {
            "seed": failure.seed,
            "opt": level,
            "outcome": fault.outcome,
            "fault": asdict(fault),
            "case": str(case),
            "fails_without_passes": level in failure.fails_without_passes,
        }
        for level, fault in failure.faults.items()
    ]


def _describe_failure(failure: FuzzFailure, case: Path) -> str:
    lines = [f"seed {failure.seed}: harness run {shlex.quote(str(case))}"]
    for level, fault in failure.faults.items():
        note = " (fails without --passes too)" if level in failure.fails_without_passes else ""
        lines.append(f"  -O{level} {fault.outcome}{note}: " + textwrap.shorten(fault.message, _MAX_MESSAGE_LENGTH))
    return "\n".join(lines)


# The shared option has another default here.
next(parameter for parameter in run_fuzzer.params if parameter.name == "opt").help = "One level, 0 to 3. [default: all]"
