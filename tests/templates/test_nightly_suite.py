"""The nightly suite has the documented size and coverage. Nothing here compiles."""

from itertools import product
from typing import get_args

import pytest

from harness.amdgcn.target import find_target
from harness.core.paths import CASES
from harness.spec.case import Case, is_nightly
from harness.workloads.reduction.kernel_parameters import ReductionParameters
from harness.workloads.reduction.variables import Operator, ScalarType

FILES = sorted((CASES / "nightly").glob("*.yaml"))
FORMS = set(product(["parallel", "teams", "both"], ["spmd", "generic"], ["reference", "value"]))


@pytest.fixture(scope="module")
def workloads():
    return [variant.workload for file in FILES for variant in Case(file).list_variants()]


@pytest.fixture(scope="module")
def suite(workloads):
    return [ReductionParameters.model_validate(workload.params) for workload in workloads]


def collect_forms(reductions):
    return {(parameters.across, parameters.mode, parameters.by) for parameters in reductions}


def test_every_nightly_case_is_marked_nightly():
    assert all(map(is_nightly, FILES))


def test_suite_has_the_documented_variant_and_module_counts(workloads):
    modules = list({workload.get_cache_key(): workload for workload in workloads}.values())
    assert len(workloads) >= 10_000
    assert len(modules) >= 1_500
    sample = modules[::100] + modules[1::100]
    assert len({workload.render(find_target("gfx90a")).get_source_text() for workload in sample}) == len(sample)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("op", get_args(Operator)),
        ("type", get_args(ScalarType)),
        ("iterations", [0, 1, 63, 64, 65, 127, 128, 129, 1023, 1024, 1025, 100_000]),
        ("threads", [1, 37, 65, 1023]),
    ],
)
def test_each_parameter_value_is_covered_in_every_form(suite, name, values):
    for value in values:
        assert collect_forms(parameters for parameters in suite if getattr(parameters, name) == value) == FORMS, value


def test_each_data_layout_is_covered_in_every_form(suite):
    assert collect_forms(parameters for parameters in suite if parameters.elements > 1) == FORMS
    assert collect_forms(parameters for parameters in suite if parameters.members) == FORMS
    assert collect_forms(parameters for parameters in suite if parameters.others) == FORMS
    assert collect_forms(parameters for parameters in suite if parameters.teams > parameters.slots) == {
        form for form in FORMS if form[0] != "parallel"
    }
