"""
Removes a source file's identity from the names of offload kernels.

clang and flang name a kernel `__omp_offloading_DEVICE_INODE_FUNCTION_lLINE`, so each checkout has other names. The
stable name has `0_0` for the two numbers, and matches the same wildcard patterns.
"""

import re
from collections import defaultdict

_PREFIX = "__omp_offloading_"
_UNSTABLE_PREFIX = re.compile(rf"{_PREFIX}(?!0_\d_)(?P<file_id>[0-9a-f]+_[0-9a-f]+)_(?=(?P<region>[^\s\"]+?_l\d+))")
_STRING_CONSTANT = re.compile(rf'(?<=x i8\] c")[^"]*{_PREFIX}[^"]*')


def stabilize_kernel_names(text: str) -> str:
    """Return `text` with the stable form of each kernel name, and of each name derived from one. Idempotent."""
    return _UNSTABLE_PREFIX.sub(f"{_PREFIX}0_0_", text)


class KernelRenamer:
    """Renames the kernels in the modules of one application. Names that differ only by file get `0_1`, `0_2`, ..."""

    def __init__(self) -> None:
        self._file_ids: dict[str, list[str]] = defaultdict(list)
        """The file ids, by the function and line of the target region."""

    def rename_in_ir(self, ir: str) -> str:
        return self._rename_in_text(_STRING_CONSTANT.sub(self._rename_in_constant, ir))

    def _rename_in_constant(self, match: re.Match[str]) -> str:
        """NUL padding preserves the array's type."""
        new_text = self._rename_in_text(match[0])
        return new_text + r"\00" * (len(match[0]) - len(new_text))

    def _rename_in_text(self, text: str) -> str:
        return _UNSTABLE_PREFIX.sub(self._get_stable_prefix, text)

    def _get_stable_prefix(self, match: re.Match[str]) -> str:
        file_ids = self._file_ids[match["region"]]
        if match["file_id"] not in file_ids:
            file_ids.append(match["file_id"])
        return f"{_PREFIX}0_{file_ids.index(match['file_id'])}_"
