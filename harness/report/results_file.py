"""The results of a run, and their JSON file format."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.core.files import format_path
from harness.errors import InputError
from harness.execution.result import Check, CheckKind, Status, VariantResult
from harness.host_api.kernel_names import stabilize_kernel_names

FORMAT = 1


@dataclass(frozen=True)
class Shard:
    index: int
    """One-based."""
    count: int
    selection: str
    """A hash of the ids in all of the shards."""
    positions: list[int]
    """The index in that list of ids of each of this shard's results."""


@dataclass(frozen=True)
class RunResults:
    results: list[VariantResult]
    tools: dict[str, str] = field(default_factory=dict)
    """The versions of the harness and of llvmlite, and a hash of the harness's files."""
    toolchains: dict[str, str] = field(default_factory=dict)
    """LLVM's version, by toolchain directory or `bundled`."""
    started: str = ""
    seconds: float = 0.0
    shard: Shard | None = None
    code: dict[str, str] = field(default_factory=dict)
    """The failures' IR and assembly, by hash, compressed with zlib and in Base64."""

    @property
    def counts(self) -> dict[Status, int]:
        counts = Counter(result.status for result in self.results)
        return {status: counts[status] for status in Status if counts[status]}

    @property
    def executed_nothing(self) -> bool:
        """A shard without errors may be empty or all skipped, so `merge` checks the combined results instead."""
        if self.shard and self.shard.count > 1 and Status.ERROR not in self.counts:
            return False
        return all(result.outcome is None for result in self.results)

    def to_json(self) -> str:
        """Serialize with one result per line, for `grep` and `diff`."""
        header = {"format": FORMAT} | {key: item for key, item in vars(self).items() if key not in ("results", "code")}
        results = ",\n".join(result.to_json() for result in self.results)
        code = json.dumps(self.code, indent=0, sort_keys=True)
        return f'{json.dumps(header, default=vars)[:-1]},\n"results": [\n{results}\n],\n"code": {code}}}\n'


def read_results_file(path: Path) -> RunResults:
    name = format_path(path)
    try:
        # Version 0.1.0 stored kernel names that hold the source's inode.
        document = json.loads(stabilize_kernel_names(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a results file: {error}") from None
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f"{name} is not a results file: it has no 'format'; 'harness run --json' writes one")
    if document["format"] != FORMAT:
        raise InputError(f"{name} has format {document['format']!r:.40}, and this harness reads only format {FORMAT}")
    try:
        run = TypeAdapter(RunResults).validate_python(document)
    except ValidationError as error:
        issue = error.errors()[0]
        raise InputError(f"{name} is malformed: {'.'.join(map(str, issue['loc']))}: {issue['msg']}") from None
    for result in run.results:
        result.checks[:] = map(_migrate_check, result.checks)
    return run


def _migrate_check(check: Check) -> Check:
    """Version 0.1.0 stored a check's kind and function only in its subject."""
    field_name, _, function = check.subject.partition(" of ")
    if check.kind is CheckKind.OTHER and field_name in (CheckKind.OUTCOME, CheckKind.DYNAMIC_STACK):
        return replace(check, kind=CheckKind(field_name), function=function or None)
    return check
