"""The source file of an application."""

from dataclasses import dataclass
from pathlib import Path

_DRIVERS = {
    ".c": "clang",
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++"), "clang++"),
    **{f".f{year}": "flang" for year in ("", "90", "95", "03", "08", "18")},
}
"""The compiler driver for each lower-case suffix."""


@dataclass(frozen=True)
class SourceFile:
    """A C, C++ or Fortran source file."""

    path: Path
    text: bytes
    """The text to compile. It differs from the file's contents when the file is a template."""
    directory: Path
    """The base directory of relative paths in the driver flags."""
    flags: tuple[str, ...] = ()
    """The driver flags that the source requires. They precede the user's flags."""

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".j2")


def get_driver_name(name: str) -> str | None:
    """Return the compiler driver for the source file or template `name`, or None if its suffix is unknown."""
    suffix = Path(name.removesuffix(".j2")).suffix
    return "clang++" if suffix == ".C" else _DRIVERS.get(suffix.lower())
