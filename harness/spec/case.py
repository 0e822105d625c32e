"""Loads a case file and lists its variants."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness.compiler.pass_manager import resolve_passes
from harness.compiler.toolchain import find_toolchain
from harness.core.files import format_path
from harness.core.options import DEFAULT_TARGET, SETTING_KEYS
from harness.core.paths import CASES
from harness.errors import InputError
from harness.execution.variant import CaseInfo, Variant
from harness.spec.case_files import get_case_directory
from harness.spec.document import Document, parse_inline_yaml
from harness.spec.matrix import apply_overrides, expand_matrix
from harness.spec.rules import Rules
from harness.spec.schema import get_extra_keys, validate_case
from harness.spec.settings import Values, add_defaults, detect_target, get_compile_options, get_simulation_options
from harness.spec.source import WorkloadFactory
from harness.spec.value_codec import ValueCodec
from harness.workloads.base import Workload
lazy from harness.workloads.reduction.workload import (
    BUNDLED_TEMPLATES,
    TemplateWorkload,
    get_parameter_choices,
    get_parameter_defaults,
)


def parse_overrides(assignments: Iterable[str], option_name: str = "--set") -> dict[str, object]:
    """Parse `KEY=VALUE` assignments. Errors name `option_name`, the command-line option that supplied them."""
    overrides: dict[str, object] = {}
    for assignment in assignments:
        raw_key, separator, text = assignment.partition("=")
        key = raw_key.strip().replace("-", "_")
        if not (key and separator):
            raise InputError(f"{option_name}: expected KEY=VALUE, got '{assignment}'")
        if key in overrides:
            raise InputError(f"{option_name}: '{key}' is set twice")
        overrides[key] = parse_inline_yaml(text)
    return overrides


def is_nightly(path: Path) -> bool:
    """Read the case's `nightly` key without the cost of expanding its matrix."""
    return validate_case(Document(path)).nightly


