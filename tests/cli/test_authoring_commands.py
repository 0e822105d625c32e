import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness.core.paths import CASES
from tests.support.commands import ADD_CASE, run_harness, run_python, write_file

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize("arguments", [["my cases/né: #1.yml"], ["sum", "--reduction"]])
def test_new_writes_a_case_that_passes(arguments):
    assert run_harness("new", *arguments).exit_code == 0
    assert run_harness("run", ".", "-j1").exit_code == 0


@pytest.mark.parametrize(("existing", "other"), [("k.yaml", "k.ll"), ("k.ll", "k.yaml")])
def test_new_never_overwrites(existing, other):
    write_file(existing, "mine")
    result = run_harness("new", "k")
    assert (result.exit_code, Path(existing).read_text(), Path(other).exists()) == (2, "mine", False)


@pytest.mark.parametrize("name", ["plain.yaml", "a[1],b é/x[2].yml", "y,z@w::q.YAML"])
def test_list_and_run_give_the_same_ids_for_any_path(name):
    write_file(name, ADD_CASE.replace("add.ll", str(Path("add.ll").absolute())), "matrix: {seed: [0, 1]}")
    ids = [f"{name.removesuffix('.yaml')}[seed={seed}]" for seed in (0, 1)]
    assert run_harness("list", "--variants", ".").output.splitlines() == ids
    for path in (name, Path(name).parent):
        assert run_harness("run", path, "--json", "out.json").exit_code == 0
        assert [entry["id"] for entry in json.loads(Path("out.json").read_text())["results"]] == ids


def test_list_shows_axes_and_applies_overrides():
    write_file("case.yaml", ADD_CASE, "nightly: true\nmatrix: {opt: [0, 3], seed: [1, 2]}")
    assert "case: 4 variants, nightly\n  opt: 0 | 3\n" in run_harness("list", ".").output
    (case,) = json.loads(run_harness("list", ".", "--set", "opt=3", "--json").output)["cases"]
    assert case["axes"] == {"opt": ["3"], "seed": ["1", "2"]}
    assert "did you mean 'opt'" in run_harness("list", ".", "--set", "op=3").output


def test_doctor_executes_a_kernel():
    result = run_harness("doctor")
    assert result.exit_code == 0
    assert "gives the expected sum" in result.output and "need --toolchain" in result.output


def test_doctor_fails_on_a_bad_toolchain_or_cache(monkeypatch):
    result = run_harness("doctor", "--toolchain", ".")
    assert result.exit_code == 1 and "has no llc" in result.output
    monkeypatch.setenv("HARNESS_CACHE_DIR", "add.ll/cache")
    result = run_harness("doctor")
    assert result.exit_code == 1 and "HARNESS_CACHE_DIR" in result.output


def test_committed_schema_matches_generated_schema():
    schema_file = Path(__file__).parents[2] / "docs/case.schema.json"
    assert schema_file.read_text() == run_harness("schema").output, "run: harness schema > docs/case.schema.json"


def test_schema_accepts_bundled_cases_and_rejects_invalid_ones():
    schema = json.loads(run_harness("schema").output)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    assert schema["properties"].keys() <= schema["definitions"].keys()
    for path in CASES.rglob("*.yaml"):
        validator.validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))
    for mistake in ("otp: 1", "opt: 7", "expect: {outcome: fine}", "expect: [{wen: {}}]", "template: t.ll.j2"):
        assert not validator.is_valid(yaml.safe_load(ADD_CASE + mistake))


def test_plugin_collects_only_case_files_in_another_project():
    write_file("test_theirs.py", "def test_it(): pass")
    write_file("ci/workflow.yml", "on: push\njobs: {a: {strategy: {matrix: {source: [add.ll]}}}}")
    write_file("docker-compose.yml", "services:\n  web:\n    volumes:\n      - source: add.ll")
    write_file("recipe/meta.yaml", '{% set name = "x" %}\nsource:\n  path: main.c\nbuild: {number: {{ n }}}')
    write_file("tool.yaml", "source: main.c\noutput: main")
    write_file("main.c", "int main() {}")
    write_file("listing.yaml", "- source\n- add.ll")
    write_file("offload.yaml", "source: offload.c")
    write_file("offload.c", "int main() {\n#pragma omp target\n{}}")
    Path("wide.yml").write_text(ADD_CASE, encoding="utf-16")
    write_file("json.yaml", json.dumps(yaml.safe_load(ADD_CASE), indent=2))
    write_file("broken.yaml", "opt: [\nsource: add.ll\n")
    output = run_python("-m", "pytest", "-v", "--continue-on-collection-errors").stdout
    assert "3 passed, 1 skipped, 1 error" in output
    assert "broken.yaml:3: invalid YAML" in output
