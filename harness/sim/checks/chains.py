"""
A fast path of the race check, for atomics that only accumulate, as in a histogram.

An atomic continues the release sequence of each write that it replaces, and each lane may replace a different write.
While a wave runs uninterrupted and writes only with such atomics, they form a chain, which one event represents.
An atomic that replaces any of them follows that event, and need not identify the individual writes.
"""

from harness.sim.checks.ordering import get_event, join_events
from harness.sim.codegen.flow import Variable, emit_if
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.values import U32, Bool, select


def break_chain(builder: HandlerBuilder) -> None:
    """Called when something else may write: a store, or another wave."""
    builder.wave.chain_end = 0


class ChainLink:
    """Appends the atomic whose event is `current_event` to its wave's chain."""

    def __init__(self, builder: HandlerBuilder, current_event: U32, synchronises: Bool) -> None:
        self._builder, self._current_event = builder, current_event
        # The ordering through a lock or a flag must be exact, so those atomics are not chained.
        self._accumulates = ~synchronises & (builder.wave.shared.count_ones() > 1)
        self._chain: U32 = select(self._accumulates, builder.wave.chain_end, 0)
        self.start: U32 = select(self._chain != 0, builder.wave.chain_start, current_event)
        """Every write from this event on is in the chain."""
        self._replaces_chain = Variable(Bool(False))
        break_chain(builder)  # Until `close_link`, because a race may stop the check midway.

    def record_replaced(self, writes: U32) -> None:
        """Records the events, `writes`, that a chunk of the atomic's lanes replace."""
        self._replaces_chain.value |= ((writes >= self.start) & (writes != self._current_event)).any()

    def close_link(self) -> None:
        wave, dispatch, replaces_chain = self._builder.wave, self._builder.dispatch, self._replaces_chain.value
        with emit_if(replaces_chain):
            current_event = get_event(dispatch, self._current_event)
            current_event.follows = join_events(dispatch.pointer, current_event.follows, self._chain)
        with emit_if(self._accumulates):
            wave.chain_start = self.start
            wave.chain_end = join_events(dispatch.pointer, select(~replaces_chain, self._chain, 0), self._current_event)
