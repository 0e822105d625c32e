"""Evaluates an expectation against a variant's fault, code and stack use."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Final

from harness.compiler.device_code import DeviceCode
from harness.compiler.toolchain.interface import DirectiveError
from harness.core.formatting import format_scalar
from harness.core.results import Fault, FaultError, Outcome
from harness.core.values import describe_unknown_name
from harness.errors import InputError
from harness.execution.expectation import (
    DYNAMIC_STACK_FIELD,
    OPTIMIZED,
    Constraint,
    Expectation,
    FileCheckRule,
    MetadataRule,
    count_passes_through,
)
from harness.execution.result import Check, CheckKind, DynamicStack

_NOT_COMPILED = "not compiled"
_ABSENT: Final = "absent"


class RuleError(InputError):
    """The rule at `line` of the case file can never be checked."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def filter_names(names: Iterable[str], pattern: str) -> list[str]:
    return sorted(name for name in names if fnmatchcase(name, pattern))


def evaluate_expectation(
    expectation: Expectation, fault: Fault | None, code: DeviceCode | None, peak_stack: int | None
) -> list[Check]:
    """The first check is the outcome's. `peak_stack` is None when nothing was executed."""
    outcome, outcomes = fault.outcome if fault else Outcome.OK, expectation.outcomes
    is_allowed = outcome in outcomes
    checks = [Check("outcome", " or ".join(outcomes), outcome, is_allowed, expectation.line, CheckKind.OUTCOME)]
    if pattern := expectation.function:
        line, function = expectation.function_line, fault.function if fault else None
        is_match = function is not None and fnmatchcase(function, pattern)
        if code and peak_stack is not None and not is_match:
            _require_function(code, pattern, line)
        if fault:
            checks.append(Check("faulting function", pattern, function or "none", is_match, line))
    if code is None:
        return checks

    device_code = code if peak_stack is not None else None
    fields = {check.subject: check for rule in expectation.metadata for check in _check_metadata(rule, device_code)}
    rule_checks = [*fields.values(), *(_check_text(rule, code) for rule in expectation.file_checks)]
    if expectation.peak_stack:
        actual_peak = _NOT_COMPILED if peak_stack is None else peak_stack
        rule_checks.append(_check_constraint(expectation.peak_stack, actual_peak))
    # An unread value must not pass, but it need not repeat a compiler failure that has already failed the variant.
    return checks + [check for check in rule_checks if checks[0].passed or check.actual != _NOT_COMPILED]


def get_dynamic_stacks(checks: Iterable[Check], code: DeviceCode) -> dict[str, DynamicStack]:
    """`has_dyn_sized_stack` of each function for which `checks` read it."""
    stack_checks = (check for check in checks if check.kind is CheckKind.DYNAMIC_STACK)
    actual_values = {str(check.function): check.actual for check in stack_checks if check.actual != _NOT_COMPILED}
    return {
        name: _ABSENT if actual_values[name] == _ABSENT else code.metadata[name].has_dyn_sized_stack
        for name in actual_values
    }


def _require_function(code: DeviceCode, pattern: str, line: int) -> None:
    if not filter_names(code.input_functions, pattern) and not filter_names(code.metadata, pattern):
        functions = ", ".join(sorted(code.input_functions))
        raise RuleError(f"'{pattern}' matches no function; the program defines {functions}", line)


def _check_constraint(
    constraint: Constraint, value: object, function: str | None = None, *, is_match: bool | None = None
) -> Check:
    return Check(
        f"{constraint.field} of {function}" if function else constraint.field,
        str(constraint),
        format_scalar(value),
        constraint.is_satisfied_by(value) if is_match is None else is_match,
        constraint.line,
        CheckKind.DYNAMIC_STACK if constraint.field == DYNAMIC_STACK_FIELD else CheckKind.OTHER,
        function,
    )


def _check_metadata(rule: MetadataRule, code: DeviceCode | None) -> Iterator[Check]:
    constraint = rule.constraint
    try:
        emitted_names = filter_names(code.metadata, rule.pattern) if code else []
    except FaultError:
        code = None
    if code is None:
        yield _check_constraint(constraint, _NOT_COMPILED, rule.pattern, is_match=False)
        return
    _require_function(code, rule.pattern, constraint.line)
    input_names = filter_names(code.input_functions, rule.pattern) if rule.includes_absent else []
    for name in dict.fromkeys([*input_names, *emitted_names]) or [rule.pattern]:
        if name in emitted_names:
            yield _check_constraint(constraint, _read_field(code, name, constraint), name)
        else:
            is_match = rule.includes_absent and constraint.is_satisfied_by(False)
            yield _check_constraint(constraint, _ABSENT, name, is_match=is_match)


def _read_field(code: DeviceCode, function: str, constraint: Constraint) -> object:
    if not constraint.field.startswith("."):
        return getattr(code.metadata[function], constraint.field)
    if (kernel := code.code_object.kernels.get(function)) is None:
        return None
    if constraint.field not in kernel.metadata:
        raise RuleError(describe_unknown_name("field of the note", constraint.field, kernel.metadata), constraint.line)
    return kernel.metadata[constraint.field]


def _check_text(rule: FileCheckRule, code: DeviceCode) -> Check:
    if (build := code.build) is None:
        raise RuleError(f"a code object has no {rule.subject} to check", rule.lines[0])

    def fail_directive(index: int, actual_text: str) -> Check:
        return Check(rule.subject, f"'{rule.directives[index]}'", actual_text, False, rule.lines[index])

    try:
        if rule.after is None:
            text = build.assembly
        elif rule.after == OPTIMIZED:
            text = build.optimized_ir
        elif count := count_passes_through(rule.after, build.options.passes):
            text = build.run_passes(count).ir
        else:
            return fail_directive(0, "no run of that pass")
    except FaultError:
        return fail_directive(0, _NOT_COMPILED)
    try:
        mismatch = build.toolchain.run_filecheck("\n".join(rule.directives), text)
    except DirectiveError as error:
        raise RuleError(str(error), rule.lines[error.line - 1]) from None
    if mismatch:
        return fail_directive(mismatch.line - 1, mismatch.actual)
    return Check(rule.subject, "every directive to hold", "all hold", True, rule.lines[0])
