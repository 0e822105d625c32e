"""Finds the `opt` or `llc` argument name of a pass whose bisect log entry has a class name or a description."""

import difflib
import re
from dataclasses import replace

from harness.amdgcn.target import find_target
from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.tools import ToolError
from harness.core.options import CompileOptions
from harness.core.results import FaultError
from harness.triage.bisect.log import OptBisectEntry, parse_bisect_log

_ARGUMENT_NAME = re.compile(r"[a-z0-9-]+")
_MAX_CANDIDATES = 8
_LOOP_IR = b"""
define void @f(i1 %again) {
  br label %loop
loop:
  br i1 %again, label %loop, label %done
done:
  ret void
}
"""
"""Contains a unit of IR for every type of pass."""


def find_pass_argument(entry: OptBisectEntry, options: CompileOptions) -> str | None:
    """Return the name that `-print-after` accepts for the pass of `entry`, or None if it cannot be determined."""
    if _ARGUMENT_NAME.fullmatch(entry.name):
        return entry.name
    if options.toolchain is None:
        return None
    toolchain = find_toolchain(options.toolchain)

    if entry.in_backend:
        dump_options = replace(options, codegen_opt=3, codegen_args=("-print-after-all",))
        try:
            log = toolchain.emit_assembly(toolchain.normalize_ir(_LOOP_IR, options).value, dump_options).messages
        except FaultError:
            return None
        match = re.search(rf"IR Dump After {re.escape(entry.name)} \(([\w-]+)\)", log)
        return match[1] if match else None
    if not toolchain.has_tool("opt"):
        return None

    def run_opt(*arguments: str) -> str:
        tool_arguments = toolchain.get_tool_arguments("opt", options.llvm_args)
        common_arguments = [*find_target(options.target).llc_flags, *tool_arguments]
        command = [str(toolchain.get_tool_path("opt")), *common_arguments, *arguments]
        try:
            output = toolchain.run_command(command, input=_LOOP_IR, timeout=options.compile_timeout)
        except ToolError:
            return ""
        return output.value.decode(errors="replace") + output.messages

    pipeline = run_opt("-passes=default<O3>,lto<O3>", "-print-pipeline-passes", "-disable-pipeline-verification")
    names: set[str] = set(_ARGUMENT_NAME.findall(re.sub(r"<[^>]*>", "", pipeline)))
    approximate_name = entry.name.removesuffix("Pass").lower()
    for name in difflib.get_close_matches(approximate_name, names, n=_MAX_CANDIDATES, cutoff=0.3):
        # A loop pass may need MemorySSA, which only this adaptor provides.
        for passes in (f"loop-mssa({name})", name):
            entries = parse_bisect_log(run_opt(f"-passes={passes}", "-opt-bisect-limit=-1", "-disable-output"))
            if entries and entries[-1].name == entry.name:
                return name
    return None
