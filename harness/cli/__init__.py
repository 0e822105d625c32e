"""The `harness` command. Each subcommand imports the slow modules only when it runs, so that `--help` is quick."""

import signal
from typing import Any

import click

from harness.cli.bisect import bisect
from harness.cli.cache import manage_cache
from harness.cli.compare import compare_results
from harness.cli.doctor import check_installation
from harness.cli.exec import execute_application
from harness.cli.fuzz import run_fuzzer
from harness.cli.inspect import inspect_file
from harness.cli.launch import launch_kernel
from harness.cli.list import list_cases
from harness.cli.lower import lower_file
from harness.cli.merge import merge_results
from harness.cli.new import create_case
from harness.cli.reduce import reduce
from harness.cli.run import run_cases
from harness.cli.schema import print_schema
from harness.core.results import FaultError
from harness.errors import InputError, describe_machine_error
lazy from harness.report.failure import describe_fault


class _CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(signal_number) is signal.SIG_DFL:
                signal.signal(signal_number, signal.default_int_handler)  # So that temporary files are removed.
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(2)
        except FaultError as error:
            click.echo(describe_fault(error.fault), err=True)
            ctx.exit(1)
        except Exception as error:
            if not (message := describe_machine_error(error)):
                raise
            click.echo(f"error: {message}", err=True)
            ctx.exit(2)


@click.group(
    cls=_CommandGroup,
    commands=[
        run_cases,
        compare_results,
        merge_results,
        launch_kernel,
        execute_application,
        inspect_file,
        lower_file,
        bisect,
        reduce,
        run_fuzzer,
        list_cases,
        create_case,
        check_installation,
        manage_cache,
        print_schema,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="amdgcn-harness")
def main() -> None:
    """Compile kernels with LLVM's AMDGPU backend and execute the machine code on a simulated GPU.

    Exit status: 0 all is well, 1 something failed, 2 bad usage or input, or a failure of the machine.
    """
