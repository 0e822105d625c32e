import json
import os
import resource
from pathlib import Path

import pytest

from harness.spec.case import Case
from tests.support.commands import ADD_CASE, run_python, write_file

LAUNCH = "launch: {groups: 1, threads: 1}\n"
AXIS_VALUES = list(range(100))
LOOP = "{% for i in range(99999) %}"
TEMPLATES = {
    "{{ range(10**9) | list }}": "Range too big",
    "{{ 'a' * 10**10 }}": "256 MiB of memory",
    "{{ '%9999999999d' % 1 }}": "256 MiB of memory",
    "{{ 'a' | center(10**10) }}": "256 MiB of memory",
    "{% set s = namespace(x='a') %}" + LOOP + "{% set s.x = s.x * 1000 %}{% endfor %}": "256 MiB of memory",
    LOOP + "{{ 'a' * (1000 + i) }}{% endfor %}": "output is over the limit of 32 MiB",
    LOOP * 2 + "{% endfor %}" * 2: "t.ll.j2:1: the template is over the limit of 0.75 s",
    "{{ 9 ** (9 ** 9) }}": "0.75 s of CPU time",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "recursion",
}
OVERSIZED_CASES = [
    ("#" * (4 << 20) + "\n", "case.yaml is over the limit of 4 MiB"),
    ("result: {0: [" + "1," * 200_000 + "]}", "200,000 values"),
    ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)), "200,000 values"),
    (f"a: &a {'x' * 2**20}\nb: [*a, *a, *a, *a]", "aliases expanded, the case is over the limit of 4 MiB"),
    ("a: &a [*a]", "no complete anchor"),
    ("a: " + "[" * 33 + "]" * 33, "32 levels"),
    ("a: " + "[" * 10**6, "nesting"),
    ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)), "32 levels"),
    (
        ADD_CASE + f"matrix: {{seed: {AXIS_VALUES}, stack: {AXIS_VALUES}, dynamic_lds: {AXIS_VALUES}}}",
        "100,000 combinations",
    ),
    ("source: huge.ll\n" + LAUNCH, "huge.ll is over the limit of 256 MiB"),
    (ADD_CASE.replace("i32[4]", "i32[268435457]=iota"), "over the limit of 1,024 MiB"),
    (ADD_CASE.replace("i32[4]", "i32[4]=@huge.ll"), "but the buffer has 16"),
    (ADD_CASE.replace("i32=10", "i32={{ 'a' * 10**10 }}"), "256 MiB of memory"),
]
LIST_CASES_SCRIPT = """
import json, sys
from click.testing import CliRunner
from harness.cli import main
runs = [CliRunner().invoke(main, ["list", name], catch_exceptions=False) for name in sys.argv[1:]]
print(json.dumps([(run.exit_code, run.output) for run in runs]))
"""


def test_input_over_a_limit_is_rejected_within_1_gib_of_memory(workdir):
    os.truncate(write_file("huge.ll"), 2**31)
    messages = {}
    for index, (text, message) in enumerate(OVERSIZED_CASES):
        messages[write_file(f"{index}-case.yaml", text)] = message
    for index, (text, message) in enumerate(TEMPLATES.items()):
        write_file(f"{index}-t.ll.j2", text)
        messages[write_file(f"{index}-template.yaml", f"template: {index}-t.ll.j2\n", LAUNCH)] = message
    process = run_python(
        *("-c", LIST_CASES_SCRIPT, *messages),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    assert process.returncode == 0, process.stderr
    for (status, output), message in zip(json.loads(process.stdout), messages.values(), strict=True):
        assert status == 2 and message in output


@pytest.mark.usefixtures("workdir")
def test_large_input_within_the_limits_is_accepted():
    write_file("t.ll.j2", "{% for i in range(20000) %}; line {{ i }}\n{% endfor %}")
    launch = 'launch: {groups: 1, threads: 1, args: ["u16[20000]"]}\n'
    write_file("case.yaml", "template: t.ll.j2\n", launch, f"result: {{0: {list(range(20000))}}}")
    (variant,) = Case(Path("case.yaml").absolute()).list_variants()
    assert variant.workload.data.endswith(b"; line 19999\n")
    assert variant.workload.expected[0].values[-1] == 19999
