"""Lists the variants that paths, `--set`, `-k` and `--nightly` select, for the commands and the pytest plugin."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.values import describe_unknown_name
from harness.errors import InputError
from harness.execution.variant import Variant
from harness.runner.keywords import parse_keyword_expression
from harness.spec.case import Case, is_nightly, parse_overrides
from harness.spec.case_files import find_case_files


class Discovery:
    """`assignments` are the `KEY=VALUE` of each `--set`. A nightly case needs `nightly`, or to be in `named_paths`."""

    def __init__(self, named_paths: Iterable[Path], assignments: Sequence[str], *, nightly: bool) -> None:
        self._named_paths = {path.resolve() for path in named_paths}
        self._overrides, self._nightly = parse_overrides(assignments), nightly
        self.cases: dict[Path, Case] = {}
        self.omitted_nightly = False

    def load_variants(self, path: Path) -> list[Variant]:
        if not (self._nightly or path.resolve() in self._named_paths) and is_nightly(path):
            self.omitted_nightly = True
            return []
        self.cases[path] = Case(path)
        return self.cases[path].list_variants(self._overrides)

    def require_known_overrides(self) -> None:
        """Each `--set` key must apply to at least one loaded case."""
        keys = {key for case in self.cases.values() for key in case.keys}
        for key in self._overrides if keys else ():
            if key not in keys:
                raise InputError(f"--set: {describe_unknown_name('key', key, keys)}")


def discover_variants(
    paths: Sequence[Path], assignments: Sequence[str] = (), keyword: str | None = None, *, nightly: bool = False
) -> list[Variant]:
    """An empty selection raises InputError, as does bad input, with the error of each bad case."""
    discovery, matches = Discovery(paths, assignments, nightly=nightly), parse_keyword_expression(keyword or "")
    variants, errors = [], []
    for path in find_case_files(paths):
        try:
            variants += [variant for variant in discovery.load_variants(path) if not keyword or matches(variant.id)]
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    discovery.require_known_overrides()
    if variants:
        return variants
    filters = " and ".join(name for name, value in (("--set", assignments), ("-k", keyword)) if value)
    if discovery.omitted_nightly:
        message = f"no variant matches {filters}" if filters else "found only nightly cases"
        raise InputError(f"{message}; nightly cases run only with --nightly, or by name")
    raise InputError(f"no variant matches {filters}" if filters else "found no case files")
