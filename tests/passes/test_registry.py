from dataclasses import dataclass
from typing import Literal

import pytest

from harness.core.pass_specs import split_passes
from harness.errors import InputError
from harness.passes import Pass, parse_pass


@dataclass(frozen=True)
class Example(Pass):
    name = "example"
    max_depth: int = 1
    faulty: bool = False
    verify: bool = True
    form: Literal["split", "atomic"] = "split"

    def run(self, module):
        return []


def test_options_are_parsed_into_fields():
    parsed = parse_pass("example<max-depth=3;faulty;no-verify;form=atomic>", {"example": Example})
    assert parsed == Example(max_depth=3, faulty=True, verify=False, form="atomic")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("example<depth=1>", "its options are: max-depth, faulty, verify, form"),
        ("example<max-depth=x>", "requires an integer"),
        ("example<max-depth>", "requires a value"),
        ("example<faulty=1>", "is a flag"),
        ("example<form=other>", "one of split, atomic"),
        ("example<faulty", "invalid pass specification"),
        ("", "invalid pass specification"),
    ],
)
def test_invalid_option_raises_input_error(spec, message):
    with pytest.raises(InputError, match=message):
        parse_pass(spec, {"example": Example})


def test_unknown_pass_error_lists_registered_passes():
    with pytest.raises(InputError, match=r"unknown pass 'hoist'.*hoist-allocas"):
        parse_pass("hoist")


def test_pass_list_splits_at_top_level_commas():
    assert split_passes("a, b<x=1,2;y>,c") == ("a", "b<x=1,2;y>", "c")
    assert split_passes("") == ()
