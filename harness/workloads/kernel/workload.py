"""A kernel with its launch and its expected values."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.compiler.device_code import DeviceCode, open_device_code
from harness.core.cache import CacheStore, get_or_compute_bytes, hash_key
from harness.core.file_types import FileType, detect_file_type
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Execution, Launch
from harness.workloads.arguments.expected import ExpectedBuffer, check_results
from harness.workloads.base import Workload
from harness.workloads.kernel.launcher import execute_kernel
lazy from harness.workloads.case_writer import CaseWriter

_SUFFIXES = {FileType.CODE_OBJECT: ".o", FileType.BITCODE: ".bc"}


@dataclass(frozen=True, eq=False)
class KernelWorkload(Workload):
    data: bytes
    """LLVM IR, bitcode or a code object."""
    launch: Launch
    expected: Mapping[int, ExpectedBuffer] = field(default_factory=dict)
    """The expected final value of each checked buffer, by argument index."""

    def compile(self, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> DeviceCode:
        return open_device_code(self.data, options, store)

    def execute(self, code: DeviceCode | None, options: CompileOptions, simulation: SimulationOptions) -> Execution:
        assert code
        ir = code.build.lowered.ir if code.build else None
        classify_accesses = code.build.classify_accesses if code.build else None
        execution = execute_kernel(code.code_object, self.launch, simulation, ir, classify_accesses)
        return replace(execution, fault=execution.fault or check_results(self.expected, execution))

    def get_cache_key(self) -> Hashable:
        return self.data

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        suffix = _SUFFIXES.get(detect_file_type(self.data), ".ll")
        ir_name = writer.add_input_ir(self.compile(options)) if suffix == ".bc" else None
        source_name = ir_name or writer.add_source(suffix, self.data)
        args, expected = list(self.launch.args), dict(self.expected)
        for index, values in self.expected.items():
            args[index], expected[index] = values.export_with_argument(args[index])
        case: dict[str, Any] = {
            "source": source_name,
            "launch": writer.format_launch(replace(self.launch, args=tuple(args))),
        }
        if expected:
            case["result"] = writer.format_result({index: values.values for index, values in expected.items()})
        tolerance = max((float(np.max(values.tolerance)) for values in expected.values()), default=0)
        return case | {"tolerance": tolerance} if tolerance else case

    def get_fingerprint(self) -> str:
        hash_inputs: list[str | bytes] = [self.data, repr((replace(self.launch, args=()), *self.expected))]
        expected = [array for values in self.expected.values() for array in (values.values, values.tolerance)]
        for argument in [*self.launch.args, *expected]:
            array = np.asarray(argument)
            hash_inputs += [f"{type(argument).__name__} {array.dtype} {array.shape}", array.tobytes()]
        return hash_key(hash_inputs)

    def get_source_text(self) -> str:
        return self.data.decode(errors="replace")
