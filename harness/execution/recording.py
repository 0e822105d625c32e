"""Runs one variant of a suite: errors become results, and the result gains what reports and comparisons need."""

import base64
import traceback
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from harness.amdgcn.metadata import read_function_metadata
from harness.compiler.build import Build
from harness.compiler.device_code import DeviceCode
from harness.core.cache import hash_key
from harness.core.results import FaultError, Outcome
from harness.errors import InputError, describe_machine_error, find_disk_full_error
from harness.execution.evaluate import RuleError
from harness.execution.result import KERNEL_RESOURCES, Artifacts, Status, VariantResult
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant

_HASH_LENGTH = 16


def record_variant(variant: Variant, *, with_code: bool = False) -> VariantResult:
    """An exception ends only this variant, unless the disk is full. `with_code` adds a failure's IR and assembly."""
    try:
        if reason := variant.get_skip_reason():
            return VariantResult.from_variant(variant, status=Status.SKIPPED, error=reason)
        return _add_report_fields(run_variant(variant), with_code)
    except Exception as error:
        if find_disk_full_error(error):
            raise
        if isinstance(error, InputError):
            line = f":{error.line}" if isinstance(error, RuleError) else ""
            return VariantResult.from_variant(variant, error=f"{variant.case.file}{line}: {error}", bad_input=True)
        message = describe_machine_error(error)
        text = message or traceback.format_exc().rstrip()
        return VariantResult.from_variant(variant, error=text, machine_error=bool(message))


def _add_report_fields(result: VariantResult, with_code: bool) -> VariantResult:
    code = result.artifacts.code
    # A timeout is not cached, so reading a stage again would repeat it.
    build = code.build if code and result.outcome is not Outcome.COMPILER_TIMEOUT else None
    stages = _compress_stages(build) if build and with_code and result.status is Status.FAILED else {}
    return replace(
        result,
        ir_hashes=_hash_pass_outputs(build) if build else [],
        code={title: key for title, (key, _) in stages.items()},
        artifacts=Artifacts(texts=dict(stages.values())),
        **(_read_resources(code) if code and result.artifacts.run else {}),
    )


# Variants that share a compile run consecutively, so these caches need one entry.
@lru_cache(maxsize=1)
def _read_resources(code: DeviceCode) -> dict[str, Any]:
    """From the code object alone, since the assembly would cost a second compile."""
    functions = read_function_metadata(code.code_object)
    return {
        "dynamic_stacks": sorted(name for name, function in functions.items() if function.has_dyn_sized_stack),
        "metadata": {
            name: {key: value for key in KERNEL_RESOURCES if (value := getattr(function, key)) is not None}
            for name, function in functions.items()
            if function.is_kernel
        },
    }


@lru_cache(maxsize=1)
def _hash_pass_outputs(build: Build) -> list[str]:
    hashes = []
    with suppress(FaultError):
        for count in range(len(build.options.passes) + 1):
            hashes.append(hash_key([build.run_passes(count).ir])[:_HASH_LENGTH])
    return hashes


@lru_cache(maxsize=1)
def _compress_stages(build: Build) -> dict[str, tuple[str, str]]:
    """The hash and the compressed text of each stage that succeeds, by title."""
    texts = {}
    with suppress(FaultError):
        texts["Input IR"] = build.run_passes(0).ir
        if build.options.passes:
            texts["IR after the passes"] = build.lowered.ir
        texts["IR for the backend"] = build.optimized_ir
        texts["Assembly"] = build.assembly
    if not texts and build.source:
        texts["Input IR"] = build.source.decode(errors="replace")
    payloads = {title: base64.b64encode(zlib.compress(text.encode(errors="replace"))) for title, text in texts.items()}
    return {title: (hash_key([text])[:_HASH_LENGTH], payloads[title].decode()) for title, text in texts.items()}
