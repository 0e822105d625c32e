"""The harness as a user gets it: installed with its dependencies into a new environment, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def build_wheel(project):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", project.parent, project)
    (wheel_file,) = project.parent.glob("*.whl")
    return wheel_file


def create_git_url(project):
    if not shutil.which("git"):
        pytest.skip("needs git")
    run_command("git", "init", project)
    run_command("git", "add", ".", cwd=project)
    run_command(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Copy", cwd=project
    )
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [build_wheel, create_git_url])
def test_bundled_cases_pass_on_first_use(package, tmp_path):
    project, venv, working_directory = tmp_path / "project", tmp_path / "venv", tmp_path / "elsewhere"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__", "*venv", "build", "dist"))
    run_command(sys.executable, "-m", "venv", "--without-pip", venv)
    run_command(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", package(project))
    shutil.rmtree(project)
    working_directory.mkdir()

    environment = os.environ | {"HARNESS_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}
    process = run_command(
        venv / "bin/harness", "run", "-j2", "--json", "out.json", cwd=working_directory, env=environment
    )

    results = json.loads((working_directory / "out.json").read_text())["results"]
    assert {result["case"].partition("/")[0] for result in results} >= {"reduction", "compiler-bugs"}
    needing_no_toolchain = [result for result in results if "--toolchain DIR" not in (result["error"] or "")]
    assert {result["status"] for result in needing_no_toolchain} == {"passed", "xfailed"}
    assert all(Path(result["file"]).is_relative_to(venv) for result in results)
    assert process.stderr.count("Building the simulator") == 2, "one build for `checks: all` and one for `bounds`"
    assert [path.name for path in working_directory.iterdir()] == ["out.json"]
