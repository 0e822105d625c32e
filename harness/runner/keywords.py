"""The `-k` expression of `harness run` and of the pytest plugin: parts of an id, with `and`, `or` and `not`."""

import ast
import re
from collections.abc import Callable

from harness.errors import InputError

_OPERATORS = ("and", "or", "not")


def to_pytest_keyword(text: str) -> str:
    """pytest's syntax lacks `=`, `,` and `<`, which ids contain, so `:` stands for each of them."""
    return re.sub(r"[^\w\s()\[\]+\-./]", ":", text)


def parse_keyword_expression(expression: str) -> Callable[[str], bool]:
    """A predicate on variant ids. As in pytest, it ignores letter case."""
    terms: list[str] = []

    def replace_term(match: re.Match[str]) -> str:
        if match[0] in _OPERATORS:
            return match[0]
        terms.append(match[0].lower())
        return str(len(terms) - 1)

    source = " ".join(re.sub(r"[^\s()]+", replace_term, to_pytest_keyword(expression)).split())
    syntax_error = InputError(f"-k '{expression}': expected parts of an id, joined by 'and', 'or' and 'not'")

    def create_predicate(node: ast.expr) -> Callable[[str], bool]:
        match node:
            case ast.Constant(int(index)):
                return lambda text: terms[index] in text
            case ast.UnaryOp(_, operand):
                operand_predicate = create_predicate(operand)
                return lambda text: not operand_predicate(text)
            case ast.BoolOp(operator, operands):
                combine = all if isinstance(operator, ast.And) else any
                predicates = list(map(create_predicate, operands))
                return lambda text: combine(predicate(text) for predicate in predicates)
        raise syntax_error

    if not source:
        return lambda _: True
    try:
        predicate = create_predicate(ast.parse(source, mode="eval").body)
    except SyntaxError, RecursionError, MemoryError:
        raise syntax_error from None
    return lambda variant_id: predicate(to_pytest_keyword(variant_id).lower())