class Case:
    """Loading and listing variants validate all that needs no compile, and raise InputError with the line number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._document = document = Document(path)
        self._schema = schema = validate_case(document)
        # A bundled case has the same name wherever the harness is installed.
        name = str(path.relative_to(CASES) if path.is_relative_to(CASES) else format_path(path)).removesuffix(".yaml")
        self.info = CaseInfo(path, name, format_path(path), " ".join(schema.description.split()), schema.nightly)
        self.directory = get_case_directory(path, str(schema.source or schema.template))
        self._detect_target = cache(detect_target)

        self._create_workload: Callable[[Values], Workload]
        self._bundled = self._find_bundled_template()
        if self._bundled is None:
            self._create_workload = factory = WorkloadFactory(document, schema, self.directory)
            self._parameter_keys, launch = factory.keys, factory.fixed_launch
        else:
            with document.locate_errors("template"):
                self._parameter_keys = frozenset(get_parameter_defaults(self._bundled))
            self._create_workload, launch = self._create_template_workload, {}
        self._codec = codec = ValueCodec(document, self.directory, self.keys, has_launch=self._bundled is None)
        parameters = {**codec.parse_section(schema.params, "params"), **codec.parse_section(launch, "launch")}
        self._fixed = {**codec.parse_section(get_extra_keys(schema)), **parameters}
        self._combinations = expand_matrix(document, schema.matrix, codec)
        self._matrix_toolchains = {values["toolchain"] for values in self._combinations if "toolchain" in values}
        self._combinations_by_axes: dict[tuple[tuple[str, str], ...], Values] = {}

        variants = [{**self._fixed, **combination} for combination in self._combinations]
        with document.locate_errors("matrix" if "matrix" in schema.model_fields_set else "params"):
            for values in variants:
                self._check_parameters(values)
        defined_keys = {key for values in variants for key in values}
        self._rules = Rules(document, schema, defined_keys | SETTING_KEYS.keys(), codec.parse_value)
        self._rules.require_matches(variants)

    @property
    def has_bundled_template(self) -> bool:
        """Only a bundled template computes its expected values for any parameters."""
        return self._bundled is not None

    @property
    def keys(self) -> frozenset[str]:
        """The keys that are valid as axes of this case."""
        return self._parameter_keys.union(SETTING_KEYS)

    def list_variants(self, overrides: Mapping[str, object] | None = None) -> list[Variant]:
        """Return the variants with `overrides` applied, or an empty list if one of its keys is not in `keys`."""
        overrides = overrides or {}
        if not overrides.keys() <= self.keys:
            return []
        try:
            settings = {key: self._codec.parse_value(key, value) for key, value in overrides.items()}
            combinations = apply_overrides(self._combinations, settings, self._fixed)
            for combination in combinations if overrides else ():
                self._check_parameters({**self._fixed, **combination})
        except InputError as error:
            raise InputError(f"--set: {error}") from None
        # Validate after the overrides, which may replace a missing toolchain and so change the available passes.
        for options in dict.fromkeys(get_compile_options({**self._fixed, **values}) for values in combinations):
            with self._codec.locate_value_errors("toolchain", options.toolchain):
                toolchain = find_toolchain(options.toolchain)
            with self._codec.locate_value_errors("passes", options.passes):
                resolve_passes(options.passes, toolchain)
        if "target" in settings:
            combinations = [self._override_target(combination, settings["target"]) for combination in combinations]
        return [self._create_variant(combination) for combination in combinations]

    def list_axis_values(self, key: str) -> list[str]:
        """Return the distinct values of `key` in matrix order, formatted for `--set`."""
        variants = (add_defaults({**self._fixed, **combination}) for combination in self._combinations)
        return list(dict.fromkeys(self._codec.format_axis(key, values[key]) for values in variants if key in values))

    def override_variant(self, variant: Variant, key: str, value: object) -> Variant:
        """Return `variant` with `key` set to `value`, whether or not the matrix has that combination."""
        combination = {**self._combinations_by_axes[variant.axes], key: self._codec.parse_value(key, value)}
        self._check_parameters({**self._fixed, **combination})
        return self._create_variant(combination)

    def get_parameters(self, variant: Variant) -> dict[str, Any]:
        """Return the template parameters and launch keys of `variant`, without its settings."""
        values = self._get_values(variant)
        if self._bundled is not None:
            values = {**get_parameter_defaults(self._bundled), **values}
        return {key: value for key, value in values.items() if key in self._parameter_keys}

    def get_parameter_choices(self, name: str) -> tuple[object, ...]:
        return get_parameter_choices(self._bundled, name) if self._bundled else ()

    def create_workload(self, variant: Variant, parameters: Values) -> Workload:
        """Return the workload of `variant` with `parameters` overridden."""
        return self._create_workload({**self._get_values(variant), **parameters})

    def _get_values(self, variant: Variant) -> dict[str, Any]:
        axis_values = {key: self._codec.parse_value(key, parse_inline_yaml(text)) for key, text in variant.axes}
        return {**self._fixed, **axis_values}

    def _create_variant(self, combination: Values) -> Variant:
        axes = tuple((key, self._codec.format_axis(key, value)) for key, value in combination.items())
        values = {**self._fixed, **combination}
        self._combinations_by_axes[axes] = combination
        workload = self._create_workload(values)
        with self._document.locate_errors("source" if self._schema.source else "template"):
            values["target"] = values.get("target") or self._detect_workload_target(workload, values) or DEFAULT_TARGET
        return Variant(
            workload,
            get_compile_options(values),
            get_simulation_options(values),
            self._rules.get_expectation(values),
            case=self.info,
            axes=axes,
            toolchain_in_matrix=values.get("toolchain") in self._matrix_toolchains,
        )

    def _detect_workload_target(self, workload: Workload, values: Values) -> str | None:
        kernel = Variant(workload).kernel
        return self._detect_target(kernel.data, values.get("toolchain")) if kernel else None

    def _override_target(self, combination: Values, target: str) -> Values:
        """Add `target` if the module declares a different one, which `apply_overrides` cannot detect."""
        values = {**self._fixed, **combination}
        with suppress(InputError):
            target_is_set = "target" in values
            if target_is_set or self._detect_workload_target(self._create_workload(values), values) in (None, target):
                return combination
        return {**combination, "target": target}

    def _find_bundled_template(self) -> str | None:
        """Return the bundled template's name, or None. A file in the case's directory shadows a bundled template."""
        name = self._schema.template
        if name is None or os.path.isfile(self.directory / name):  # noqa: PTH113 - It never raises.
            return None
        for key in ("launch", "result", "tolerance", "stdout"):
            if key in self._schema.model_fields_set:
                if name not in BUNDLED_TEMPLATES:
                    raise self._document.make_error(f"there is no template '{name}' beside the case", "template")
                raise self._document.make_error(f"'{key}' does not apply to a case with a bundled template", key)
        return name

    def _create_template_workload(self, values: Values) -> TemplateWorkload:
        return TemplateWorkload(str(self._bundled), {key: values[key] for key in values if key in self._parameter_keys})

    def _check_parameters(self, values: Values) -> None:
        if self._bundled is not None:
            self._create_template_workload(values).validate_parameters()
