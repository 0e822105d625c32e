"""The pydantic models of a case file."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError

from harness.core.options import SETTING_KEYS
from harness.core.results import LAUNCH_KEYS
from harness.core.values import coerce_to_list, describe_unknown_name
from harness.spec.document import Document

_NULLABLE_KEYS = ("description", "params", "matrix", "expect")
type OneOrMore[Item] = Annotated[list[Item], BeforeValidator(coerce_to_list)]


class _Section(BaseModel):
    # Extra keys are allowed here so that `_check_keys` can suggest the closest valid key.
    model_config = ConfigDict(extra="allow")


class LaunchSection(_Section):
    """Every other key is a launch option."""

    args: OneOrMore[str | int | float] = []


class MatrixSection(_Section):
    """Every other key is an axis."""

    include: OneOrMore[dict[str, Any]] = []
    exclude: OneOrMore[dict[str, Any]] = []


class RuleSection(_Section):
    when: dict[str, Any] = {}
    outcome: OneOrMore[str] = []
    function: str | None = None
    has_dyn_sized_stack: dict[str, StrictBool] = {}
    metadata: dict[str, dict[str, Any]] = {}
    peak_stack: Any = None
    check_ir: dict[str, str] = {}
    check_assembly: str = ""
    bug: str | None = None


class CaseSchema(_Section):
    """Every other key is a setting."""

    description: str = ""
    nightly: StrictBool = False
    template: str | None = None
    params: dict[str, Any] = {}
    source: str | None = None
    launch: LaunchSection = LaunchSection()
    result: dict[int, Any] = {}
    stdout: str | None = None
    tolerance: float = Field(0.0, ge=0, allow_inf_nan=False)
    matrix: MatrixSection = MatrixSection()
    expect: OneOrMore[RuleSection] = []
    bug: str | None = None


def get_extra_keys(section: BaseModel) -> dict[str, Any]:
    return section.model_extra or {}


def validate_case(document: Document) -> CaseSchema:
    if not isinstance(document.data, dict):
        raise document.make_error("expected a mapping with a 'template' or a 'source' key")
    # A section whose lines are all commented out is null.
    data = {key: value for key, value in document.data.items() if value is not None or key not in _NULLABLE_KEYS}
    try:
        case = CaseSchema.model_validate(data)
    except ValidationError as error:
        issue = error.errors()[0]
        is_mapping = issue["type"] in ("model_type", "dict_type")
        message = "expected a mapping" if is_mapping else issue["msg"].replace("Input should be", "expected")
        name = ".".join(part for part in issue["loc"] if isinstance(part, str) and part != "[key]")
        raise document.make_error(f"{name or 'key'}: {message}, found {issue['input']!r:.60}", *issue["loc"]) from None
    _check_keys(document, case, extra_keys=SETTING_KEYS)
    _check_keys(document, case.launch, "launch", extra_keys=LAUNCH_KEYS)
    for index, rule in enumerate(case.expect):
        _check_keys(document, rule, "expect", index)
    if (case.template is None) == (case.source is None):
        raise document.make_error("a case needs either 'template' or 'source', and not both", "source")
    return case


def _check_keys(document: Document, section: BaseModel, *key_path: str | int, extra_keys: Iterable[str] = ()) -> None:
    valid_keys = [*type(section).model_fields, *extra_keys]
    for key in get_extra_keys(section):
        if key not in valid_keys:
            raise document.make_error(describe_unknown_name("key", key, valid_keys), *key_path, key)
