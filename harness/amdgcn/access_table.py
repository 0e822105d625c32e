"""The properties of memory accesses that their encodings do not show."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from enum import Enum, auto

from harness.amdgcn.code_object import CodeObject


class AccessKind(Enum):
    PLAIN = auto()
    VOLATILE = auto()
    ATOMIC = auto()
    SUBWORD_ATOMIC = auto()  # An 8- or 16-bit read-modify-write, which LLVM widens to a dword.


class AccessTable:
    def __init__(self, ranges: Iterable[tuple[int, int, AccessKind]] = ()) -> None:
        """Each of `ranges` is a start offset in the image, an end offset, and the kind of the accesses between them."""
        self._ranges = sorted(ranges, key=lambda row: row[0])

    def find_kind(self, offset: int) -> AccessKind | None:
        """Return the kind of the access at `offset`, or None if it is unknown."""
        index = bisect_right(self._ranges, offset, key=lambda row: row[0]) - 1
        return self._ranges[index][2] if index >= 0 and offset < self._ranges[index][1] else None


type AccessClassifier = Callable[[CodeObject], AccessTable]
"""It may run the backend, so the simulator calls it only after a conflict."""
