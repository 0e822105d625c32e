"""The assembler's `.set` symbols, and the values of their expressions."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from graphlib import CycleError, TopologicalSorter

SYMBOL = r'(?:"(?:[^"\\]|\\.)*"|[\w.$]+)'

_SET = re.compile(rf"^\s*\.set\s+({SYMBOL})\s*,[ \t]*((?:{SYMBOL}|[^;\n])*)", re.MULTILINE)
_TOKEN = re.compile(rf"{SYMBOL}|\S")
_INTEGER = re.compile(r"0[xX][0-9a-fA-F]+|0|[1-9][0-9]*")
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {"max": max, "or": operator.or_}
_SIGNS = {"+": 1, "-": -1}


def unquote_symbol(symbol: str) -> str:
    return re.sub(r"\\(.)", r"\1", symbol[1:-1]) if symbol.startswith('"') else symbol


class SymbolEvaluator:
    """Evaluates `+`, `-`, `max` and `or`, which are all that LLVM uses for resources. Other expressions are None."""

    def __init__(self, assembly: str) -> None:
        self._tokens = {unquote_symbol(name): _TOKEN.findall(expression) for name, expression in _SET.findall(assembly)}
        self.values: dict[str, int | None] = dict.fromkeys(self._tokens)
        # In topological order rather than by recursion, since a call chain can be arbitrarily long.
        order = TopologicalSorter({name: self.list_references(name) for name in self._tokens})
        with suppress(CycleError):  # Symbols that depend on a cycle never become ready.
            order.prepare()
        while ready_nodes := order.get_ready():
            self.values.update({name: self._evaluate_symbol(name, self.values.get) for name in ready_nodes})
            order.done(*ready_nodes)

    def list_references(self, name: str) -> list[str]:
        return [symbol for symbol in map(unquote_symbol, self._tokens[name]) if symbol in self._tokens]

    def evaluate_local_term(self, name: str) -> int | None:
        """Return the value of `name` with every symbol that it references taken as 0."""
        return self._evaluate_symbol(name, lambda _: 0)

    def _evaluate_symbol(self, name: str, get_value: Callable[[str], int | None]) -> int | None:
        tokens = self._tokens[name][::-1]

        def parse_sum() -> int:
            value = parse_term()
            while tokens and tokens[-1] in _SIGNS:
                value += _SIGNS[tokens.pop()] * parse_term()
            return value

        def parse_arguments() -> Iterator[int]:
            yield parse_sum()
            while (separator := tokens.pop()) == ",":
                yield parse_sum()
            if separator != ")":
                raise ValueError(separator)

        def parse_term() -> int:
            token = tokens.pop()
            if token == "(":
                (value,) = parse_arguments()
                return value
            if token in _FUNCTIONS and tokens[-1:] == ["("]:
                tokens.pop()
                return reduce(_FUNCTIONS[token], parse_arguments())
            operand = int(token, 0) if _INTEGER.fullmatch(token) else get_value(unquote_symbol(token))
            if operand is None:
                raise ValueError(token)
            return operand

        try:
            value = parse_sum()
        except ValueError, IndexError, RecursionError:
            return None
        return None if tokens else value
