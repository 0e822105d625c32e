"""LLVM's skippable passes as one sequence of steps, from the middle end's first to the backend's last."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from harness.compiler.toolchain import find_toolchain
from harness.core.options import CompileOptions
from harness.core.results import FaultError
from harness.triage.bisect.evaluation import BisectionPoint, PointCache
from harness.triage.bisect.log import OptBisectEntry, parse_bisect_log

Phase = Literal["optimize", "codegen"]
"""Named after the build's stages. Each runs in a separate process, which numbers its steps from 1."""

NO_LIMIT = -1
_QUIET = "-opt-bisect-verbose=false"
_FIRST_QUIET_MAJOR = 22


def set_bisect_limits(options: CompileOptions, optimize: int, codegen: int) -> CompileOptions:
    middle_end, backend = (f"-opt-bisect-limit={optimize}",), (f"-opt-bisect-limit={codegen}",)
    return replace(options, middle_end_args=middle_end, codegen_args=backend)


def add_arguments(options: CompileOptions, phase: Phase, *arguments: str) -> CompileOptions:
    if phase == "optimize":
        return replace(options, middle_end_args=options.middle_end_args + arguments)
    return replace(options, codegen_args=options.codegen_args + arguments)


def get_log(point: BisectionPoint, phase: Phase) -> str | None:
    """Return LLVM's output for `phase`, or None if the compiler fails before the phase ends."""
    try:
        _ = point.build.optimized_ir if phase == "optimize" else point.build.code
    except FaultError:
        return None
    return point.build.messages.get(phase, "")


class StepSequence:
    """Position `n` is the build that runs the first `n` steps and skips the rest."""

    def __init__(self, points: PointCache) -> None:
        self._points, self._options = points, points.variant.compile

    @cached_property
    def optimize_step_count(self) -> int:
        return self._count_steps("optimize")

    @cached_property
    def count(self) -> int:
        builds = (set_bisect_limits(self._options, NO_LIMIT, limit) for limit in (NO_LIMIT, 0))
        if all(get_log(self._points.get_point(options), "optimize") is None for options in builds):
            return self.optimize_step_count
        return self.optimize_step_count + self._count_steps("codegen")

    def get_options(self, step_index: int) -> CompileOptions:
        # A complete phase always uses NO_LIMIT, so that points share its cached output.
        if step_index < self.optimize_step_count:
            return set_bisect_limits(self._options, step_index, 0)
        codegen_limit = NO_LIMIT if step_index == self.count else step_index - self.optimize_step_count
        return set_bisect_limits(self._options, NO_LIMIT, codegen_limit)

    def get_quiet_options(self, step_index: int) -> CompileOptions:
        """Disable the bisect log, which takes a fifth of the time of a build that stops in the middle end."""
        options = self.get_options(step_index)
        is_middle_end = 0 < step_index < self.optimize_step_count
        if is_middle_end and find_toolchain(options.toolchain).version[0] >= _FIRST_QUIET_MAJOR:
            return add_arguments(add_arguments(options, "optimize", _QUIET), "codegen", _QUIET)
        return options

    def get_point(self, step_index: int) -> BisectionPoint:
        return self._points.get_point(self.get_quiet_options(step_index))

    def find_function_steps(self, patterns: Sequence[str]) -> list[int]:
        """Return the positions whose last step is a middle-end pass on a function that matches `patterns`."""
        entries = parse_bisect_log(get_log(self.get_point(self.count), "optimize") or "")
        return [entry.number for entry in entries if any(fnmatchcase(entry.function or "", glob) for glob in patterns)]

    def get_phase(self, position: int) -> Phase:
        """Return the phase of the last step that runs at `position`."""
        return "optimize" if position <= self.optimize_step_count else "codegen"

    def get_entry(self, position: int) -> OptBisectEntry | None:
        """Return the last step that runs at `position`, or None if every build that would log it crashes."""
        phase = self.get_phase(position)
        step_index = position - self.optimize_step_count if phase == "codegen" else position
        for limit in (self.count, position, position - 1):
            for entry in parse_bisect_log(get_log(self._points.get_point(self.get_options(limit)), phase) or ""):
                if entry.number == step_index:
                    return entry
        return None

    def _count_steps(self, phase: Phase) -> int:
        """Return the number of steps in `phase` or, if the compiler fails, a limit at which it fails."""
        if (log := self._get_phase_log(phase, NO_LIMIT)) is not None:
            return len(parse_bisect_log(log))
        limit = 1
        while (log := self._get_phase_log(phase, limit)) is not None and len(parse_bisect_log(log)) > limit:
            limit *= 2
        return limit

    def _get_phase_log(self, phase: Phase, limit: int) -> str | None:
        limits = (limit, 0) if phase == "optimize" else (NO_LIMIT, limit)
        return get_log(self._points.get_point(set_bisect_limits(self._options, *limits)), phase)
