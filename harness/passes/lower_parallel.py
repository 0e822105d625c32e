"""`lower-parallel`: turns marked OpenMP regions into calls to the device runtime."""

from dataclasses import dataclass
from typing import ClassVar

from harness.errors import InputError
from harness.ir import Function, Module, Rewriter, restore_name
from harness.ir.analysis.openmp import FORK_51, FORK_60
from harness.ir.transforms.captures import Captures
from harness.ir.transforms.outlining import find_live_in, find_live_out, outline_blocks
from harness.ir.transforms.region_wrappers import create_region_wrapper
from harness.ir.transforms.regions import ENTRY, EXIT, DirectiveRegion, find_regions, has_markers, isolate_markers
from harness.passes.base import Pass, Remark

_PARALLEL, _MASTER = "DIR.OMP.PARALLEL", "DIR.OMP.MASTER"
_IF, _NUM_THREADS = "QUAL.OMP.IF", "QUAL.OMP.NUM_THREADS"
_THREAD_NUM = "i32 @__kmpc_global_thread_num(ptr)"
_CLAUSE_TYPES = {_PARALLEL: {_IF: "i1", _NUM_THREADS: "i32"}, _MASTER: {}}


@dataclass(frozen=True)
class LowerParallel(Pass):
    """Outlines `parallel` regions, with capture slots in the caller's entry block, and guards `master` regions."""

    name: ClassVar[str] = "lower-parallel"
    faulty: bool = False
    """Allocate the slots at the fork, and so once for each iteration of an enclosing loop."""

    def run(self, module: Module) -> list[Remark]:
        for function in filter(has_markers, module.definitions):
            try:
                rewriter = Rewriter(module, function)
                isolate_markers(rewriter)
                for region in find_regions(function):
                    _validate_region(function, region)
                self._lower_regions(rewriter)
            except InputError as error:
                raise InputError(f"{self.name}: in {function.name}, {error}") from None
        markers = [function for function in module.functions if function.reference in (ENTRY, EXIT)]
        module.items = [item for item in module.items if item not in markers]
        return []

    def _lower_regions(self, outermost: Rewriter) -> None:
        # The stack of alloca insertion points. A region that is not outlined pushes nothing.
        stack = [outermost]
        while stack:
            rewriter = stack[-1]
            if not (regions := find_regions(rewriter.function)):
                stack.pop()
            elif _parse_directive(regions[0])[0] == _MASTER:
                _lower_master(rewriter, regions[0])
            else:
                body = self._lower_parallel(rewriter, regions[0], is_nested=len(stack) > 1)
                stack.append(Rewriter(rewriter.module, body))

    def _lower_parallel(self, rewriter: Rewriter, region: DirectiveRegion, is_nested: bool) -> Function:
        module, clauses = rewriter.module, _parse_directive(region)[1]
        exit_marker, exit_branch = region.exit_block.instructions[-2:]
        rewriter.erase_instructions(exit_marker, region.entry)
        rewriter.replace_instruction(exit_branch, "ret void")
        values = find_live_in(region.blocks)
        if token := next((value.value for value in values if value.type == "token"), None):
            raise InputError(f"{region} uses the token {restore_name(token)}, which cannot be passed to a function")
        captures = Captures(rewriter, values)
        names = [*map(rewriter.create_unique_name, ("%thread.num", "%bound.thread")), *captures.parameters]
        reference = module.create_name_allocator().create_unique_name(rewriter.function.reference, ".parallel")
        body = outline_blocks(rewriter, region.blocks, f"{reference}({', '.join(f'ptr {name}' for name in names)})")
        Rewriter(module, body).insert_at_start(body.blocks[0], *captures.emit_loads())

        count, num_threads = len(captures.parameters), clauses.get(_NUM_THREADS, "-1")
        # The encountering thread executes a nested region itself, so it needs no wrapper.
        wrapper = "null" if is_nested else create_region_wrapper(rewriter, reference, count)
        allocas, code, arguments = captures.emit_stores()
        thread = rewriter.create_unique_name("%thread")
        if _IF in clauses:
            # In an SPMD kernel every thread runs a region whose `if` argument is 0, so request a team of one instead.
            team_size = rewriter.create_unique_name("%team.size")
            code.append(f"{team_size} = select i1 {clauses[_IF]}, i32 {num_threads}, i32 1")
            num_threads = team_size
        # OpenMPOpt recognises only its LLVM version's fork call. LLVM 22 added the `strict` argument.
        fork, strict_type, strict_arg = (FORK_60, ", i32", ", i32 0") if module.llvm_major >= 22 else (FORK_51, "", "")
        module.declare_functions(_THREAD_NUM, f"void {fork}(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64{strict_type})")
        location = region.entry.get_attachment("dbg")
        rewriter.replace_instruction(
            region.entry_block.terminator,
            *(allocas if self.faulty else ()),
            *code,
            f"{thread} = call i32 @__kmpc_global_thread_num(ptr null){location}",
            f"call void {fork}(ptr null, i32 {thread}, i32 1, i32 {num_threads}, "
            f"i32 -1, ptr {reference}, ptr {wrapper}, ptr {arguments}, i64 {count}{strict_arg}) convergent{location}",
            exit_branch,
        )
        if not self.faulty:
            rewriter.insert_at_entry(*allocas)
        return body


