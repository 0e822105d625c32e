"""The Python equivalent of `harness launch`, with NumPy arrays."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.core.file_types import DEVICE_CODE_TYPES, require_file_type
from harness.core.files import read_input_file
from harness.core.limits import MAX_BUFFER_BYTES, create_size_limit_error
from harness.core.options import SETTING_KEYS
from harness.core.results import LAUNCH_KEYS, Argument, Execution
from harness.core.values import require_choice
from harness.errors import InputError
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.spec.settings import create_launch, get_compile_options, get_simulation_options, read_value, resolve_target
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.kernel.workload import KernelWorkload


def launch(
    source: str | os.PathLike[str] | bytes,
    *,
    groups: int | Sequence[int],
    threads: int | Sequence[int],
    args: Sequence[Argument | str] = (),
    **options: object,
) -> Execution:
    """
    Compile one kernel and execute it on the simulator.

    `source` is a path, IR text of several lines, or the bytes of IR, bitcode or a code object. In `args`, an array is
    a buffer, a NumPy scalar goes by value, and text is read as `--arg` is. `options` are `kernel`, `dynamic_lds` and
    the shared options by their case keys, such as `opt=3`.

    A fault is the result's `outcome`, bad input raises `InputError`, and a failure of the machine raises
    `MachineError`. The arrays in `args` are not modified.
    """
    values = {
        key: read_value(require_choice("option", key, [*SETTING_KEYS, *LAUNCH_KEYS]), value, launch=True)
        for key, value in {"groups": groups, "threads": threads, **options}.items()
        if value is not None
    }
    if not isinstance(args, list | tuple):
        raise InputError("args must be a list, with an item for each of the kernel's arguments")
    arguments = tuple(_convert_argument(index, value) for index, value in enumerate(args))
    data = _read_source(source)
    values = dict(resolve_target(values, data))
    workload = KernelWorkload(data, create_launch(values, arguments))
    result = run_variant(Variant(workload, get_compile_options(values), get_simulation_options(values)))
    execution = result.execution or Execution(None, arguments, 0)
    return replace(execution, fault=result.fault, seconds=result.seconds)


def _read_source(source: str | os.PathLike[str] | bytes) -> bytes:
    if isinstance(source, str) and "\n" in source:
        source = source.encode()
    if not isinstance(source, bytes):
        return read_input_file(Path(source), DEVICE_CODE_TYPES)
    require_file_type(source, "source", DEVICE_CODE_TYPES)
    return source


def _convert_argument(index: int, value: object) -> Argument:
    if isinstance(value, str):
        return parse_argument(value, Path())
    if not isinstance(value, np.ndarray | np.generic):
        advice = "give a NumPy array, or a scalar such as np.int32(5)"
        raise InputError(f"argument {index} is a Python {type(value).__name__}, which has no fixed width; {advice}")
    if value.dtype.kind not in "biufcV" or value.dtype.hasobject or not value.dtype.isnative or not value.itemsize:
        raise InputError(f"argument {index} has the dtype {value.dtype}; a kernel needs little-endian numbers")
    if value.nbytes > MAX_BUFFER_BYTES:
        raise create_size_limit_error(f"argument {index}", MAX_BUFFER_BYTES)
    return value
