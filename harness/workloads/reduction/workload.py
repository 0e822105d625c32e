"""A bundled template with its parameters. It becomes a kernel or an application when a variant runs."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from harness.amdgcn.target import Target, find_target
from harness.compiler.device_code import DeviceCode
from harness.compiler.toolchain import find_toolchain
from harness.core.cache import CacheStore, get_or_compute_bytes, hash_sources
from harness.core.options import BUNDLED_LLVM_MAJOR, CompileOptions, SimulationOptions
from harness.core.paths import PACKAGE, TEMPLATES
from harness.core.values import require_choice
from harness.errors import InputError
from harness.workloads.application.source_file import get_driver_name
from harness.workloads.application.workload import get_driver_skip_reason
from harness.workloads.base import Workload, WorkloadRun
from harness.workloads.reduction.application_parameters import CReductionParameters, FortranReductionParameters
from harness.workloads.reduction.kernel_parameters import ReductionParameters
lazy from harness.core.templating import render_bundled_template
lazy from harness.workloads.case_writer import CaseWriter

type _Parameters = ReductionParameters | CReductionParameters | FortranReductionParameters

BUNDLED_TEMPLATES: dict[str, type[_Parameters]] = {
    "reduction.ll.j2": ReductionParameters,
    "reduction.c.j2": CReductionParameters,
    "reduction.f90.j2": FortranReductionParameters,
}
_RENDERER_SOURCES = TEMPLATES, Path(__file__).parent, PACKAGE / "core/templating.py", PACKAGE / "amdgcn/target.py"


@dataclass(frozen=True)
class TemplateWorkload(Workload):
    name: str
    params: Mapping[str, object]

    def instantiate(self, options: CompileOptions) -> Workload:
        return self.render(find_target(options.target), find_toolchain(options.toolchain).version[0])

    def render(self, target: Target, llvm_major: int = BUNDLED_LLVM_MAJOR) -> Workload:
        parameters = self.validate_parameters()
        context = (*parameters.get_render_context().items(), ("llvm_major", llvm_major))
        return parameters.create_workload(self.name, _render_source(self.name, context, target), target)

    def compile(self, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> DeviceCode | None:
        return self.instantiate(options).compile(options, store)

    def execute(self, code: DeviceCode | None, options: CompileOptions, simulation: SimulationOptions) -> WorkloadRun:
        return self.instantiate(options).execute(code, options, simulation)

    def get_cache_key(self) -> Hashable:
        return self.name, tuple(self.validate_parameters().get_render_context().items())

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        return self.instantiate(options).export_case(writer, options)

    def get_skip_reason(self, options: CompileOptions) -> str | None:
        return get_driver_skip_reason(self.name, options)

    def get_fingerprint(self) -> str | None:
        return None if get_driver_name(self.name) else repr(self)  # An application includes system headers.

    def validate_parameters(self) -> _Parameters:
        defaults = get_parameter_defaults(self.name)
        for name in sorted(self.params.keys() - defaults.keys()):
            require_choice("parameter", name, defaults)
        try:
            return BUNDLED_TEMPLATES[self.name].model_validate(dict(self.params))
        except ValidationError as error:
            raise InputError(_describe_validation_error(error)) from None


@lru_cache(maxsize=len(BUNDLED_TEMPLATES))
def get_parameter_defaults(template: str) -> Mapping[str, object]:
    model = BUNDLED_TEMPLATES[require_choice("template", template, BUNDLED_TEMPLATES)]
    return {name: field.default for name, field in model.model_fields.items()}


def get_parameter_choices(template: str, name: str) -> tuple[object, ...]:
    """Returns the allowed values of parameter `name`, or an empty tuple if it is not an enumeration."""
    annotation = BUNDLED_TEMPLATES[template].model_fields[name].annotation
    return get_args(annotation) if get_origin(annotation) is Literal else ()


@lru_cache(maxsize=64)
def _render_source(template: str, context: tuple[tuple[str, Hashable], ...], target: Target) -> bytes:
    key = [template, repr((context, target)), hash_sources(*_RENDERER_SOURCES)]
    return get_or_compute_bytes(
        "render", key, lambda: render_bundled_template(template, target=target, **dict(context)).encode()
    )


def _describe_validation_error(error: ValidationError) -> str:
    first_error = error.errors()[0]
    if not first_error["loc"]:
        return str(first_error["ctx"]["error"])
    name = first_error["loc"][0]
    # A parameter that takes either of two types has an error for each.
    allowed_values = [
        detail["msg"].removeprefix("Input should be ") for detail in error.errors() if detail["loc"][0] == name
    ]
    return f"{name}: expected {' or '.join(allowed_values)}, found {first_error['input']!r:.60}"
