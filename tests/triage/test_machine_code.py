"""The disassembly that bisection and reproducers share."""

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.triage.machine_code import disassemble_function
from tests.support.kernels import assemble_kernel
from tests.support.llvm import needs_llvm22


@needs_llvm22
@pytest.mark.malformed_code
def test_undecodable_instruction_is_listed_as_unknown():
    code = CodeObject(assemble_kernel("s_mov_b32 s0, 1\n.long 0xffffffff", functions=".size k, .-k"))
    assert disassemble_function(code, "k") == {0: "s_mov_b32 s0, 1", 4: "unknown ffffffff", 8: "s_endpgm"}
    assert disassemble_function(code, "missing") == {}