def _lower_master(rewriter: Rewriter, region: DirectiveRegion) -> None:
    rewriter.module.declare_functions(_THREAD_NUM, "i32 @__kmpc_master(ptr, i32)", "void @__kmpc_end_master(ptr, i32)")
    thread, master_result, is_master = map(rewriter.create_unique_name, ("%thread", "%master", "%is.master"))
    location = region.entry.get_attachment("dbg")
    exit_marker, exit_branch = region.exit_block.instructions[-2:]
    rewriter.erase_instructions(region.entry)
    rewriter.replace_instruction(
        region.entry_block.terminator,
        f"{thread} = call i32 @__kmpc_global_thread_num(ptr null){location}",
        f"{master_result} = call i32 @__kmpc_master(ptr null, i32 {thread}){location}",
        f"{is_master} = icmp ne i32 {master_result}, 0",
        f"br i1 {is_master}, label {region.blocks[0].name}, label {exit_branch.successors[0]}",
    )
    rewriter.replace_instruction(exit_marker, f"call void @__kmpc_end_master(ptr null, i32 {thread}){location}")


def _parse_directive(region: DirectiveRegion) -> tuple[str, dict[str, str]]:
    """Return the directive of `region`, and the value of each clause."""
    (directive, operands), *clause_bundles = region.entry.bundles or [("", [])]
    if directive not in _CLAUSE_TYPES or operands:
        raise InputError(f'the first bundle of {region} must be "{_PARALLEL}"() or "{_MASTER}"()')
    clauses: dict[str, str] = {}
    for tag, operands in clause_bundles:
        if tag not in _CLAUSE_TYPES[directive]:
            clause_names = ", ".join(_CLAUSE_TYPES[directive]) or "none"
            raise InputError(f"{region} has the unknown clause {tag}; {directive} accepts {clause_names}")
        if tag in clauses or [operand.type for operand in operands] != [_CLAUSE_TYPES[directive][tag]]:
            raise InputError(f"the clause {tag} of {region} must occur once, with one {_CLAUSE_TYPES[directive][tag]}")
        clauses[tag] = operands[0].value
    return directive, clauses


def _validate_region(function: Function, region: DirectiveRegion) -> None:
    end = _parse_directive(region)[0].replace("OMP.", "OMP.END.")
    if region.exit_block.instructions[-2].bundles not in ([], [(end, [])]):
        raise InputError(f'the exit marker of {region} may only have the bundle "{end}"()')
    if len(function.users()[region.entry.result or ""]) > 1:
        raise InputError(f"the token of {region} has a use other than its exit marker")
    if live_out := find_live_out(function, region.blocks):
        name = restore_name(live_out[0])
        raise InputError(f"{name} is defined in {region} and used after it; pass it through memory")
