"""
A simulated GPU. It executes a code object's bytes, and does not depend on cases, templates, passes or IR.

The engine is native code that is generated from Python, once, and cached:

- `codegen` is the DSL that it is written in, and `codegen.state` lays out the data that it shares with Python.
- `semantics` defines each opcode, in functions that become handlers. `checks` adds handlers that only observe.
- `runtime.engine` compiles the handlers.

A dispatch has these stages:

- `translate` decodes the code, and lowers each instruction to micro-ops, each of which names a handler.
- `runtime.dispatch` sets up the state, and `runtime.scheduler` runs the waves. Each handler tail-calls the next.
- `runtime.device` handles each stop of the engine: it prints, traces, or has `runtime.faults` describe the fault.
"""

from collections.abc import Iterable

lazy from harness.sim.runtime.engine import get_engine


def prepare_engines(check_sets: Iterable[str]) -> None:
    """Build the native engine for each value of `--checks` now, with progress on stderr, unless it is cached."""
    for checks in sorted(set(check_sets)):
        get_engine(checks).prepare_units()
