"""Creates the workloads of a case with a `source` file or a user template."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.amdgcn.target import find_target
from harness.compiler.toolchain import find_toolchain
from harness.core.file_types import DEVICE_CODE_TYPES, FileType
from harness.core.files import read_input_file
from harness.core.options import SETTING_KEYS
from harness.core.results import LAUNCH_KEYS, Argument
from harness.errors import InputError
from harness.spec.bounded_templates import BoundedTemplates
from harness.spec.document import Document, KeyPath, parse_inline_yaml
from harness.spec.schema import CaseSchema
from harness.spec.settings import Values, add_defaults, create_launch, format_value, read_value
from harness.workloads.application.source_file import SourceFile, get_driver_name
from harness.workloads.application.workload import ApplicationWorkload
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.arguments.parser import parse_argument, parse_elements
from harness.workloads.arguments.types import describe_type
from harness.workloads.base import Workload
from harness.workloads.kernel.workload import KernelWorkload


def _has_jinja(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


class WorkloadFactory:
    """Variants share a kernel's data if they agree on every variable that the template, `launch` and `result` use."""

    def __init__(self, document: Document, schema: CaseSchema, directory: Path) -> None:
        self._document, self._schema, self._directory = document, schema, directory
        self._templates = BoundedTemplates(directory)
        self._parse_argument = cache(lambda spec: parse_argument(spec, directory))
        self._rendered: dict[tuple[str, str], str] = {}
        launch = schema.launch.model_dump(exclude={"args"}, exclude_none=True)
        self._computed_launch = {key: value for key, value in launch.items() if _has_jinja(value)}
        self.fixed_launch = {key: value for key, value in launch.items() if not _has_jinja(value)}
        self._variables: set[str] = set()
        self._name = str(schema.template or schema.source)
        self._is_application = get_driver_name(self._name) is not None
        self._reject_inapplicable_keys(list(launch))
        if schema.template is None:
            with document.locate_errors("source"):
                accepted_types = [FileType.SOURCE] if self._is_application else DEVICE_CODE_TYPES
                self._data = read_input_file(directory / self._name, accepted_types)
        else:
            with document.locate_errors("template"):
                self._variables |= self._templates.find_file_variables(schema.template)
        for key_path, text in self._list_expressions():
            with document.locate_errors(*key_path):
                self._variables |= self._templates.find_text_variables(text)
        self._kernel_data: dict[str, tuple[bytes, list[Argument], dict[int, ExpectedBuffer]]] = {}

    @property
    def keys(self) -> frozenset[str]:
        """The valid parameter and launch keys. Unreferenced names are excluded, so a misspelled axis is an error."""
        parameters = frozenset(self._variables).difference(SETTING_KEYS, ["llvm_major"])
        return parameters if self._is_application else parameters.union(LAUNCH_KEYS)

    def _reject_inapplicable_keys(self, launch_keys: list[str]) -> None:
        present_keys, document = self._schema.model_fields_set, self._document
        if not self._is_application and "stdout" in present_keys:
            raise document.make_error("'stdout' applies only to a C, C++ or Fortran program", "stdout")
        paths = [*(("launch", key) for key in launch_keys), *((key,) for key in present_keys & {"result", "tolerance"})]
        if self._is_application and paths:
            reason = "does not apply to an application, which launches its kernels and checks their results itself"
            raise document.make_error(f"'{paths[0][-1]}' {reason}", *paths[0])

    def __call__(self, values: Values) -> Workload:
        return self._create_application(values) if self._is_application else self._create_kernel(values)

    def _create_application(self, values: Values) -> ApplicationWorkload:
        context = self._build_context(values)
        with self._document.locate_errors("launch", "args"):
            arguments = tuple(map(str, self._render_value(self._schema.launch.args, context)))
        with self._document.locate_errors("stdout"):
            stdout = self._schema.stdout and self._render_text(self._schema.stdout, context)
        directory = self._directory.absolute()
        source = SourceFile(directory / self._name, self._load_source(context), directory)
        return ApplicationWorkload(source, arguments, stdout)

    def _load_source(self, context: Values) -> bytes:
        if self._schema.template is None:
            return self._data
        with self._document.locate_errors("template"):
            return self._templates.render_file(self._schema.template, context).encode()

    def _create_kernel(self, values: Values) -> KernelWorkload:
        launch_values = {}
        for key, text in self._computed_launch.items():
            if key not in values:
                with self._document.locate_errors("launch", key):
                    value = self._render_value(text, self._build_context(values))
                    launch_values[key] = read_value(key, value, launch=True)
        values = {**values, **launch_values}
        context = self._build_context(values)
        if (key := repr(context)) not in self._kernel_data:
            self._kernel_data[key] = self._load_kernel_data(context)
        data, args, expected = self._kernel_data[key]
        with self._document.locate_errors("launch"):
            return KernelWorkload(data, create_launch(values, args), expected)

    def _list_expressions(self) -> Iterator[tuple[KeyPath, str]]:
        fields: list[tuple[KeyPath, Any]] = [(("launch", key), text) for key, text in self._computed_launch.items()]
        fields += [(("launch", "args", index), text) for index, text in enumerate(self._schema.launch.args)]
        fields.append((("stdout",), self._schema.stdout))
        for index, expected in self._schema.result.items():
            fields += [(("result", index), item) for item in (expected if isinstance(expected, list) else [expected])]
        return ((key_path, text) for key_path, text in fields if _has_jinja(text))

    def _build_context(self, values: Values) -> dict[str, object]:
        all_values = add_defaults(values)
        context = {key: all_values[key] for key in sorted(self._variables) if key in all_values}
        if "target" in context:
            context["target"] = find_target(context["target"])
        if "toolchain" in context:  # A `Path` would let a template read and write files.
            context["toolchain"] = format_value("toolchain", context["toolchain"])
        if "llvm_major" in self._variables:
            context["llvm_major"] = find_toolchain(all_values["toolchain"]).version[0]
        for key in ("groups", "threads"):
            if key in context and context[key][1:] == (1, 1):
                context[key] = context[key][0]
        return context

    def _render_value(self, raw_value: object, context: Values) -> Any:
        if isinstance(raw_value, list):
            return [self._render_value(item, context) for item in raw_value]
        if not _has_jinja(raw_value):
            return raw_value
        text = self._render_text(str(raw_value), context).strip()
        return parse_inline_yaml(text) if text.startswith("[") else text

    def _render_text(self, text: str, context: Values) -> str:
        if (key := (text, repr(context))) not in self._rendered:
            self._rendered[key] = self._templates.render_text(text, context)
        return self._rendered[key]

    def _load_kernel_data(self, context: Values) -> tuple[bytes, list[Argument], dict[int, ExpectedBuffer]]:
        document, schema = self._document, self._schema
        data, args, expected = self._load_source(context), [], {}
        for index, spec in enumerate(schema.launch.args):
            with document.locate_errors("launch", "args", index):
                args.append(self._parse_argument(str(self._render_value(spec, context))))
        for index, raw_value in schema.result.items():
            with document.locate_errors("result", index):
                expected[index] = self._parse_expected(args, index, self._render_value(raw_value, context))
        return data, args, expected

    def _parse_expected(self, args: list[Argument], index: int, raw_value: object) -> ExpectedBuffer:
        if not 0 <= index < len(args):
            raise InputError(f"there is no argument {index}: 'args' has {len(args)}, and indexes start at 0")
        buffer = args[index]
        if not isinstance(buffer, np.ndarray):
            raise InputError(f"argument {index} is a scalar; 'result' applies only to buffers")
        try:
            elements = parse_elements(raw_value, buffer.dtype, buffer.size, self._directory)
            return ExpectedBuffer(elements, self._schema.tolerance)
        except InputError as error:
            raise InputError(f"result for argument {index}, {describe_type(buffer)}: {error}") from None
