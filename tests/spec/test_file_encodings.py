"""A file in another encoding or notation has the canonical file's outcome, or raises an error naming the cause."""

from pathlib import Path

import numpy as np
import pytest

from harness.errors import InputError
from harness.execution.run_variant import run_variant
from harness.spec.case import Case
from tests.support.commands import ADD_CASE, ADD_IR, run_harness, write_file

pytestmark = pytest.mark.usefixtures("workdir")

CASE = ADD_CASE + "result: {0: [10, 11, 12, 13]}\n"


def run_case(name="case.yaml"):
    return [run_variant(variant).outcome for variant in Case(Path(name).absolute()).list_variants()]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("encoded_file", ["case.yaml", "é b.ll", "é b.ll.j2"])
def test_encodings_and_line_endings_load_except_utf16_ir(encoded_file, encoding, newline):
    source_line = "template: é b.ll.j2" if encoded_file.endswith(".j2") else "source: é b.ll"
    files = {
        "case.yaml": CASE.replace("source: add.ll", source_line),
        "é b.ll": ADD_IR,
        "é b.ll.j2": "{# é #}\n" + ADD_IR,
    }
    for name, text in files.items():
        Path(name).write_text(text, *((encoding, None, newline) if name == encoded_file else ("utf-8",)))
    if encoding == "utf-16" and encoded_file != "case.yaml":
        with pytest.raises(InputError, match=f"{encoded_file} is .*save it as UTF-8"):
            run_case()
    else:
        assert run_case() == ["ok"]


@pytest.mark.parametrize(
    "text",
    [
        CASE.replace("[10, 11,", "[010, 1.1e1,"),
        CASE.replace("[10, 11, 12, 13]", '"10, 11, 12, 13,"'),
        CASE + "description:\nexpect:\n#  - outcome: trap\n",
        CASE + "description: 2026-01-05\nopt: -O2\nbudget: 100_000\nstack: 1e3\n",
    ],
)
def test_equivalent_yaml_notations_have_the_same_outcome(text):
    write_file("case.yaml", text)
    assert run_case() == ["ok"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CASE + "matrix:\n\topt: 1", "case.yaml:5: .*line 5 has a tab"),
        (CASE.replace(": add", ":\u00a0add"), "line 1 has a no-break space"),
        (CASE.replace('"i32=10"', "\u201ci32=10\u201d"), "line 2 has a left double quotation mark"),
        (CASE.replace('"i32[4]"', "i32[4]"), "case.yaml:2: .*quote each argument"),
        (CASE + "stack: 1:30", "'1:30' is not an integer"),
        (CASE + "opt: !!bool x", "case.yaml:4: .*unsupported YAML tag"),
        (CASE + "# caf\udce9\n\n", "case.yaml:4: .*save the file as UTF-8"),
    ],
)
def test_malformed_case_error_names_the_cause(text, message):
    Path("case.yaml").write_text(text, "utf-8", "surrogateescape")
    with pytest.raises(InputError, match=message):
        run_case()


def test_data_file_is_read_without_text_decoding():
    Path("é, [1] b.bin").write_bytes(data := b"\xef\xbb\xbf\r\n\0\0\0" * 4)
    Path("add.ll").write_text(ADD_IR, "utf-8-sig")
    result = run_harness("launch", "add.ll", "--groups=1", "--threads=1", "--arg=i32[8]=@é, [1] b.bin", "--arg=i32=0")
    assert result.exit_code == 0 and str(np.frombuffer(data, "<i4")[2]) in result.output
