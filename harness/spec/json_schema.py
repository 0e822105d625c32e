"""The JSON Schema of case files. It has exactly the loader's keys, and validates values only loosely."""

from collections.abc import Iterable
from typing import Any

from harness.amdgcn.target import TARGETS
from harness.core.options import SETTING_KEYS, ValueType
from harness.core.results import LAUNCH_KEYS, Outcome
from harness.spec.schema import CaseSchema, RuleSection

JsonSchema = dict[str, Any]


def _allow_list(item: JsonSchema) -> JsonSchema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _make_mapping(value: JsonSchema) -> JsonSchema:
    return {"type": "object", "additionalProperties": value}


def _make_ref(key: str) -> JsonSchema:
    return {"$ref": f"#/definitions/{key}"}


def _make_section(keys: Iterable[str]) -> JsonSchema:
    return {"type": "object", "properties": {key: _make_ref(key) for key in keys}, "additionalProperties": False}


_STRING: JsonSchema = {"type": "string"}
_BOOLEAN: JsonSchema = {"type": "boolean"}
_OBJECT: JsonSchema = {"type": "object"}
_NUMBER: JsonSchema = {"type": ["number", "string"]}
"""An editor may parse 1e5 and 100_000 as strings."""
_TOKENS: JsonSchema = {"type": ["string", "array", "null"], "items": _STRING}
_SCHEMAS: dict[ValueType, JsonSchema] = {
    ValueType.BOOLEAN: _BOOLEAN,
    ValueType.EXTENT: _allow_list(_NUMBER),
    ValueType.LEVEL: {"anyOf": [{"enum": [0, 1, 2, 3]}, {"type": "string", "pattern": "^(-?O)?[0-3]$"}]},
    ValueType.TARGET: {"type": "string", "examples": sorted(TARGETS)},
    **dict.fromkeys((ValueType.ARGUMENTS, ValueType.PASSES), _TOKENS),
    **dict.fromkeys((ValueType.TEXT, ValueType.TOOLCHAIN), _STRING),
    **dict.fromkeys((ValueType.BYTES, ValueType.COUNT, ValueType.INDEX, ValueType.SECONDS), _NUMBER),
}
_AXES = {key: _allow_list(_make_ref(key)) for key in SETTING_KEYS}

_KEYS: dict[str, tuple[JsonSchema, str]] = {
    "description": ({"type": ["string", "null"]}, "Printed above the case's results."),
    "nightly": (_BOOLEAN, "Excludes the case from a run that neither has --nightly nor names the file."),
    "template": (_STRING, "A bundled template, such as reduction.ll.j2, or one beside the case."),
    "params": ({"type": ["object", "null"]}, "Values for the template, and for Jinja in launch and result."),
    "source": (_STRING, "IR, bitcode, a code object or an application's source, relative to the case."),
    "launch": (_make_section([*LAUNCH_KEYS, "args"]), "The kernel's launch parameters."),
    "result": (_OBJECT, "The expected value of each buffer, by argument index: a list, iota or @file."),
    "stdout": (_STRING, "The expected standard output of an application."),
    "tolerance": (_NUMBER, "The absolute error allowed in a floating-point result."),
    "matrix": (
        {
            "type": ["object", "null"],
            "properties": _AXES | dict.fromkeys(("include", "exclude"), _allow_list(_OBJECT)),
        },
        "The axes whose combinations are the variants, with include and exclude as in GitHub Actions.",
    ),
    "expect": (
        {"anyOf": [_allow_list(_make_ref("rule")), {"type": "null"}]},
        "Rules, of which later ones override earlier ones.",
    ),
    "rule": (_make_section(RuleSection.model_fields), "The expectations for a subset of the variants."),
    "bug": (_STRING, "A link to a known bug. The variant is xfailed while it matches the rules."),
    "args": (_allow_list(_NUMBER), "Such as i32=5, i32[64], f32[3]=1,2,3, u32[64]=iota or u8[9]=@file, each quoted."),
    "when": (_OBJECT, "The variants that the rule applies to: values, lists or comparisons, by axis or llvm."),
    "outcome": (_allow_list({"enum": list(map(str, Outcome))}), "An outcome, or a list of those allowed."),
    "function": (_STRING, "A pattern for the function in which the fault must occur."),
    "has_dyn_sized_stack": (_make_mapping(_BOOLEAN), "Patterns of function names, each with true or false."),
    "metadata": (_make_mapping(_OBJECT), "Patterns of function names, each with fields and their values."),
    "peak_stack": (_allow_list(_NUMBER), "A value or bound for the peak private memory of any lane, in bytes."),
    "check_ir": (_make_mapping(_STRING), "Passes, or optimized, each with FileCheck patterns for the IR after it."),
    "check_assembly": (_STRING, "FileCheck patterns for the assembly."),
    **{
        key: ({"enum": list(option.choices)} if option.choices else _SCHEMAS[option.value_type], option.help)
        for key, option in (SETTING_KEYS | LAUNCH_KEYS).items()
    },
}


def build_case_schema() -> JsonSchema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An amdgcn-harness case",
        **_make_section([*CaseSchema.model_fields, *SETTING_KEYS]),
        "oneOf": [{"required": ["template"]}, {"required": ["source"]}],
        "definitions": {key: {"description": text, **schema} for key, (schema, text) in _KEYS.items()},
    }
