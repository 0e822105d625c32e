"""Module-level proposals: removing unused items and attributes, and running LLVM's cleanup passes."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.core.results import FaultError
from harness.ir import Function, Module, Rewriter
from harness.ir.naming import rename_locals
from harness.ir.printing import print_minimal_ir
from harness.ir.syntax import GLOBAL, NAME
from harness.triage.reduce.candidate import Candidate, Proposal, split_into_chunks

_CLEANUP_PASSES = ("strip-dead-debug-info", "dce", "deadargelim", "sroa", "simplifycfg", "always-inline")
_ONE_LINE_DEFINITION = re.compile(rf"^(%{NAME}|!\d+|\${NAME}) = .*\n", re.MULTILINE)
_LANE_LOCAL_INTRINSIC = re.compile(r"llvm\.(?!amdgcn\.)|llvm\.amdgcn\.work(item|group)\.id")
_ANNOTATIONS = (
    r"^ +#dbg_.*\n|,? !dbg !\d+|^!llvm\.dbg\.cu = .*\n",
    r",? ![a-z][\w.]* !\d+",
    r"^![a-z][\w.]* = .*\n",
    r"(?<= )(?:nsw|nuw|nusw|exact|inbounds|disjoint|nneg|samesign|noundef|noalias|nonnull) ",
    r"(?<= )(?:weak_odr|protected|hidden|dso_local|local_unnamed_addr|unnamed_addr) ",
    r"(?<= )volatile ",
)
"""Removing any of these cannot introduce undefined behaviour."""


def apply_edit(
    candidate: Candidate, edit: Callable[[Module], object], *, preserves_semantics: bool = False
) -> Candidate | None:
    """Apply `edit` and remove the items that it makes unused. Returns None if `edit` returns False."""
    module = Module(candidate.text)
    roots = {*list_unused(module), *(function.reference for function in list_kernels(module))}
    if edit(module) is False:
        return None
    while dead_globals := [reference for reference in list_unused(module) if reference not in roots]:
        remove_items(module, dead_globals)
    return replace_ir(candidate, print_minimal_ir(module), preserves_semantics=preserves_semantics)


def replace_ir(candidate: Candidate, ir: str, *, preserves_semantics: bool = False) -> Candidate:
    while True:
        uses_text = _ONE_LINE_DEFINITION.sub(lambda line: line[0].replace(line[1], ""), ir)
        used_names = set(re.findall(rf"[%!$]{NAME}", uses_text))
        # A `comdat` without a name refers to the comdat named after the global.
        used_names |= {f"${name}" for name in re.findall(rf"@({NAME}).* comdat", ir)}
        if (pruned_ir := _ONE_LINE_DEFINITION.sub(partial(_filter_definition, used_names), ir)) == ir:
            data = print_minimal_ir(Module(ir)).encode()
            return candidate.replace_workload(data=data, preserves_semantics=preserves_semantics)
        ir = pruned_ir


def _filter_definition(used_names: Collection[str], line: re.Match[str]) -> str:
    return line[0] if line[1] in used_names else ""


def list_kernels(module: Module) -> list[Function]:
    return [function for function in module.definitions if function.is_kernel]


def find_kernel(module: Module, candidate: Candidate) -> Function | None:
    name = candidate.kernel.launch.kernel
    return next((kernel for kernel in list_kernels(module) if name in (None, kernel.name)), None)


def get_environment_name(kernel: Function) -> str:
    """Return the name of the global that identifies `kernel` as an OpenMP kernel to the launcher."""
    return f"@{kernel.name}_kernel_environment"


def list_unused(module: Module) -> list[str]:
    items = [item for item in module.items if not isinstance(item, str)]
    used_names = {name for item in items for name in GLOBAL.findall(str(item)) if name != item.reference}
    used_names.update(name for item in module.items if isinstance(item, str) for name in GLOBAL.findall(item))
    return [item.reference for item in items if item.reference not in used_names]


def remove_items(module: Module, references: Collection[str]) -> None:
    """Remove the items in `references`, each with its trailing newline."""
    items = module.items
    for index in reversed(range(len(items))):
        if not isinstance(item := items[index], str) and item.reference in references:
            items[index : index + 2] = [str(items[index + 1]).removeprefix("\n")]


def propose_unused_item_removals(chunk_size: int, candidate: Candidate) -> Iterator[Proposal]:
    module = Module(candidate.text)
    kernel = find_kernel(module, candidate)
    required_names = (kernel.reference, get_environment_name(kernel)) if kernel else ()
    for chunk in split_into_chunks([name for name in list_unused(module) if name not in required_names], chunk_size):
        yield partial(apply_edit, candidate, partial(remove_items, references=chunk), preserves_semantics=True)


def propose_annotation_removals(candidate: Candidate) -> Iterator[Proposal]:
    def remove_pattern(pattern: str) -> Candidate:
        return replace_ir(candidate, re.sub(pattern, "", candidate.text, flags=re.MULTILINE), preserves_semantics=True)

    return (partial(remove_pattern, pattern) for pattern in _ANNOTATIONS)


def propose_attribute_removals(candidate: Candidate) -> Iterator[Proposal]:
    def replace_pattern(pattern: str, replacement: str) -> Candidate:
        return replace_ir(candidate, re.sub(pattern, replacement, candidate.text, flags=re.MULTILINE))

    module = Module(candidate.text)
    # A caller of a cross-lane operation must stay `convergent`, or the optimiser may legally change its result.
    declarations = [function.name for function in module.functions if function.is_declaration]
    crosses_lanes = not all(map(_LANE_LOCAL_INTRINSIC.match, declarations))
    for group, attributes in module.attribute_groups().items():
        candidates = [attribute for attribute in attributes if not (attribute == "convergent" and crosses_lanes)]
        if candidates == attributes:
            yield partial(replace_pattern, rf"(?<!^attributes) {group}\b", "")
        for attribute in candidates:
            yield partial(replace_pattern, rf"^(attributes {group} = .*) {re.escape(attribute)}(?= )", r"\1")


def propose_cleanup_passes(candidate: Candidate) -> Iterator[Proposal]:
    options = candidate.variant.compile

    def run_pass(name: str) -> Candidate | None:
        with suppress(FaultError):
            toolchain = find_toolchain(options.toolchain)
            ir = toolchain.run_pass(toolchain.normalize_ir(candidate.kernel.data, options).value, name, options).value
            return replace_ir(candidate, ir)
        return None

    def run_middle_end() -> Candidate | None:
        with suppress(FaultError):
            ir = Build(candidate.kernel.data, options).optimized_ir
            return replace_ir(candidate, ir).replace_options(passes=(), middle_end=False)
        return None

    yield from (partial(run_pass, name) for name in _CLEANUP_PASSES)
    if options.optimizes:
        yield run_middle_end


def propose_value_names(candidate: Candidate) -> Iterator[Proposal]:
    """Propose short names for numbered values."""

    def rename_values(module: Module) -> None:
        for function in module.definitions:
            create_unique_name, text = Rewriter(module, function).create_unique_name, str(function)
            numbered_names = dict.fromkeys(re.findall(r"(?<=%)_\.\d+(?![-\w$.])", text))
            new_names = {f"%{old_name}": create_unique_name(f"%v{old_name[2:]}") for old_name in numbered_names}
            module.items[module.items.index(function)] = Function(rename_locals(text, new_names), module.types)

    yield partial(apply_edit, candidate, rename_values, preserves_semantics=True)
