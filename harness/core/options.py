"""The options that commands and case files share. One row declares an option's flag, case key and JSON Schema."""

from dataclasses import dataclass, field, fields
from enum import Enum, Flag, auto
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

DEFAULT_TARGET = "gfx90a"
BUNDLED_LLVM_MAJOR = 22
DEFAULT_STACK_BYTES = 1024
"""ROCm's default dynamic stack size, in bytes."""


class ValueType(Enum):
    """Each value is the metavar. `harness.spec.settings` has each type's parser and JSON Schema."""

    ARGUMENTS = "ARGS"
    BOOLEAN = "BOOLEAN"
    BYTES = "BYTES"
    CHOICE = "CHOICE"
    COUNT = "COUNT"
    EXTENT = "XxYxZ"
    INDEX = "N"
    LEVEL = "LEVEL"
    PASSES = "A,B"
    SECONDS = "SECONDS"
    TARGET = "GPU"
    TEXT = "TEXT"
    TOOLCHAIN = "DIR"


class OptionStage(Flag):
    """A command takes the options of the stages that it runs."""

    PASSES = auto()
    COMPILE = auto()
    APPLICATION = auto()
    SIMULATION = auto()
    LAUNCH = auto()


class Option(NamedTuple):
    stage: OptionStage
    value_type: ValueType
    help: str
    short_flag: str | None = None
    key: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()


def declare_option(
    default: Any, stage: OptionStage, value_type: ValueType, help: str, short_flag: str | None = None
) -> Any:
    """Return a dataclass field that declares an option. With a `default` of MISSING, the option is required."""
    return field(default=default, metadata={Option: Option(stage, value_type, help, short_flag)})


def list_options(options_class: Any) -> dict[str, Option]:
    """Return the options of `options_class` by case key. The choices of a CHOICE are its `Literal` annotation."""
    options = {}
    for item in fields(options_class):
        if option := item.metadata.get(Option):
            choices = get_args(item.type) if option.value_type is ValueType.CHOICE else ()
            options[item.name] = option._replace(key=item.name, default=item.default, choices=choices)
    return options


_PASSES, _COMPILE, _APPLICATION, _SIMULATION, _ = OptionStage


@dataclass(frozen=True)
class CompileOptions:
    opt: int = declare_option(0, _COMPILE, ValueType.LEVEL, "The optimisation level, 0 to 3.", "-O")
    passes: tuple[str, ...] = declare_option(
        (), _PASSES, ValueType.PASSES, "Each is name or FILE.py, with any <key=value>."
    )
    target: str = declare_option(
        DEFAULT_TARGET, _PASSES, ValueType.TARGET, "The GPU. The input's GPU overrides the default."
    )
    toolchain: Path | None = declare_option(
        None, _PASSES, ValueType.TOOLCHAIN, "An LLVM bin directory. The default: bundled."
    )
    codegen_opt: int | None = declare_option(
        None, _COMPILE, ValueType.LEVEL, "The backend's level. The default is opt."
    )
    middle_end: bool = declare_option(True, _COMPILE, ValueType.BOOLEAN, "Run LLVM's middle end before the backend.")
    llvm_args: tuple[str, ...] = declare_option(
        (), _COMPILE, ValueType.ARGUMENTS, "Options for LLVM, such as -global-isel."
    )
    compile_timeout: float = declare_option(60.0, _COMPILE, ValueType.SECONDS, "CPU seconds before compiler-timeout.")
    flags: tuple[str, ...] = declare_option(
        (), _APPLICATION, ValueType.ARGUMENTS, "Options for the C, C++ or Fortran driver."
    )
    device_runtime: Literal["auto", "toolchain", "harness"] = declare_option(
        "auto", _APPLICATION, ValueType.CHOICE, "The device runtime that an application links. auto prefers toolchain."
    )
    middle_end_args: tuple[str, ...] = ()
    """Internal, unchecked LLVM options for the middle end alone, or for an application's device compile."""
    codegen_args: tuple[str, ...] = ()
    """The same for the backend, or for an application's link, which optimises again first."""

    @property
    def optimizes(self) -> bool:
        return self.middle_end and self.opt > 0

    @property
    def backend_level(self) -> int:
        return self.opt if self.codegen_opt is None else self.codegen_opt


@dataclass(frozen=True)
class SimulationOptions:
    stack: int | None = declare_option(
        None, _SIMULATION, ValueType.BYTES, f"A lane's minimum dynamic stack. The default is {DEFAULT_STACK_BYTES}."
    )
    scratch: Literal["checked", "hardware"] = declare_option(
        "checked", _SIMULATION, ValueType.CHOICE, "Fault on an out-of-bounds private access, or act as hardware does."
    )
    checks: Literal["all", "bounds"] = declare_option(
        "all", _SIMULATION, ValueType.CHOICE, "The checks. bounds is faster."
    )
    seed: int = declare_option(
        0, _SIMULATION, ValueType.INDEX, "Selects the order of waves and groups; 0 is launch order."
    )
    budget: int = declare_option(4_000_000_000, _SIMULATION, ValueType.COUNT, "Wave-instructions before timeout.")
    host_timeout: float = declare_option(
        60.0, _APPLICATION, ValueType.SECONDS, "An application's host time before timeout."
    )
    trace: bool = declare_option(
        False, _SIMULATION, ValueType.BOOLEAN, "Print each instruction and its effects on stderr."
    )
    trace_function: str | None = declare_option(
        None, _SIMULATION, ValueType.TEXT, "Trace only the functions that match."
    )
    trace_group: int | None = declare_option(None, _SIMULATION, ValueType.INDEX, "Trace only this group.")
    trace_wave: int | None = declare_option(None, _SIMULATION, ValueType.INDEX, "Trace only this wave.")
    trace_lane: int | None = declare_option(None, _SIMULATION, ValueType.INDEX, "Trace only this lane.")

    @property
    def tracing(self) -> bool:
        filters = self.trace_function, self.trace_group, self.trace_wave, self.trace_lane
        return self.trace or any(value is not None for value in filters)


COMPILE_KEYS, SIMULATION_KEYS = list_options(CompileOptions), list_options(SimulationOptions)
SETTING_KEYS = COMPILE_KEYS | SIMULATION_KEYS
