"""Serializes the sections of a case file, so that their values round-trip through the loader."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from harness.compiler.device_code import DeviceCode
from harness.core.results import Argument, Extent, FaultError, Launch
from harness.workloads.arguments.layout import (
    convert_to_lists,
    decode_columns,
    format_element,
    get_bytes,
    get_columns,
    get_padding_mask,
    get_scalars,
)
from harness.workloads.arguments.scalars import is_float
from harness.workloads.arguments.types import I1, LDS, describe_type

_MAX_INLINE_SCALARS = 1024
_MIN_IOTA_LENGTH = 5


@dataclass
class CaseWriter:
    stem: str
    """The prefix of each file's name."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The contents of the files to save in the case's directory, by name."""

    def add_source(self, suffix: str, data: bytes) -> str:
        """Add `data` as the file `stem + suffix`, and return that name."""
        self.files[self.stem + suffix] = data
        return self.stem + suffix

    def add_input_ir(self, code: DeviceCode) -> str | None:
        """Add the IR that `code` is built from, as text. Returns the file's name, or None if LLVM cannot print it."""
        with suppress(FaultError):
            return self.add_source(".ll", code.build.run_passes(0).ir.encode()) if code.build else None
        return None

    def format_launch(self, format_launch: Launch) -> dict[str, Any]:
        return {
            **({"kernel": format_launch.kernel} if format_launch.kernel else {}),
            "groups": _format_extent(format_launch.groups),
            "threads": _format_extent(format_launch.threads),
            **({"dynamic_lds": format_launch.dynamic_lds} if format_launch.dynamic_lds else {}),
            "args": [self._format_argument(index, argument) for index, argument in enumerate(format_launch.args)],
        }

    def format_result(self, expected: Mapping[int, Argument]) -> dict[int, Any]:
        return {index: self._format_elements(values, f"result{index}") for index, values in expected.items()}

    def _format_argument(self, index: int, argument: Argument) -> str:
        type_name, is_buffer = describe_type(argument), isinstance(argument, np.ndarray)
        if argument.dtype == LDS or (is_buffer and not get_bytes(argument).any()):
            return type_name
        if is_buffer and _is_iota(argument):
            return f"{type_name}=iota"
        if _is_lossless_as_text(argument):
            return f"{type_name}={','.join(format_element(element, exact=True) for element in np.ravel(argument))}"
        if not is_buffer and is_float(argument.dtype):
            return f"{type_name}=0x{get_bytes(argument).tobytes()[::-1].hex()}"
        return f"{type_name}={self._add_file(argument, f'arg{index}')}"

    def _format_elements(self, values: Argument, name: str) -> str | list[Any]:
        if _is_iota(values):
            return "iota"
        return convert_to_lists(values) if _is_lossless_as_text(values) else self._add_file(values, name)

    def _add_file(self, values: Argument, name: str) -> str:
        self.files[f"{self.stem}.{name}.bin"] = get_bytes(values).tobytes()
        return f"@{self.stem}.{name}.bin"


def escape_jinja(text: str) -> str:
    return re.sub(r"\{[{%#]", lambda delimiter: f"{{{{ '{delimiter[0]}' }}}}", text)


def format_case(case: Mapping[str, Any]) -> str:
    yaml_values = {key: str(value.absolute()) if isinstance(value, Path) else value for key, value in case.items()}
    return yaml.safe_dump(yaml_values, sort_keys=False, default_flow_style=None, width=120)


def _format_extent(sizes: Extent) -> int | list[int]:
    return sizes[0] if sizes[1:] == (1, 1) else list(sizes)


def _is_iota(values: Argument) -> bool:
    if values.size < _MIN_IOTA_LENGTH or values.dtype.kind not in "iuf":
        return False
    with np.errstate(over="ignore"):
        iota: NDArray[Any] = np.arange(values.size).astype(values.dtype)
    return bool(np.isfinite(iota).all()) and values.tobytes() == iota.tobytes()


def _is_lossless_as_text(values: Argument) -> bool:
    """Text loses a NaN's sign and payload, the contents of padding, and the upper bits of an i1's byte."""
    return not (
        values.size * len(get_scalars(values.dtype)) > _MAX_INLINE_SCALARS
        or any(np.isnan(column).any() for column in decode_columns(values))
        or get_bytes(values)[:, get_padding_mask(values.dtype)].any()
        or any((column.view(np.uint8) > 1).any() for column in get_columns(values) if column.dtype == I1)
    )
