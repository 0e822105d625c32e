"""A function's def-use tables, and the stack slot that each pointer comes from."""

from harness.ir.function import Function
from harness.ir.instruction import Instruction

_SAME_OBJECT = frozenset({"getelementptr", "addrspacecast", "bitcast"})


class DataFlow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.definitions = function.definitions()
        self.users = function.users()
        self._slots: dict[str, Instruction | None] = {}

    def find_alloca(self, pointer: str) -> Instruction | None:
        """Return the alloca that `pointer` derives from through offsets and casts, if any."""
        chain = []
        while pointer not in self._slots:
            definition = self.definitions.get(pointer)
            # Cached before following the chain, because a value in unreachable code may use itself.
            self._slots[pointer] = definition if definition and definition.opcode == "alloca" else None
            if definition and definition.opcode in _SAME_OBJECT:
                chain.append(pointer)
                pointer = definition.operands[0].value
        self._slots.update(dict.fromkeys(chain, self._slots[pointer]))
        return self._slots[pointer]
