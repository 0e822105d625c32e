"""Builds the native engine from the handlers' definitions, caches it, and loads the units that are used."""

import ctypes
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
lazy from concurrent.futures import as_completed

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray
lazy from rich.console import Console
lazy from rich.progress import track

from harness.core import jit
from harness.core.cache import get_or_compute_bytes, hash_sources
from harness.core.paths import PACKAGE
from harness.core.processes import count_usable_cores
from harness.sim import semantics  # noqa: F401 (registers the handlers)
from harness.sim.codegen.context import enter_function
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import HANDLERS, ON_DEMAND_UNITS
from harness.sim.codegen.values import U32, U64
from harness.sim.runtime import scheduler
lazy from harness.core.process_pool import ProcessPool

_SIGNATURE = ir.FunctionType(U32.element, [U64.element, U64.element])
HANDLER_NAMES = ("", *sorted(HANDLERS))
"""By handler id. Id 0 means no handler."""
_Entry = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint64, ctypes.c_uint64)


def hash_engine_sources() -> str:
    return hash_sources(PACKAGE / "sim", PACKAGE / "amdgcn/instruction.py")


class Engine:
    """One of the two builds of the engine: with `track_definedness` and the checks, or without."""

    def __init__(self, track_definedness: bool) -> None:
        self.track_definedness = track_definedness
        self._addresses: dict[str, int] = {}
        self._addresses_by_id = np.zeros(len(HANDLER_NAMES), np.uint64)
        self._units: dict[str, list[str]] = defaultdict(list)
        for name, handler in HANDLERS.items():
            if track_definedness or not handler.is_check:
                self._units[handler.unit].append(name)

    def get_handler_address(self, handler: str) -> int:
        if handler not in self._addresses:
            unit = HANDLERS[handler].unit
            self._addresses |= jit.load_object(self.compile_unit(unit), self._units[unit])
        return self._addresses[handler]

    def get_handler_addresses(self, handler_ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
        for handler_id in set(handler_ids[(self._addresses_by_id[handler_ids] == 0) & (handler_ids != 0)].tolist()):
            self._addresses_by_id[handler_id] = self.get_handler_address(HANDLER_NAMES[handler_id])
        return self._addresses_by_id[handler_ids]

    @cached_property
    def run_scheduler(self) -> Callable[[int, int], int]:
        return _Entry(self.get_handler_address(scheduler.run_scheduler))

    def prepare_units(self) -> None:
        """Builds the units that the cache lacks, and loads the scheduler."""
        if not self._addresses:
            get_or_compute_bytes("engine", self._make_cache_key("complete"), self._build_all_units)
            self.get_handler_address(scheduler.run_scheduler)

    def _make_cache_key(self, part: str) -> list[str]:
        return [part, str(self.track_definedness), hash_engine_sources(), *jit.get_host_identity()]

    def _build_all_units(self) -> bytes:
        console = Console(file=sys.stderr)
        checks = "all" if self.track_definedness else "bounds"
        console.print(f"Building the simulator's native engine for --checks {checks}. This happens once.")
        # Submit the largest units first, so that the workers finish together.
        units = sorted(self._units.keys() - ON_DEMAND_UNITS, key=lambda unit: -len(self._units[unit]))
        with ProcessPool(min(len(units), count_usable_cores())) as pool:
            futures = as_completed([pool.submit(_build_unit, checks, unit) for unit in units])
            for future in track(futures, "engine", len(units), console=console, transient=True, auto_refresh=False):
                future.result()
        return b""

    def compile_unit(self, unit: str) -> bytes:
        def build_object() -> bytes:
            # An edit to the simulator leaves the IR of most units unchanged.
            text = self._generate_ir(unit)
            jit_source = Path(jit.__file__).read_bytes()
            return get_or_compute_bytes(
                "engine", [text, *jit.get_host_identity(), jit_source], lambda: jit.compile_for_host(text)
            )

        return get_or_compute_bytes("engine", self._make_cache_key(unit), build_object)

    def _generate_ir(self, unit: str) -> str:
        module = ir.Module(unit)
        for name in self._units[unit]:
            function = ir.Function(module, _SIGNATURE, name)
            with enter_function(function):
                wave, micro_op = map(U64.from_ir, function.args)
                HANDLERS[name].generate(HandlerBuilder(wave, micro_op, self.track_definedness))
        return str(module)


@cache
def get_engine(checks: str) -> Engine:
    return Engine(track_definedness=checks == "all")


def _build_unit(checks: str, unit: str) -> None:
    get_engine(checks).compile_unit(unit)
