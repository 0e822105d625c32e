"""Reductions and reproducers preserve the correspondence between arguments, parameters and types."""

from pathlib import Path

import pytest

from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Launch
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.spec.case import Case
from harness.triage.reduce import kernel_edits
from harness.triage.reduce.candidate import Candidate
from harness.triage.repro.case_file import format_reproducer_case
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.arguments.types import describe_type
from harness.workloads.case_writer import CaseWriter
from harness.workloads.kernel.workload import KernelWorkload
from harness.workloads.reduction.workload import TemplateWorkload


def create_candidate(ir, *specs):
    launch = Launch((1, 1, 1), (1, 1, 1), tuple(parse_argument(spec, Path()) for spec in specs))
    return Candidate(Variant(KernelWorkload(ir.encode(), launch), CompileOptions(), SimulationOptions()))


def list_argument_types(proposals):
    return [list(map(describe_type, propose().kernel.launch.args)) for propose in proposals]


@pytest.mark.parametrize(
    ("environment_size", "parameters"),
    [(48, "ptr %env, ptr %out, <2 x i32> %unused"), (40, "ptr %out, <2 x i32> %unused, ptr %env")],
    ids=["environment first", "environment last"],
)
def test_unused_parameter_is_removed_with_its_argument(environment_size, parameters):
    ir = f"""@k_kernel_environment = protected addrspace(1) constant [{environment_size} x i8] zeroinitializer
define amdgpu_kernel void @k({parameters}) {{
entry:
  store ptr %env, ptr %out
  ret void
}}
"""
    assert list_argument_types(
        kernel_edits.propose_argument_removals(create_candidate(ir, "u64[1]", "<2 x i32>=1,2"))
    ) == [["u64[1]"]]


def test_function_with_aggregate_parameters_becomes_the_kernel():
    ir = """define void @f(<2 x float> %v, i1 %c, bfloat %b, ptr addrspace(3) %l) {
entry:
  ret void
}
define amdgpu_kernel void @k() {
entry:
  ret void
}
"""
    proposals = list(kernel_edits.propose_new_kernels(create_candidate(ir)))
    assert list_argument_types(proposals) == [["<2 x f32>", "i1", "bf16", "lds[256]"]] * 2
    assert run_variant(proposals[0]().variant).outcome == "ok"


def test_reproducer_of_a_struct_reduction_passes(workdir):
    template = TemplateWorkload(
        "reduction.ll.j2", {"op": "add", "type": "i8", "members": ("mul:c32",), "iterations": 9}
    )
    options = CompileOptions(opt=2), SimulationOptions()
    source = template.instantiate(options[0])
    writer = CaseWriter("k")
    case = format_reproducer_case(Variant(source, *options), writer, "A struct reduction.", with_rules=False)
    for name, data in {"case.yaml": case.encode(), **writer.files}.items():
        Path(name).write_bytes(data)
    (variant,) = Case(Path("case.yaml").absolute()).list_variants()
    assert describe_type(variant.workload.launch.args[0]) == "{ i8, { f32, f32 } }[1]"
    assert run_variant(variant).outcome == "ok"
