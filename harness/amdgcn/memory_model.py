"""Each processor's cache operations and scope bits, from the "Memory Model" section of AMDGPUUsage."""

from collections.abc import Callable
from typing import NamedTuple

from harness.amdgcn.instruction import MCInst
from harness.amdgcn.target import Target

_SCOPE_DEV = 2


class MemoryModel(NamedTuple):
    """The requirements of agent scope, which orders the accesses of different groups."""

    has_agent_scope: Callable[[MCInst], bool]
    """Whether a store, an atomic or a cache operation has agent scope or wider."""
    invalidate: tuple[str, ...]
    """Any of these mnemonics completes an acquire."""
    outer_invalidate: str | None = None
    """The mnemonic that must precede `invalidate`."""
    write_back: str | None = None
    """The mnemonic that a release needs after a store of narrower scope."""


_GFX942 = MemoryModel(
    # On an atomic, `sc1` selects system scope, and agent scope is the default.
    lambda instruction: "sc1" in instruction.modifiers or "_atomic_" in instruction.mnemonic,
    invalidate=("buffer_inv",),
    write_back="buffer_wbl2",
)
_MODELS = {
    "gfx90a": MemoryModel(lambda _: True, invalidate=("buffer_wbinvl1", "buffer_wbinvl1_vol")),
    "gfx942": _GFX942,
    "gfx950": _GFX942,
    "gfx1100": MemoryModel(lambda _: True, invalidate=("buffer_gl0_inv",), outer_invalidate="buffer_gl1_inv"),
    "gfx1201": MemoryModel(
        lambda instruction: instruction.modifiers.get("scope", 0) >= _SCOPE_DEV, invalidate=("global_inv",)
    ),
}


def get_memory_model(target: Target) -> MemoryModel:
    return _MODELS[target.processor]
