"""`lds-pointer-init`: lets functions find LDS variables through pointers that each kernel sets."""

import functools
import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from harness.errors import InputError
from harness.ir import Global, Module, Rewriter
from harness.ir.analysis.call_graph import find_possible_callees
from harness.ir.analysis.graph import reverse_edges, search_depth_first
from harness.ir.analysis.stack import is_fixed_size_alloca
from harness.ir.syntax import NAME
from harness.ir.transforms.constants import replace_globals
from harness.ir.transforms.memory_attributes import remove_memory_effects
from harness.passes.base import Pass, Remark

_POINTER = "ptr addrspace(3)"
# A variable that is itself such a pointer would gain nothing from another.
_LDS_VARIABLE = re.compile(rf"@{NAME} = (?:\w+ )*addrspace\(3\) (?:\w+ )?global (?!ptr addrspace\(3\))")
# Every wave stores the same value, while others may be loading it. Atomics avoid the data race.
_RELAXED = 'syncscope("workgroup") monotonic, align 4'


@dataclass(frozen=True)
class LdsPointerInit(Pass):
    """Replaces each non-kernel use of an LDS variable with a pointer in LDS, which kernels set before any call."""

    name: ClassVar[str] = "lds-pointer-init"
    form: Literal["branch", "atomic"] = "branch"
    """`branch`: lane 0 of each wave stores, which splits the entry block. `atomic`: every lane stores."""
    faulty: bool = False
    """Split the entry block ahead of the allocas, which makes them dynamic."""

    def __post_init__(self) -> None:
        if self.faulty and self.form == "atomic":
            raise InputError(f"{self.name}: form=atomic splits no block, so it has no faulty form")

    def run(self, module: Module) -> list[Remark]:
        variables = {variable.reference for variable in module.globals if _LDS_VARIABLE.match(variable.text)}
        if not variables:
            return []
        names = module.create_name_allocator()

        @functools.cache
        def get_pointer(variable: str) -> str:
            pointer = names.create_unique_name(variable, ".ptr")
            module.add(Global(f"{pointer} = internal addrspace(3) global {_POINTER} poison, align 4"))
            return pointer

        def format_load(variable: str) -> str:
            return f"load atomic {_POINTER}, {_POINTER} {get_pointer(variable)} {_RELAXED}"

        callees = find_possible_callees(module)
        kernels = [function for function in module.definitions if function.is_kernel]
        functions = [function for function in search_depth_first(kernels, callees)[0] if not function.is_kernel]
        uses = {callee: replace_globals(Rewriter(module, callee), variables, format_load) for callee in functions}
        for kernel in kernels:
            call_tree, _ = search_depth_first([kernel], callees)
            required_names = dict.fromkeys(name for function in call_tree for name in uses.get(function, ()))
            stores = [
                f"store atomic {_POINTER} {name}, {_POINTER} {get_pointer(name)} {_RELAXED}" for name in required_names
            ]
            if stores:
                self._initialize_pointers(Rewriter(module, kernel), stores)
        changed_functions = [function for function in functions if uses[function]]
        remove_memory_effects(module, search_depth_first(changed_functions, reverse_edges(callees))[0])
        return []

    def _initialize_pointers(self, rewriter: Rewriter, stores: list[str]) -> None:
        entry = rewriter.function.blocks[0]
        static_allocas = list(filter(is_fixed_size_alloca, entry.instructions))
        static_allocas = [] if self.faulty else [slot for slot in static_allocas if not slot.has_flag("inalloca")]
        # The stores go after every static alloca and before every call.
        rewriter.move_to_start(entry, *static_allocas)
        anchor = entry.instructions[len(static_allocas)]
        if self.form == "atomic":
            rewriter.insert_before(anchor, *stores)
            return

        rewriter.module.declare_functions("i32 @llvm.amdgcn.mbcnt.lo(i32, i32)", "void @llvm.amdgcn.wave.barrier()")
        tail = rewriter.split_block(anchor, "%lds.ready")
        initializer = rewriter.insert_block(entry, "%lds.init", *stores, f"br label {tail.name}")
        lane_id, is_first = map(rewriter.create_unique_name, ("%lanes.below", "%is.lane0"))
        rewriter.replace_instruction(
            entry.terminator,
            f"{lane_id} = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)",
            f"{is_first} = icmp eq i32 {lane_id}, 0",
            f"br i1 {is_first}, label {initializer.name}, label {tail.name}",
        )
        fence = 'fence syncscope("wavefront")'
        rewriter.insert_before(anchor, f"{fence} release", "call void @llvm.amdgcn.wave.barrier()", f"{fence} acquire")
