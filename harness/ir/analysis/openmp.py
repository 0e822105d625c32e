"""Classifies the functions of an OpenMP device module by the threads that execute them."""

import re

from harness.ir.analysis.graph import search_depth_first
from harness.ir.function import Function
from harness.ir.instruction import Instruction
from harness.ir.module import Module
from harness.ir.syntax import GLOBAL

TARGET_INIT, TARGET_DEINIT = "@__kmpc_target_init", "@__kmpc_target_deinit"
FORK_51, FORK_60 = "@__kmpc_parallel_51", "@__kmpc_parallel_60"
REGION, WRAPPER, CAPTURES = 5, 6, 7
"""Argument indices of a fork call."""

SPMD_CONFIGURATION = r" constant [^{]*\{ [^{]*\{ i8 \d, i8 \d, i8 [2367],"
"""A pattern for a kernel environment's initialiser, up to an execution mode with the SPMD bit."""


def is_fork(instruction: Instruction) -> bool:
    return instruction.callee in (FORK_51, FORK_60) and len(instruction.operands) > CAPTURES


class ThreadContexts:
    """A function can be in both sets, as when it is called before a parallel region and within one."""

    def __init__(self, module: Module) -> None:
        functions = {function.reference: function for function in module.definitions}
        spmd = {variable.reference for variable in module.globals if re.search(SPMD_CONFIGURATION, variable.text)}
        # A function that a variable points to can be called from anywhere.
        names = GLOBAL.findall("\n".join(map(str, module.globals)))
        referenced_functions = [functions[name] for name in names if name in functions]
        regions: list[Function] = []
        generic_kernels: list[Function] = []
        references: dict[Function, list[Function]] = {function: [] for function in functions.values()}
        for function in references:
            for instruction in function.iter_instructions():
                targets = [functions[name] for name in instruction.globals if name in functions]
                if is_fork(instruction):
                    regions += targets
                else:
                    references[function] += targets
                if instruction.callee == TARGET_INIT and spmd.isdisjoint(instruction.globals):
                    generic_kernels.append(function)
        exports = {function for function in references if not (function.is_kernel or function.is_local)} - set(regions)
        self.on_main_thread = set(
            search_depth_first([*generic_kernels, *exports, *referenced_functions], references)[0]
        )
        """The functions that the main thread of a target or a team may execute."""
        self.in_regions = set(search_depth_first(regions + referenced_functions, references)[0])
