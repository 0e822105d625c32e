"""The race check. Each racy kernel has a race-free control."""

import re

import pytest

from harness.amdgcn.target import TARGETS, find_target
from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

BARRIER = """
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
LDS = "@lds = internal addrspace(3) global [128 x i32] poison\n@flag = internal addrspace(3) global i32 poison"
SEEDS = range(4)


def collect_outcomes(ir, *args, **launch):
    return {run_ir(ir, *args, seed=seed, **launch).outcome for seed in SEEDS}


def build_exchange_kernel(barrier):
    body = f"""
      %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
      store i32 %t, ptr addrspace(3) %own
      {barrier}
      %u = xor i32 %t, 64
      %other = getelementptr i32, ptr addrspace(3) @lds, i32 %u
      %v = load i32, ptr addrspace(3) %other
      store i32 %v, ptr addrspace(1) %dest"""
    return format_kernel_ir(body, declarations=LDS)


def test_a_missing_barrier_is_a_race_that_names_both_accesses(build):
    assert collect_outcomes(build_exchange_kernel(BARRIER), make_zeros(128), **build, threads=128) == {"ok"}
    assert collect_outcomes(build_exchange_kernel(""), make_zeros(128), **build, threads=128) == {"race"}
    fault = run_ir(build_exchange_kernel(""), make_zeros(128), **build, threads=128).fault
    wave = 64 // find_target(build["target"]).wave_size
    assert (fault.wave, fault.lane, fault.space, fault.address) == (wave, 0, "lds", 256)
    assert re.match("ds_(write|store)_b32", fault.instruction)
    assert re.search("races with the load `ds_(read|load)_b32", fault.message)
    assert "by group 0 wave 0" in fault.message


@pytest.mark.parametrize(("value", "outcome"), [("7", "ok"), ("%g", "race")])
def test_groups_may_store_one_value_and_read_it_back(build, value, outcome):
    body = f"""
      store i32 {value}, ptr addrspace(1) %out
      {BARRIER}
      %v = load i32, ptr addrspace(1) %out
      store i32 %v, ptr addrspace(1) %copy"""
    ir = format_kernel_ir(body, ", ptr addrspace(1) %copy")
    assert collect_outcomes(ir, make_zeros(1), make_zeros(1), **build, groups=5, threads=192) == {outcome}


@pytest.mark.parametrize(("element_type", "outcome"), [("i8", "ok"), ("i16", "race")])
def test_neighbouring_bytes_do_not_race(build, element_type, outcome):
    body = f"""
      %at = getelementptr i8, ptr addrspace(1) %out, i32 %g
      %v = trunc i32 %g to {element_type}
      %w = add {element_type} %v, 1
      store {element_type} %w, ptr addrspace(1) %at, align 1"""
    assert collect_outcomes(format_kernel_ir(body), make_zeros(4), **build, groups=7, threads=1) == {outcome}


@pytest.mark.parametrize("operation", ["add ptr addrspace(1) %out, i32 1", "fmax ptr addrspace(1) %out, float %f"])
def test_atomics_do_not_race_with_each_other(build, operation):
    """`fmax` expands to a compare-and-swap loop, which starts with a non-atomic load."""
    ir = format_kernel_ir(f"%f = uitofp i32 %t to float\n%old = atomicrmw {operation} monotonic")
    assert collect_outcomes(ir, make_zeros(1), **build, groups=3, threads=128) == {"ok"}


@pytest.mark.parametrize(
    ("first", "second", "outcome"), [(BARRIER, BARRIER, "ok"), ("", BARRIER, "race"), (BARRIER, "", "race")]
)
def test_atomic_races_with_non_atomic_accesses(build, first, second, outcome):
    body = f"""
      %leads = icmp eq i32 %t, 0
      br i1 %leads, label %clear, label %count
    clear:
      store i32 0, ptr addrspace(3) @flag
      br label %count
    count:
      {first}
      %old = atomicrmw add ptr addrspace(3) @flag, i32 1 monotonic
      {second}
      %total = load i32, ptr addrspace(3) @flag
      store i32 %total, ptr addrspace(1) %dest"""
    assert collect_outcomes(format_kernel_ir(body, declarations=LDS), make_zeros(128), **build, threads=128) == {
        outcome
    }


def format_consumer(flag="ptr addrspace(1) %flag", scope="agent", acquire="acquire"):
    """Returns the blocks `%wait` to `%done`, which copy `%data` once `flag` is set."""
    return f"""
    wait:
      %seen = load atomic i32, {flag} syncscope("{scope}") {acquire}, align 4
      %ready = icmp ne i32 %seen, 0
      br i1 %ready, label %consume, label %wait
    consume:
      %at = getelementptr i32, ptr addrspace(1) %data, i32 %t
      %v = load i32, ptr addrspace(1) %at
      store i32 %v, ptr addrspace(1) %dest
      br label %done
    done:"""


def build_handoff_kernel(release, acquire, producer_id="%g", flag="ptr addrspace(1) %flag", scope="agent", start=""):
    """The producer has the higher id, so an unseeded consumer spins until the producer is scheduled."""
    body = f"""
      {start}
      %produces = icmp ne i32 {producer_id}, 0
      br i1 %produces, label %produce, label %wait
    produce:
      store i32 42, ptr addrspace(1) %data
      store atomic i32 1, {flag} syncscope("{scope}") {release}, align 4
      br label %done
      {format_consumer(flag, scope, acquire)}"""
    return format_kernel_ir(body, ", ptr addrspace(1) %data, ptr addrspace(1) %flag", declarations=LDS)


@pytest.mark.parametrize(
    ("release", "acquire", "outcome"),
    [("release", "acquire", "ok"), ("monotonic", "acquire", "race"), ("release", "monotonic", "race")],
)
def test_a_flag_between_groups_needs_release_and_acquire(build, release, acquire, outcome):
    assert collect_outcomes(
        build_handoff_kernel(release, acquire), make_zeros(64), make_zeros(64), make_zeros(1), **build, groups=2
    ) == {outcome}


@pytest.mark.parametrize("flag", ["ptr addrspace(1) %flag", "ptr addrspace(3) @flag"])
def test_spinning_on_a_workgroup_flag_acquires_the_data(build, flag):
    start = f"store i32 0, ptr addrspace(3) @flag {BARRIER}\n%wave = lshr i32 %t, 6"
    ir = build_handoff_kernel("release", "acquire", "%wave", flag, "workgroup", start)
    for seed in SEEDS:
        run = run_ir(ir, make_zeros(64), make_zeros(64), make_zeros(1), **build, threads=128, seed=seed)
        assert (run.fault, run.args[0][0]) == (None, 42)


@pytest.mark.parametrize(("order", "outcome"), [("acquire", "ok"), ("monotonic", "race")])
def test_spin_lock_orders_its_critical_sections(build, order, outcome):
    body = f"""
      br label %take
    take:
      %pair = cmpxchg ptr addrspace(1) %lock, i32 0, i32 1 syncscope("agent") {order} monotonic
      %held = extractvalue {{i32, i1}} %pair, 1
      br i1 %held, label %work, label %take
    work:
      %v = load i32, ptr addrspace(1) %dest
      %w = add i32 %v, 1
      store i32 %w, ptr addrspace(1) %dest
      store atomic i32 0, ptr addrspace(1) %lock syncscope("agent") release, align 4"""
    ir = format_kernel_ir(body, ", ptr addrspace(1) %lock")
    assert collect_outcomes(ir, make_zeros(1), make_zeros(1), **build, groups=9, threads=1) == {outcome}


def test_loop_over_racy_data_is_not_classified_as_a_spin_loop(build):
    body = """
      %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
      %v = add i32 %t, 1
      store i32 %v, ptr addrspace(1) %own
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %latch]
      %best = phi i32 [0, %entry], [%next_best, %latch]
      %at = getelementptr i32, ptr addrspace(1) %data, i32 %i
      %x = load i32, ptr addrspace(1) %at
      %larger = icmp ugt i32 %x, %best
      br i1 %larger, label %better, label %latch
    better:
      br label %latch
    latch:
      %next_best = phi i32 [%x, %better], [%best, %loop]
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %n
      br i1 %more, label %loop, label %done
    done:
      store i32 %next_best, ptr addrspace(1) %dest"""
    ir = format_kernel_ir(body, ", ptr addrspace(1) %data, i32 %n")
    assert collect_outcomes(ir, make_zeros(128), make_zeros(128), 128, **build, threads=128) == {"race"}


@pytest.mark.parametrize(("release", "outcome"), [("release", "ok"), ("monotonic", "race")])
def test_release_covers_a_silent_store(build, release, outcome):
    """Groups 0 and 1 store one value, and only group 1 signals group 2."""
    body = f"""
      switch i32 %g, label %wait [i32 0, label %first i32 1, label %second]
    first:
      store volatile i32 42, ptr addrspace(1) %data
      br label %done
    second:
      store i32 42, ptr addrspace(1) %data
      store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") {release}, align 4
      br label %done
      {format_consumer()}"""
    ir = format_kernel_ir(body, ", ptr addrspace(1) %data, ptr addrspace(1) %flag")
    assert run_ir(ir, make_zeros(64), make_zeros(64), make_zeros(1), **build, groups=3).outcome == outcome


@pytest.mark.parametrize(
    ("read", "use", "outcome"),
    [
        ('atomicrmw xor ptr addrspace(3) @flag, i32 0 syncscope("workgroup") monotonic', "0", "ok"),
        ("load volatile i32, ptr addrspace(3) @flag", "%merged", "race"),
    ],
    ids=["discarded", "live in some lanes"],
)
@pytest.mark.parametrize("target", TARGETS)
def test_read_races_only_if_its_value_is_live(target, read, use, outcome):
    """LLVM turns the `xor 0` into a non-atomic load."""
    body = f"""
      store i32 0, ptr addrspace(3) @flag
      {BARRIER}
      br label %read
    read:
      %seen = {read}
      %old = atomicrmw add ptr addrspace(3) @flag, i32 1 syncscope("workgroup") monotonic
      %first = icmp eq i32 %t, 0
      br i1 %first, label %replace, label %join
    replace:
      %other = load volatile i32, ptr addrspace(1) %dest
      br label %join
    join:
      %merged = phi i32 [%seen, %read], [%other, %replace]
      store i32 {use}, ptr addrspace(1) %dest"""
    assert collect_outcomes(
        format_kernel_ir(body, declarations=LDS), make_zeros(128), target=target, opt=2, threads=128
    ) == {outcome}


@pytest.mark.parametrize("element_type", ["i8", "i32", "i64"])
@pytest.mark.parametrize(
    ("index", "value", "outcome"),
    [
        ("and i32 %t, 0", "add i32 %t, 0", "race"),
        ("urem i32 %t, 31", "add i32 %t, 0", "race"),
        ("urem i32 %t, 5", "urem i32 %t, 5", "ok"),
        ("xor i32 %t, 21", "add i32 %t, 0", "ok"),
    ],
    ids=["all lanes", "the first and the last", "equal values", "a permutation"],
)
def test_lanes_that_store_different_values_to_one_address_race(build, element_type, index, value, outcome):
    body = f"""
      %i = {index}
      %v = {value}
      %byte = trunc i32 %v to i7
      %wide = zext i7 %byte to {element_type}
      %top = shl {element_type} %wide, {int(element_type[1:]) - 8}
      %at = getelementptr {element_type}, ptr addrspace(1) %out, i32 %i
      store {element_type} %top, ptr addrspace(1) %at"""
    execution = run_ir(format_kernel_ir(body), make_zeros(64), **build, threads=32)
    assert execution.outcome == outcome
    assert outcome == "ok" or "races with lane 0 of the same store" in execution.fault.message


def test_lanes_may_differ_in_the_bits_that_they_do_not_store(build):
    body = """
      %v = shl i32 %t, 8
      store i32 %v, ptr addrspace(1) %dest
      %again = load volatile i32, ptr addrspace(1) %dest
      %low = trunc i32 %again to i8
      store i8 %low, ptr addrspace(1) %flag"""
    assert (
        run_ir(
            format_kernel_ir(body, ", ptr addrspace(1) %flag"), make_zeros(32), make_zeros(1), **build, threads=32
        ).outcome
        == "ok"
    )


@pytest.mark.parametrize(("barrier", "outcome"), [(BARRIER, "ok"), ("", "race")], ids=["barrier", "none"])
def test_the_operand_of_a_compare_and_swap_loop_is_ordinary_data(build, barrier, outcome):
    body = f"""
      %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
      store volatile i32 1, ptr addrspace(3) %own
      {BARRIER}
      store volatile i32 %t, ptr addrspace(3) %own
      {barrier}
      %u = xor i32 %t, 64
      %other = getelementptr i32, ptr addrspace(3) @lds, i32 %u
      %v = load i32, ptr addrspace(3) %other
      %old = atomicrmw nand ptr addrspace(1) %out, i32 %v syncscope("agent") monotonic"""
    assert collect_outcomes(format_kernel_ir(body, declarations=LDS), make_zeros(1), **build, threads=128) == {outcome}
