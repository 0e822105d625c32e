"""The greedy search over proposals, with the cache of test results and the smallest interesting candidate."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from itertools import islice

from harness.errors import InputError
from harness.triage.reduce.candidate import Candidate, ReductionPass
from harness.triage.reduce.interestingness import InterestingnessTest, InterestingResult

type ProgressCallback = Callable[[CandidateSearch], object]


class CandidateSearch:
    def __init__(
        self, test: InterestingnessTest, start: Candidate, pool: Executor, jobs: int, on_progress: ProgressCallback
    ) -> None:
        self._test, self._pool, self._jobs, self._on_progress = test, pool, jobs, on_progress
        self._results: dict[str, Future[InterestingResult | None]] = {}
        self.best = start
        self.pass_name = ""
        """The name of the current reduction pass, for the progress display."""
        if not (result := test.evaluate_candidate(start)):
            raise InputError(f"{start.variant.id}: the failure is nondeterministic, so it cannot be reduced")
        self._best_result = result

    @property
    def test_count(self) -> int:
        return len(self._results)

    def run_pass(self, pass_name: str, propose: ReductionPass) -> None:
        """Accept interesting proposals in proposal order, not completion order, so `jobs` cannot change the result."""
        self.pass_name, position = pass_name, 0
        while (accepted_position := self._accept_first(propose, position)) is not None:
            position = accepted_position  # The next proposal now has the index of the accepted one.

    def replace_best(self, candidate: Candidate) -> bool:
        """Make `candidate`, an equivalent form of the best, the best even if larger. False if it is not interesting."""
        if result := self._submit_candidate(candidate).result():
            self._accept_candidate(candidate, result)
        return bool(result)

    def is_interesting(self, candidate: Candidate) -> bool:
        """Return whether `candidate` reproduces the failure. If it is also the smallest, it becomes the best."""
        result = self._submit_candidate(candidate).result()
        if not result or (candidate.semantics_changed and not result.is_as_defined_as(self._best_result)):
            return False
        if candidate.size < self.best.size:
            self._accept_candidate(candidate, result)
        return True

    def _accept_first(self, propose: ReductionPass, start: int) -> int | None:
        proposals = islice(enumerate(propose(self.best)), start, None)
        candidates = ((position, candidate) for position, proposal in proposals if (candidate := proposal()))
        reductions = ((position, candidate) for position, candidate in candidates if candidate.size < self.best.size)
        pending_tests: deque[tuple[int, Candidate]] = deque()
        while True:
            for position, candidate in islice(reductions, self._jobs - len(pending_tests)):
                self._submit_candidate(candidate)
                pending_tests.append((position, candidate))
            if not pending_tests:
                return None
            position, candidate = pending_tests.popleft()
            if self.is_interesting(candidate):
                return position

    def _submit_candidate(self, candidate: Candidate) -> Future[InterestingResult | None]:
        if (key := candidate.key) not in self._results:
            self._results[key] = self._pool.submit(self._test.evaluate_candidate, candidate)
            self._on_progress(self)
        return self._results[key]

    def _accept_candidate(self, candidate: Candidate, result: InterestingResult) -> None:
        self.best = candidate if result.expected is None else candidate.replace_workload(expected=result.expected)
        self._best_result = result
        self._on_progress(self)
