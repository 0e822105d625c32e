"""Mutation testing of the instruction semantics: applies one mutation at a time to a copy of the tree."""

import argparse
import ast
import copy
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SEMANTICS = Path("harness/sim/semantics")
COPIED_PATHS = ("harness", "tests", "templates", "cases", "bench", "docs", "conftest.py", "pyproject.toml")
TIMEOUT_SECONDS = 1200
"""A timeout kills the mutant, so it is several times the duration of all the tests."""
FAILED_TEST = re.compile(r"^(?:FAILED|ERROR) (.*?)(?: - |$)", re.MULTILINE)
BUILD_ENGINE = (
    "from harness.sim.runtime.engine import get_engine\nfor mode in ('bounds', 'all'): get_engine(mode).prepare_units()"
)

OPERATORS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}
METHODS = {"min": "max", "max": "min", "low": "high", "high": "low"}
LIKELY_TESTS = {
    "extrema": ("later_alu",),
    "arithmetic": ("scalar_alu", "bitwise", "integer"),
    "elementwise": ("integer",),
    "mixed": ("packed",),
    "addressing": ("memory",),
    "locator": ("memory",),
    "range_reduction": ("division",),
    "indexing": ("modifiers", "lanes"),
    "mode": ("modifiers", "scalar_alu", "floating"),
    "transfer": ("memory",),
    "crosslane": ("lanes", "modifiers"),
    "control": ("control", "modifiers"),
    "modifiers": ("modifiers", "scalar_alu", "floating"),
}
"""The tests to run first for each module; the default is the test module of the same name."""


class Mutation(NamedTuple):
    path: Path
    original: ast.expr
    replacement: ast.expr

    def __str__(self) -> str:
        before, after = ast.unparse(self.original), ast.unparse(self.replacement)
        return f"{self.path.name}:{self.original.lineno}: {before}  ->  {after}"

    def apply_to_source(self, source: bytes) -> bytes:
        lines, node = source.splitlines(keepends=True), self.original
        assert node.end_lineno is not None
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
        return before + f"({ast.unparse(self.replacement)})".encode() + after


def copy_node(node: ast.expr, **fields: object) -> ast.expr:
    result = copy.copy(node)
    vars(result).update(fields)
    return result


def mutate_expression(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(op=operator) if type(operator) in OPERATORS:
            yield copy_node(node, op=OPERATORS[type(operator)]())
        case ast.Compare(ops=[operator]) if type(operator) in OPERATORS:
            yield copy_node(node, ops=[OPERATORS[type(operator)]()])
        case (
            ast.UnaryOp(op=ast.Invert() | ast.USub(), operand=operand) | ast.Call(func=ast.Name("abs"), args=[operand])
        ):
            yield operand
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            yield ast.Constant(value + 1)
        case ast.Attribute(attr=name) if name in METHODS:
            yield copy_node(node, attr=METHODS[name])
        case ast.Call(func=ast.Name("select"), args=[condition, if_true, if_false]):
            yield copy_node(node, args=[condition, if_false, if_true])


def list_mutations(tree: Path) -> Iterator[Mutation]:
    """Yield every mutation of an expression in a function body."""
    for path in sorted((tree / SEMANTICS).glob("*.py")):
        body_nodes: dict[ast.AST, None] = {}
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                body = node.body if isinstance(node.body, list) else [node.body]
                body_nodes |= dict.fromkeys(part for statement in body for part in ast.walk(statement))
        for node in body_nodes:
            if isinstance(node, ast.expr):
                yield from (Mutation(path, node, replacement) for replacement in mutate_expression(node))


def run_python(tree: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    # A mutation may leave a file's size and mtime unchanged, so bytecode must not be cached.
    settings = {"HARNESS_CACHE_DIR": str(tree / "cache"), "PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command,
        cwd=tree,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def find_first_failure(tree: Path, module: str = "") -> str | None:
    tests = [f"tests/isa/test_{name}.py" for name in LIKELY_TESTS.get(module, (module,))]
    likely = [test for test in tests if (tree / test).exists()]
    remaining = ["tests/sim", "tests/isa", *(f"--ignore={test}" for test in (*likely, "tests/isa/test_coverage.py"))]
    for selection in filter(None, (likely, remaining)):
        try:
            process = run_python(tree, "-m", "pytest", "-xq", "--tb=no", "-p", "no:cacheprovider", *selection)
        except subprocess.TimeoutExpired:
            return "a timeout"
        if process.returncode:
            failure = FAILED_TEST.search(process.stdout)
            return failure[1] if failure else f"exit status {process.returncode}"
    return None


def evaluate_mutations(tree: Path, seed: int) -> Iterator[tuple[Mutation, str | None]]:
    """Yield each mutation with its first failing test. Mutations that break the engine's build are skipped."""
    mutations = list(list_mutations(tree))
    random.Random(seed).shuffle(mutations)
    for mutation in mutations:
        source = mutation.path.read_bytes()
        mutation.path.write_bytes(mutation.apply_to_source(source))
        if run_python(tree, "-c", BUILD_ENGINE).returncode == 0:
            yield mutation, find_first_failure(tree, mutation.path.stem)
        mutation.path.write_bytes(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mutants-") as directory:
        tree, killed_count = Path(directory), 0
        for name in COPIED_PATHS:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, tree)
        if failure := find_first_failure(tree):
            parser.error(f"the tests fail without a mutation: {failure}")
        for mutation, failure in islice(evaluate_mutations(tree, options.seed), options.count):
            killed_count += failure is not None
            print(f"killed   {mutation}  ({failure})" if failure else f"SURVIVED {mutation}", flush=True)
    print(f"The tests killed {killed_count} of {options.count} mutants.")
    return int(killed_count < options.count)


if __name__ == "__main__":
    sys.exit(main())
