"""The pytest plugin: collects case files, with one item for each variant.

Every pytest run in the environment loads this file, so the rest of the harness is imported only once a case is found.
"""

from collections.abc import Generator, Hashable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness.errors import InputError
from harness.spec.case_files import is_case_file, is_yaml
lazy from harness.execution.recording import record_variant
lazy from harness.execution.result import Status
lazy from harness.execution.variant import Variant
lazy from harness.report.failure import describe_failure
lazy from harness.runner.discovery import Discovery
lazy from harness.runner.keywords import parse_keyword_expression, to_pytest_keyword
lazy from harness.sim import prepare_engines

_VARIANT_MARKER = "harness_variant"
_SELECTED_KEYWORD = "harness_selected"
_COMPILE_GROUPS = pytest.StashKey[dict[Hashable, str]]()
_DISCOVERY = pytest.StashKey["Discovery"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness")
    group.addoption("--harness-set", action="append", default=[], metavar="KEY=VALUE", help="override a matrix axis")
    group.addoption("--harness-nightly", action="store_true", help="run the nightly cases too")
    parser.addini("harness_all_yaml", "treat every YAML file as a case", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "xdist_group: with --dist loadgroup, the tests of one group share a worker")
    config.addinivalue_line("markers", f"{_VARIANT_MARKER}: a variant of a harness case")
    config.pluginmanager.register(_ExecutionCheck())


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> CaseFile | None:
    if is_yaml(file_path) and (parent.config.getini("harness_all_yaml") or is_case_file(file_path)):
        return CaseFile.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    keyword = config.option.keyword
    try:
        if discovery := config.stash.get(_DISCOVERY, None):
            discovery.require_known_overrides()
        if discovery and keyword.strip():
            # pytest's own matching also sees directories and markers, so it decides only for the other tests.
            matches = parse_keyword_expression(keyword)
            for item in items:
                if isinstance(item, VariantItem) and matches(item.variant.id):
                    item.extra_keyword_matches.add(_SELECTED_KEYWORD)
            config.option.keyword = f"({to_pytest_keyword(keyword)}) and not {_VARIANT_MARKER} or {_SELECTED_KEYWORD}"
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    finally:
        config.option.keyword = keyword


def pytest_collection_finish(session: pytest.Session) -> None:
    # Output is not captured here, so the one-time build shows its progress.
    if _DISCOVERY in session.config.stash and not session.config.getoption("collectonly") and not session.testsfailed:
        prepare_engines(item.variant.simulation.checks for item in session.items if isinstance(item, VariantItem))


class _ExecutionCheck:
    """Fails a session that has only skipped variants. It reads reports, as xdist's controller has no items."""

    def __init__(self) -> None:
        self._is_skipped_variant: set[bool] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            is_skipped = report.skipped and not hasattr(report, "wasxfail")
            self._is_skipped_variant.add(is_skipped and _VARIANT_MARKER in report.keywords)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_skipped_variant == {True} and not hasattr(session.config, "workerinput"):
            session.shouldfail = "every variant was skipped, so nothing was executed"
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


class CaseFile(pytest.File):
    def collect(self) -> Iterator[VariantItem]:
        config = self.config
        try:
            if _DISCOVERY not in config.stash:
                # The session's own list omits a file whose directory is named too.
                names = (name for argument in config.args for name in (argument, argument.partition("::")[0]))
                paths = [config.invocation_params.dir / name for name in names]
                include_nightly = config.getoption("harness_nightly")
                config.stash[_DISCOVERY] = Discovery(paths, config.getoption("harness_set"), nightly=include_nightly)
            variants = config.stash[_DISCOVERY].load_variants(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        groups = config.stash.setdefault(_COMPILE_GROUPS, {})
        for variant in variants:
            item = VariantItem.from_parent(self, name=variant.name or self.path.stem, variant=variant)
            # Numbered in the order of collection, which all workers share; hashes differ between processes.
            item.add_marker(pytest.mark.xdist_group(groups.setdefault(variant.compile_key, f"compile{len(groups)}")))
            item.add_marker(_VARIANT_MARKER)
            yield item


class VariantItem(pytest.Item):
    def __init__(self, *, variant: Variant, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.variant = variant

    def runtest(self) -> None:
        result = record_variant(self.variant)
        if result.status is Status.SKIPPED:
            pytest.skip(str(result.error))
        if result.status is Status.XFAILED:
            pytest.xfail(f"{result.outcome}: {result.bug}")
        if result.failed:
            pytest.fail(describe_failure(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.variant.expectation.line - 1, self.variant.id
