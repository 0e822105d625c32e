"""A small editable model of LLVM IR. It reads text as LLVM prints it, so hand-written IR goes through LLVM first."""

from harness.ir.analysis.control_flow import ControlFlow
from harness.ir.function import Block, Function
from harness.ir.instruction import Instruction, Operand
from harness.ir.module import Global, Module
from harness.ir.naming import restore_name
from harness.ir.transforms.rewriter import Rewriter

__all__ = ["Block", "ControlFlow", "Function", "Global", "Instruction", "Module", "Operand", "Rewriter", "restore_name"]
