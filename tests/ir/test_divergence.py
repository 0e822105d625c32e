"""The divergence analysis compared with LLVM's, on random control flow."""

import re
import subprocess
from random import Random

from harness.ir import Module
from harness.ir.analysis.divergence import Divergence
from tests.support.llvm import LLVM22, needs_llvm22, run_tool

pytestmark = needs_llvm22
FUNCTION_COUNT = 400


def generate_kernel(seed):
    """Each block falls through, and may also jump anywhere, on a uniform, a divergent or a computed condition."""
    random = Random(seed)
    count = random.randint(3, 8)
    successors = [sorted({block + 1, random.choice([block + 1, *range(1, count)])}) for block in range(count - 1)]
    lines = [f"define amdgpu_kernel void @k{seed}(i32 %n) {{"]
    for block, targets in enumerate([*successors, []]):
        sources = ", ".join(f"[ %v{source}, %b{source} ]" for source in range(count - 1) if block in successors[source])
        start = "%t = call i32 @llvm.amdgcn.workitem.id.x()\n%p0 = add i32 %n, 0"
        lines += [f"b{block}:", f"%p{block} = phi i32 {sources}" if block else start]
        lines.append(f"%v{block} = add i32 %p{block}, {block + 1}")
        labels = ", ".join(f"label %b{target}" for target in targets)
        if targets[1:]:
            lines.append(f"%c{block} = icmp ult i32 {random.choice(['%t', '%n', '%n', f'%v{block}'])}, 9")
            labels = f"i1 %c{block}, {labels}"
        lines.append(f"br {labels}" if targets else "ret void")
    return "\n".join([*lines, "}\n"])


def test_divergent_values_are_superset_of_llvm_and_mostly_equal():
    source = 'target triple = "amdgcn-amd-amdhsa"\n' + "".join(map(generate_kernel, range(FUNCTION_COUNT)))
    ir = run_tool("opt", "-S", input=source).decode()
    command = [LLVM22 / "opt", "-mcpu=gfx90a", "-passes=print<uniformity>", "-disable-output"]
    llvm_output = subprocess.run(command, input=ir, text=True, capture_output=True, check=True).stderr
    equal_count = 0
    for function, report in zip(Module(ir).definitions, llvm_output.split("UniformityInfo for")[1:], strict=True):
        divergence = Divergence(function)
        actual = {name for name, instruction in function.definitions().items() if divergence.get_cause(instruction)}
        expected = set(re.findall(r"DIVERGENT:\s+(%\w+) =", report))
        assert actual >= expected, str(function)
        equal_count += actual == expected
    assert equal_count > 0.9 * FUNCTION_COUNT
