"""Turns a case's `expect` list into each variant's expectation."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.amdgcn.target import TARGETS
from harness.compiler.toolchain import find_toolchain
from harness.core.options import DEFAULT_TARGET
from harness.core.results import Outcome
from harness.core.values import require_choice
from harness.execution.conditions import Condition, parse_value_condition, parse_version_condition
from harness.execution.expectation import (
    DYNAMIC_STACK_FIELD,
    OPTIMIZED,
    Constraint,
    Expectation,
    FileCheckRule,
    MetadataRule,
    count_passes_through,
)
from harness.spec.document import Document, KeyPath
from harness.spec.rule_readers import read_bound, read_metadata, read_patterns
from harness.spec.schema import CaseSchema, RuleSection
from harness.spec.settings import Values, add_defaults, get_compile_options


@dataclass(frozen=True)
class _Rule:
    section: RuleSection
    key_path: KeyPath
    conditions: dict[str, Condition]
    llvm: Condition | None
    outcome: Expectation | None
    """Set if the rule has an `outcome`. It replaces the earlier outcome, `function` and `bug`."""
    function_line: int
    metadata: tuple[MetadataRule, ...]
    peak_stack: Constraint | None
    file_checks: tuple[FileCheckRule, ...]


class Rules:
    def __init__(
        self, document: Document, schema: CaseSchema, keys: Collection[str], parse_value: Callable[[str, object], Any]
    ) -> None:
        """`keys` are those that a `when` may test, and `parse_value` normalizes their values."""
        self._document, self._bug, self._keys, self._parse_value = document, schema.bug, keys, parse_value
        self._default = Expectation(line=document.get_line("result" if schema.result else "expect"))
        self._rules = [self._parse_rule(section, ("expect", index)) for index, section in enumerate(schema.expect)]
        if schema.bug and not any(rule.outcome and Outcome.OK not in rule.outcome.outcomes for rule in self._rules):
            raise document.make_error("'bug' needs a rule under 'expect' that states the outcome of the bug", "bug")

    def require_matches(self, variants: Sequence[Values]) -> None:
        """Reject a rule that matches none of `variants`. Ignore `llvm` and an unset `target`, which vary by run."""
        targets = TARGETS if any("target" in rule.conditions for rule in self._rules) else [DEFAULT_TARGET]
        value_sets = [add_defaults({"target": target, **values}) for values in variants for target in targets]
        for rule in self._rules:
            if not (matches := [values for values in value_sets if self._matches_values(rule, values)]):
                raise self._document.make_error("this 'when' matches no variant of the case", *rule.key_path, "when")
            for spec in rule.section.check_ir.keys() - {OPTIMIZED}:
                if not all(count_passes_through(spec, values["passes"]) for values in matches):
                    message = f"a variant of this rule does not run '{spec}'; name one of its passes, or add a 'when'"
                    raise self._document.make_error(message, *rule.key_path, "check_ir", spec)

    def get_expectation(self, values: Values) -> Expectation:
        all_values = add_defaults(values)
        expectation = self._default
        for rule in self._rules:
            if self._matches_values(rule, all_values) and (
                rule.llvm is None or rule.llvm(find_toolchain(get_compile_options(values).toolchain).version)
            ):
                expectation = self._apply_rule(rule, expectation)
        return expectation

    def _parse_rule(self, section: RuleSection, key_path: KeyPath) -> _Rule:
        document = self._document
        metadata = read_metadata(document, section.metadata, (*key_path, "metadata"))
        peak_stack = None
        if "peak_stack" in section.model_fields_set:
            peak_stack = read_bound(document, "peak_stack", section.peak_stack, (*key_path, "peak_stack"))
        file_checks = self._read_file_checks(section, key_path)
        self._require_expectation(section, key_path)
        conditions = self._read_conditions(section, key_path)
        llvm = conditions.pop("llvm", None)
        stack_rules = []
        for pattern, value in section.has_dyn_sized_stack.items():
            bound = read_bound(document, DYNAMIC_STACK_FIELD, value, (*key_path, DYNAMIC_STACK_FIELD, pattern), bool)
            stack_rules.append(MetadataRule(pattern, bound, includes_absent=True))
        outcome, function_line = self._read_outcome(section, key_path), document.get_line(*key_path, "function")
        metadata = (*stack_rules, *metadata)
        return _Rule(section, key_path, conditions, llvm, outcome, function_line, metadata, peak_stack, file_checks)

    def _read_file_checks(self, section: RuleSection, key_path: KeyPath) -> tuple[FileCheckRule, ...]:
        sources: dict[str | None, tuple[str, KeyPath]]
        sources = {spec: (text, (*key_path, "check_ir", spec)) for spec, text in section.check_ir.items()}
        if "check_assembly" in section.model_fields_set:
            sources[None] = section.check_assembly, (*key_path, "check_assembly")
        return tuple(read_patterns(self._document, spec, text, path) for spec, (text, path) in sources.items())

    def _require_expectation(self, section: RuleSection, key_path: KeyPath) -> None:
        present_keys = section.model_fields_set
        for key in present_keys & {"check_ir", "metadata", "has_dyn_sized_stack"}:
            if not getattr(section, key):
                raise self._document.make_error(f"'{key}' is empty; add an entry or remove the key", *key_path, key)
        if "peak_stack" not in present_keys and not any(getattr(section, key) for key in present_keys - {"when"}):
            keys = ", ".join(key for key in RuleSection.model_fields if key != "when")
            raise self._document.make_error(f"this rule has no expectation; add one of {keys}", *key_path)

    def _read_conditions(self, section: RuleSection, key_path: KeyPath) -> dict[str, Condition]:
        conditions = {}
        for key, raw_value in section.when.items():
            with self._document.locate_errors(*key_path, "when", key):
                if require_choice("'when' key", key, [*self._keys, "llvm"]) == "llvm":
                    conditions[key] = parse_version_condition(raw_value)
                else:
                    conditions[key] = parse_value_condition(key, raw_value, partial(self._parse_value, key))
        return conditions

    def _read_outcome(self, section: RuleSection, key_path: KeyPath) -> Expectation | None:
        with self._document.locate_errors(*key_path, "outcome"):
            outcomes = tuple(Outcome(require_choice("outcome", name, Outcome)) for name in section.outcome)
        if not outcomes:
            return None
        bug = None if Outcome.OK in outcomes else self._bug
        return Expectation(outcomes, self._document.get_line(*key_path, "outcome"), bug=bug)

    def _matches_values(self, rule: _Rule, values: Values) -> bool:
        with self._document.locate_errors(*rule.key_path, "when"):
            return all(key in values and condition(values[key]) for key, condition in rule.conditions.items())

    def _apply_rule(self, rule: _Rule, defaults: Expectation) -> Expectation:
        expectation = replace(
            rule.outcome or defaults,
            metadata=defaults.metadata + rule.metadata,
            peak_stack=rule.peak_stack or defaults.peak_stack,
            file_checks=tuple({check.after: check for check in defaults.file_checks + rule.file_checks}.values()),
        )
        function, bug = rule.section.function, rule.section.bug
        if (function or bug) and Outcome.OK in expectation.outcomes:
            key = "function" if function else "bug"
            raise self._document.make_error(f"'{key}' needs an 'outcome' other than ok", *rule.key_path, key)
        if function:
            expectation = replace(expectation, function=function, function_line=rule.function_line)
        return replace(expectation, bug=bug) if bug else expectation
