"""The directories of the package, the bundled cases and the bundled templates."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# They are inside the package in a wheel, and next to it in a checkout.
_ROOT = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

CASES = _ROOT / "cases"
TEMPLATES = _ROOT / "templates"
