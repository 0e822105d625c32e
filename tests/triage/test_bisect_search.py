"""The transition search, over synthetic sequences of values."""

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.triage.bisect.search import SearchHints, TransitionSearch, find_transition_to_final

seeded = settings(derandomize=True, max_examples=100, deadline=None)


def create_search(values):
    search = TransitionSearch(values.__getitem__)
    search.evaluate_position(0)
    search.evaluate_position(len(values) - 1)
    return search


@seeded
@given(st.integers(1, 500), st.integers(1, 500), st.sets(st.integers(0, 1000)), st.booleans())
def test_single_transition_is_found_with_any_hints(good_count, bad_count, positions, prefer_early):
    transition = create_search(["ok"] * good_count + ["trap"] * bad_count).narrow_transition(
        find_transition_to_final, 0, SearchHints(sorted(positions), prefer_early)
    )
    assert transition == (good_count - 1, good_count, "ok", "trap")


@seeded
@given(st.integers(1, 2000), st.integers(1, 2000))
def test_evaluation_count_is_logarithmic(good_count, bad_count):
    search = create_search(["ok"] * good_count + ["trap"] * bad_count)
    search.narrow_transition(find_transition_to_final, 0)
    assert len(search.values) <= 2 + (good_count + bad_count).bit_length()


@seeded
@given(st.lists(st.sampled_from(["ok", "trap", "hang"]), min_size=2, max_size=40))
def test_exhaustive_sampling_finds_every_transition(values):
    search = create_search(values)
    search.narrow_transition(find_transition_to_final, len(values))
    assert [transition.high for transition in search.transitions] == [
        index for index in range(1, len(values)) if values[index] != values[index - 1]
    ]
