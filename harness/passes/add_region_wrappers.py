"""`add-region-wrappers`: supplies the worker entry function that flang 22 omits from a parallel region's fork."""

from dataclasses import dataclass
from typing import ClassVar

from harness.ir import Module, Rewriter
from harness.ir.analysis.openmp import REGION, WRAPPER, ThreadContexts, is_fork
from harness.ir.transforms.region_wrappers import create_region_wrapper
from harness.passes.base import Pass, Remark


@dataclass(frozen=True)
class AddRegionWrappers(Pass):
    """Only a fork that a generic kernel's main thread may reach needs a wrapper; the others are left unchanged."""

    name: ClassVar[str] = "add-region-wrappers"

    def run(self, module: Module) -> list[Remark]:
        on_main_thread = ThreadContexts(module).on_main_thread
        regions = {function.reference: function for function in module.functions}
        remarks = []
        for function in filter(on_main_thread.__contains__, module.definitions):
            rewriter = Rewriter(module, function)
            for fork in filter(is_fork, rewriter.walk_instructions()):
                if fork.operands[WRAPPER].value != "null":
                    continue
                if (region := regions.get(fork.operands[REGION].value)) is None:
                    message = f"skipped a fork whose region {fork.operands[REGION].value} is not a function"
                    remarks.append(Remark(self.name, function.name, message))
                    continue
                capture_count = len(region.parameters[2:])  # The first two parameters are thread ids.
                # A new rewriter, so that every wrapper gets the same local names.
                wrapper = create_region_wrapper(Rewriter(module, function), region.reference, capture_count)
                prefix, operand, suffix = fork.text.partition(f"{region.reference}, ")
                rewriter.replace_instruction(fork, prefix + operand + suffix.replace("null", wrapper, 1))
        return remarks
