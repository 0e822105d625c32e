import re
from dataclasses import replace

import pytest
from jinja2 import UndefinedError
from jinja2.sandbox import SecurityError

from harness.amdgcn.target import find_target
from harness.core.templating import get_template_environment
from harness.errors import InputError
from harness.workloads.reduction.workload import TemplateWorkload, get_parameter_defaults

TEMPLATE = "reduction.ll.j2"
GFX90A = find_target("gfx90a")
CHANGES = {
    "op": "mul",
    "type": "f64",
    "by": "value",
    "elements": 2,
    "members": ["max:f32"],
    "others": ["min:i8(2)"],
    "across": "teams",
    "mode": "generic",
    "thread_limit": 128,
    "slots": 2,
    "iterations": 7,
    "teams": 2,
    "threads": 3,
    "extreme_at": 4,
}


@pytest.mark.parametrize("name", sorted(get_parameter_defaults(TEMPLATE)))
def test_module_keys_are_equal_for_launch_parameters_alone(name):
    changed = {name: CHANGES[name]}
    shares_module = name in ("iterations", "teams", "threads", "extreme_at")
    assert (
        TemplateWorkload(TEMPLATE, changed).get_cache_key() == TemplateWorkload(TEMPLATE, {}).get_cache_key()
    ) == shares_module
    assert (
        TemplateWorkload(TEMPLATE, changed).render(GFX90A).get_source_text()
        == TemplateWorkload(TEMPLATE, {}).render(GFX90A).get_source_text()
    ) == shares_module


@pytest.mark.parametrize(
    ("params", "threads"),
    [
        ({"iterations": 0}, 64),
        ({"iterations": 64}, 64),
        ({"iterations": 65}, 128),
        ({"iterations": 5000}, 256),
        ({"iterations": 5000, "thread_limit": 100}, 100),
        ({"iterations": 129, "teams": 2}, 128),
        ({"iterations": 64, "threads": 128}, 128),
        ({"iterations": 65, "mode": "generic"}, 192),
        ({"iterations": 5000, "across": "teams"}, 64),
    ],
)
def test_group_size_is_derived_from_the_parameters(params, threads):
    assert TemplateWorkload(TEMPLATE, params).render(GFX90A).launch.threads == (threads, 1, 1)


@pytest.mark.parametrize(
    ("template", "params", "message"),
    [
        ("reductoin.ll.j2", {}, "reductoin.ll.j2.*reduction.ll.j2"),
        (TEMPLATE, {"iteratoins": 1}, "iteratoins.*iterations"),
        (TEMPLATE, {"op": "xor"}, "op: expected 'add', .*'bit_xor', .* found 'xor'"),
        (TEMPLATE, {"op": "min", "type": "c32"}, "c32 has no operator 'min'; choose from add, sub, mul"),
        (TEMPLATE, {"members": ["f32"]}, "expected an operator and a type .* found 'f32'"),
        (TEMPLATE, {"others": ["add:f8"]}, "unknown type 'f8'"),
        (TEMPLATE, {"others": ["add:i8[0]"]}, "others: expected 1 to 64 elements, found 0"),
        (TEMPLATE, {"others": ["add:i8[2)"]}, "others: expected a variable"),
        (TEMPLATE, {"others": ["add:i8"] * 30}, "others: expected at most 15 items, found 30"),
        (TEMPLATE, {"across": "parallel", "teams": 2}, "teams: expected 1 .* found 2"),
        (TEMPLATE, {"iterations": -1}, "iterations: .* 0, found -1"),
        (TEMPLATE, {"iterations": True}, "iterations: .*integer, found True"),
        (TEMPLATE, {"extreme_at": "last"}, "extreme_at: .*integer or 'initial' or 'nowhere', found 'last'"),
        (TEMPLATE, {"threads": 512}, "threads: 512 is more than thread_limit, which is 256"),
    ],
)
def test_invalid_parameter_raises_input_error_with_its_value(template, params, message):
    with pytest.raises(InputError, match=message):
        TemplateWorkload(template, params).validate_parameters()


def test_the_wave_size_comes_from_the_target():
    instance = TemplateWorkload(TEMPLATE, {"iterations": 33}).render(replace(GFX90A, wave_size=32))
    assert instance.launch.threads == (64, 1, 1)
    assert "urem i32 %thread, 32" in instance.get_source_text()
    assert not re.search(r"i32 %\w+, 6[34]\b", instance.get_source_text())


@pytest.mark.parametrize(("text", "error"), [("{{ missing }}", UndefinedError), ("{{ ''.__class__ }}", SecurityError)])
def test_templates_are_strict_and_sandboxed(text, error):
    with pytest.raises(error):
        get_template_environment().from_string(text).render()
