"""Binary search for the positions at which a value changes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

_MIN_HINTS_FOR_BIAS = 8


class Transition(NamedTuple):
    """The value is `before` at `low` and `after` at `high`. No position between them was evaluated."""

    low: int
    high: int
    before: str
    after: str


class SearchHints(NamedTuple):
    """Likely positions of a transition. They affect only the order of evaluation."""

    positions: Sequence[int] = ()
    """In ascending order."""
    prefer_early: bool = False
    """Whether the first positions are more likely than the last."""

    def choose_position(self, transition: Transition) -> int:
        if inner_positions := [position for position in self.positions if transition.low < position < transition.high]:
            is_biased = self.prefer_early and len(inner_positions) > _MIN_HINTS_FOR_BIAS
            return inner_positions[isqrt(len(inner_positions)) if is_biased else len(inner_positions) // 2]
        if transition.low in self.positions and transition.high in self.positions:
            return transition.high - 1
        return (transition.low + transition.high) // 2


_NO_HINTS = SearchHints()


class TransitionSearch:
    def __init__(self, evaluate: Callable[[int], str]) -> None:
        self._evaluate = evaluate
        self.values: dict[int, str] = {}

    def evaluate_position(self, position: int) -> str:
        if position not in self.values:
            self.values[position] = self._evaluate(position)
        return self.values[position]

    @property
    def transitions(self) -> list[Transition]:
        pairs = pairwise(sorted(self.values.items()))
        return [
            Transition(start, end, old_state, new_state)
            for (start, old_state), (end, new_state) in pairs
            if old_state != new_state
        ]

    def narrow_transition(
        self, choose: Callable[[list[Transition]], Transition | None], sample_count: int, hints: SearchHints = _NO_HINTS
    ) -> Transition | None:
        """
        Bisect the transition that `choose` selects until its positions are adjacent, and return it.

        Bisection cannot detect a reverted change, so `sample_count` more evaluations split the widest gaps.
        """
        while True:
            transition = choose(self.transitions)
            if transition and transition.high - transition.low > 1:
                self.evaluate_position(hints.choose_position(transition))
                continue
            start, end = max(pairwise(sorted(self.values)), key=lambda gap: gap[1] - gap[0], default=(0, 0))
            if sample_count == 0 or end - start < 2:
                return transition
            sample_count -= 1
            self.evaluate_position((start + end) // 2)


def get_first_transition(transitions: list[Transition]) -> Transition | None:
    return transitions[0] if transitions else None


def find_transition_to_final(transitions: list[Transition]) -> Transition | None:
    """Return the first transition to the final value or, if both ends are equal, the first transition."""
    if not transitions or transitions[0].before == transitions[-1].after:
        return get_first_transition(transitions)
    return next(transition for transition in transitions if transition.after == transitions[-1].after)
