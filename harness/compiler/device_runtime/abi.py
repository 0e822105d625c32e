"""Detects the version of the device runtime ABI that a module's front end used."""

import re
from collections.abc import Iterator, Mapping

from harness.ir.analysis.openmp import TARGET_INIT
from harness.ir.function import Function
from harness.ir.module import Module
from harness.ir.syntax import NAME, split_top_level

LLVM_23_ENVIRONMENTS = "llvm_23_environments"
_ENVIRONMENT_TYPES = {
    "{ { i8, i8, i8, i32, i32, i32, i32, i32, i32 }, ptr, ptr }": False,
    "{ { i8, i8, i8, i32, i32, i32, i32, i32 }, ptr, ptr }": True,
}
"""Each known type of a kernel environment, and whether it is LLVM 23's."""

_FLAG_PATTERNS = {
    "private_temporaries": r"\ndeclare .*@__atomic_\w+\(.*addrspace\(5\)",
    "struct_printf": r"\ndeclare .*@(__llvm_omp_vprintf|rpc_fprintf)\(",
    "loops_without_flag": r"\ndeclare .*@__kmpc_\w+_static_loop_\w+\((?!.*\bi8\b)",
    "teams_oversubscription": r"\n@__omp_rtl_assume_teams_oversubscription = .* i32 [1-9]",
    "threads_oversubscription": r"\n@__omp_rtl_assume_threads_oversubscription = .* i32 [1-9]",
    "no_nested_parallelism": r"\n@__omp_rtl_assume_no_nested_parallelism = .* i32 [1-9]",
    "code_object_v4": r'\n!\d+ = !\{i32 \d, !"amdhsa_code_object_version", i32 400\}',
}
ABI_FLAGS = frozenset({*_FLAG_PATTERNS, LLVM_23_ENVIRONMENTS})
"""The parts that select a variant of the runtime, and are not files."""

_KERNEL_ENVIRONMENT = re.compile(r'\n(@\S+_kernel_environment"?) = .*?\b(?:constant|global) (.*)')
_TYPE_DEFINITION = re.compile(rf"\n(%{NAME}) = type (.*)")
_ENTRY_POINT = re.compile(
    r"^(?:declare|define) .*?(\w+(?: addrspace\(\d+\))?) (@__(?:kmpc|llvm_omp)_\w+)(\(.*)", re.MULTILINE
)
_PARAMETER_TYPE = re.compile(r"\S+(?: addrspace\(\d+\))?")


def detect_abi(ir: str) -> tuple[frozenset[str], set[str]]:
    """Returns the members of `ABI_FLAGS` that `ir` needs, and a message for each mismatch with the known ABIs."""
    text = f"\n{ir}"
    flags = {flag for flag, pattern in _FLAG_PATTERNS.items() if re.search(pattern, text)}
    types = dict(_TYPE_DEFINITION.findall(text))
    versions, mismatches = set(), set()
    for name, definition in _KERNEL_ENVIRONMENT.findall(text):
        environment_type = _expand_type(split_top_level(definition, " ")[0].removesuffix(","), types)
        if environment_type in _ENVIRONMENT_TYPES:
            versions.add(_ENVIRONMENT_TYPES[environment_type])
        else:
            mismatches.add(f"{name} has the unknown type {environment_type}")
    if len(versions) > 1:
        mismatches.add("the module mixes the kernel environments of LLVM 23 and of earlier versions")
    elif versions:
        is_llvm_23 = versions.pop()
        if is_llvm_23:
            flags.add(LLVM_23_ENVIRONMENTS)
        for function in Module(ir).definitions:
            if function.is_kernel:
                mismatches.update(_check_launch_parameter(function, is_last=is_llvm_23))
    return frozenset(flags), mismatches


def read_signatures(ir: str) -> dict[str, str]:
    """Maps the `@name` of each `__kmpc_*` and `__llvm_omp_*` function in `ir` to its type, like `void (ptr, i32)`."""
    signatures = {}
    for result_type, reference, parameter_text in _ENTRY_POINT.findall(ir):
        parameters = split_top_level(split_top_level(parameter_text, " ")[0][1:-1], ", ")
        types = [type_match[0] for parameter in parameters if (type_match := _PARAMETER_TYPE.match(parameter))]
        signatures[reference] = f"{result_type} ({', '.join(types)})"
    return signatures


def check_signatures(ir: str, expected: Mapping[str, str]) -> Iterator[str]:
    """Yields a message for each declaration whose type differs from `expected`, which LLVM would link silently."""
    declarations = "\n".join(re.findall(r"^declare .*", ir, re.MULTILINE))
    for reference, actual in read_signatures(declarations).items():
        if expected.get(reference, actual) != actual:
            yield f"{reference} is declared as {actual}, expected {expected[reference]}"


def _expand_type(type_text: str, definitions: Mapping[str, str]) -> str:
    return re.sub(f"%{NAME}", lambda name: _expand_type(definitions.get(name[0], "opaque"), definitions), type_text)


def _check_launch_parameter(kernel: Function, *, is_last: bool) -> Iterator[str]:
    """Yields a message if the launch environment's index is not the one that the launcher infers from the ABI."""
    names = [parameter.value for parameter in kernel.parameters]
    expected_index = len(names) - 1 if is_last else 0
    for call in kernel.iter_instructions():
        if call.callee == TARGET_INIT and call.operands and call.operands[-1].value in names:
            index = names.index(call.operands[-1].value)
            if index != expected_index:
                yield (
                    f"the launch environment of {kernel.reference} is parameter {index}, "
                    f"but the type of its kernel environment implies parameter {expected_index}"
                )
