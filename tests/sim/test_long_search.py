"""A long search of the race check must not delay signal handling."""

from harness.sim.codegen.state import StopReason
from harness.sim.runtime.dispatch import Dispatch
from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

# Each group waits for the one before it, and then reads what the first wrote: a search back through all of them.
CHAINED_GROUPS = format_kernel_ir(
    """
      %first = icmp eq i32 %g, 0
      br i1 %first, label %write, label %wait
    write:
      store i32 7, ptr addrspace(1) %data
      br label %wait
    wait:
      %turn = load atomic i32, ptr addrspace(1) %out syncscope("agent") acquire, align 4
      %is_mine = icmp eq i32 %turn, %g
      br i1 %is_mine, label %read, label %wait
    read:
      %v = load i32, ptr addrspace(1) %data
      %step = sub i32 %v, 6
      %old = atomicrmw add ptr addrspace(1) %out, i32 %step syncscope("agent") release""",
    ", ptr addrspace(1) %data",
)


def test_long_race_search_returns_to_python_and_resumes(monkeypatch):
    stops, resume = [], Dispatch.resume_engine
    monkeypatch.setattr(Dispatch, "resume_engine", lambda self: stops.append(resume(self)) or stops[-1])
    execution = run_ir(CHAINED_GROUPS, make_zeros(1), make_zeros(1), opt=2, groups=5000, threads=1)
    assert (execution.outcome, execution.args[0][0]) == ("ok", 5000)
    assert StopReason.LONG_SEARCH in stops and StopReason.PAUSE not in stops
