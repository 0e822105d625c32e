"""Renders a case's templates in a child process with time and memory limits, which Jinja's sandbox lacks."""

import os
import resource
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NoReturn

from harness.compiler.toolchain.child import ChildCrashError, run_in_child
from harness.core.limits import MAX_TEMPLATE_MEMORY_BYTES, MAX_TEMPLATE_OUTPUT_BYTES, MAX_TEMPLATE_SECONDS
from harness.core.results import FaultError
from harness.errors import InputError
lazy from harness.core.templating import CaseTemplates

_TIMEOUT_MESSAGE = f"the template is over the limit of {MAX_TEMPLATE_SECONDS:g} s of CPU time"
_WATCHDOG_SECONDS = 60


class BoundedTemplates:
    """A proxy that calls the methods of `CaseTemplates` in the child process."""

    def __init__(self, directory: Path) -> None:
        # The random token scopes the child's cache of compiled templates to this load of the case.
        self._cache_key = directory.absolute(), os.urandom(8)

    def render_file(self, name: str, context: Mapping[str, object]) -> str:
        return str(self._call_in_child("render_file", name, context))

    def render_text(self, text: str, context: Mapping[str, object]) -> str:
        return str(self._call_in_child("render_text", text, context))

    def find_text_variables(self, text: str) -> set[str]:
        return set(self._call_in_child("find_text_variables", text))

    def find_file_variables(self, name: str) -> set[str]:
        """Return the undeclared variables of the template `name` and of every template that it may include."""
        variables: set[str] = set()
        names = [name]
        for template_name in names:
            references, includes = self._call_in_child("find_file_dependencies", template_name)
            variables |= references
            names += [include for include in includes if include not in names]
        return variables

    def _call_in_child(self, method: str, *arguments: object) -> Any:
        call: Callable[[], Any] = partial(_call_within_limits, self._cache_key, method, arguments)
        try:
            result = run_in_child(call, "in a template", _WATCHDOG_SECONDS, program="Jinja").value
        except FaultError as error:
            timer_expired = isinstance(error, ChildCrashError) and error.status == -signal.SIGVTALRM
            raise InputError(_TIMEOUT_MESSAGE if timer_expired else error.fault.message) from None
        if isinstance(result, InputError):
            raise result
        return result


@lru_cache(maxsize=4)
def _load_templates(directory: Path, _load_token: bytes) -> CaseTemplates:
    return CaseTemplates(directory, MAX_TEMPLATE_OUTPUT_BYTES)


def _call_within_limits(cache_key: tuple[Path, bytes], method: str, arguments: tuple[object, ...]) -> Any:
    """Return an InputError instead of raising it, so that the child process stays reusable."""
    function = getattr(_load_templates(*cache_key), method)
    try:
        with _apply_limits():
            return function(*arguments)
    except InputError as error:
        if isinstance(error.__context__, MemoryError):
            max_mebibytes = MAX_TEMPLATE_MEMORY_BYTES >> 20
            return InputError(f"{error}the template is over the limit of {max_mebibytes} MiB of memory")
        return error


def _raise_timeout(*_: object) -> NoReturn:
    raise InputError(_TIMEOUT_MESSAGE)


@contextmanager
def _apply_limits() -> Iterator[None]:
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    page_count = int(Path("/proc/self/statm").read_bytes().split()[0])
    max_bytes = page_count * resource.getpagesize() + MAX_TEMPLATE_MEMORY_BYTES
    limit = max_bytes if soft_limit == resource.RLIM_INFINITY else min(max_bytes, soft_limit)
    resource.setrlimit(resource.RLIMIT_AS, (limit, hard_limit))
    # SIGPROF raises with the template's line. SIGVTALRM kills the child if Jinja catches that or is in a native call.
    signal.signal(signal.SIGPROF, _raise_timeout)
    signal.setitimer(signal.ITIMER_PROF, MAX_TEMPLATE_SECONDS)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_TEMPLATE_SECONDS + 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, (soft_limit, hard_limit))
