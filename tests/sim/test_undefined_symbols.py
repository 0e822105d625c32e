"""An undefined symbol is `unsupported` only where execution reaches it."""

from pathlib import Path

import pytest

from tests.support.kernels import (
    assemble_kernel,
    format_kernel_ir,
    make_zeros,
    parametrize_opt_levels,
    run_code,
    run_ir,
)
from tests.support.llvm import needs_llvm22

UNRELATED = (Path(__file__).parents[1] / "inputs/verdicts/unrelated_undefined_symbol.ll").read_text()
DECLARATIONS = """
declare void @function()
declare hidden void @hidden_function()
@variable = external addrspace(1) global i32
@constant = external addrspace(4) constant i32
@table = addrspace(1) externally_initialized global ptr @function
@optional = extern_weak addrspace(1) global i32
"""


def test_only_the_kernel_that_calls_the_symbol_is_unsupported():
    run = run_ir(UNRELATED, make_zeros(1), kernel="fine", threads=4)
    assert (run.outcome, run.args[0][0]) == ("ok", 1)
    fault = run_ir(UNRELATED, make_zeros(1), kernel="uses_ext", threads=4).fault
    assert (fault.outcome, fault.function) == ("unsupported", "uses_ext")
    assert fault.message == "the code calls ext, which nothing defines"


@parametrize_opt_levels
@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("call void @function()", "calls function,"),
        ("call void @hidden_function()", "calls hidden_function,"),
        ("%f = load ptr, ptr addrspace(1) @table\ncall void %f()", "calls function,"),
        (
            "store i32 1, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @variable, i64 -9999)",
            "accesses variable,",
        ),
        ("%v = load i32, ptr addrspace(4) @constant\nstore i32 %v, ptr addrspace(1) %out", "accesses constant,"),
    ],
)
def test_conditional_use_is_unsupported_only_if_executed(opt, use, expected):
    body = f"%taken = icmp ne i32 %n, 0\nbr i1 %taken, label %use, label %end\nuse:\n{use}\nbr label %end\nend:"
    ir = format_kernel_ir(body, ", i32 %n", DECLARATIONS)
    assert run_ir(ir, make_zeros(1), 0, opt=opt, threads=1).outcome == "ok"
    fault = run_ir(ir, make_zeros(1), 1, opt=opt, threads=1).fault
    assert fault.outcome == "unsupported"
    assert expected in fault.message


def test_addresses_are_distinct_and_only_a_weak_one_is_null():
    body = "\n".join(
        f"%p{index} = getelementptr i64, ptr addrspace(1) %out, i32 {index}\nstore {symbol}, ptr addrspace(1) %p{index}"
        for index, symbol in enumerate(["ptr @function", "ptr addrspace(1) @variable", "ptr addrspace(1) @optional"])
    )
    function, variable, optional = run_ir(
        format_kernel_ir(body, "", DECLARATIONS), make_zeros(3, "u8"), threads=1
    ).args[0]
    assert len({function, variable, 0}) == 3
    assert optional == 0


@needs_llvm22
def test_32_bit_value_is_unsupported_where_it_is_used():
    use = "s_mov_b32 s20, missing@abs32@lo"
    assert run_code(assemble_kernel(f"s_endpgm\n{use}"), make_zeros(1)).outcome == "ok"
    for code in (assemble_kernel(use), assemble_kernel("", functions=".data\n.long missing")):
        fault = run_code(code, make_zeros(1)).fault
        assert fault.outcome == "unsupported"
        assert "value of missing, which nothing defines" in fault.message
