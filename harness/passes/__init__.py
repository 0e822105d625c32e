"""The bundled IR passes, one in each file. A subclass of `Pass` in this directory is registered by its name."""

from harness.passes.base import Pass, Remark
from harness.passes.registry import find_pass, get_bundled_passes, list_pass_names, parse_pass

__all__ = ["Pass", "Remark", "find_pass", "get_bundled_passes", "list_pass_names", "parse_pass"]
