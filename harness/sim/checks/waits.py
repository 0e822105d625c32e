"""
Stops a wave that uses a register before the `s_waitcnt` that covers its load.

As in SIInsertWaitcnts, each memory instruction gets the next score of its queue, and a load assigns that score to its
destination registers. While any load is outstanding, `check_uses` runs before every micro-op.
"""

from ctypes import c_uint16, sizeof

from harness.amdgcn.instruction import VECTOR_MEMORY_ENCODINGS, MCInst
from harness.amdgcn.target import Target
from harness.amdgcn.wait_counters import COUNTER_RULES, get_wait_counts
from harness.sim.codegen import state
from harness.sim.codegen.flow import Variable, call_address, emit_if, emit_loop, emit_return
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import add_handler, define_check
from harness.sim.codegen.state import SCORES, USE_SHIFT, EncodedMicroOp, Space, StopReason, WaitCounter, WaitQueue
from harness.sim.codegen.storage import Ref, fill_memory, load_chunk, store
from harness.sim.codegen.values import U32, U64, Bool, get_lane_indices, select
from harness.sim.translate.lowering.emit import MicroOp, get_indices, make_imm

_LOADING = (WaitQueue.VECTOR, WaitQueue.LDS, WaitQueue.SCALAR)
_COUNTED_BY = {
    WaitQueue.VECTOR: ("vmcnt", "loadcnt"),
    WaitQueue.LDS: ("lgkmcnt", "dscnt"),
    WaitQueue.SCALAR: ("lgkmcnt", "kmcnt"),
    WaitQueue.STORE: ("vscnt", "storecnt"),
}
_NO_WAIT = U32.max_value
_MAX_SCORE = 1 << 30


def instrument_micro_ops(instruction: MCInst, micro_ops: list[MicroOp], target: Target) -> list[MicroOp]:
    if counts := get_wait_counts(instruction, target):
        limits = {queue: min(counts.get(name, _NO_WAIT) for name in names) for queue, names in _COUNTED_BY.items()}
        # Scalar loads complete in any order, so only a count of 0 covers one.
        if limits[WaitQueue.SCALAR] > 0:
            limits[WaitQueue.SCALAR] = _NO_WAIT
        if not target.has_vscnt:
            limits[WaitQueue.STORE] = limits[WaitQueue.VECTOR]
        return [MicroOp(wait_for_counters, tuple(make_imm(limits[queue]) for queue in WaitQueue))]
    if queues := _get_queues(instruction, target):
        registers = get_indices(instruction.operands["dst"]) if "dst" in instruction.operands else range(0)
        rules = COUNTER_RULES[target.generation]
        # A d16 load writes half of a register, and the scores are of whole registers.
        may_overwrite = rules.vector_writes_in_order or "_d16" in instruction.mnemonic
        is_unordered = instruction.encoding == "flat" and not rules.flat_in_order
        sources = tuple(map(make_imm, (rules.vector_capacity, rules.lds_capacity, may_overwrite, is_unordered)))
        issue = MicroOp(_ISSUERS[queues], sources, immediate=registers.start, size=len(registers), target=check_uses)
        return [*micro_ops, issue]
    return micro_ops


def _get_queues(instruction: MCInst, target: Target) -> tuple[WaitQueue, ...]:
    """Returns the queues that count `instruction`."""
    encoding, rules = instruction.encoding, COUNTER_RULES[target.generation]
    if encoding == "smem" or instruction.mnemonic.startswith("s_sendmsg_rtn"):
        return (WaitQueue.SCALAR,)
    if encoding == "ds":
        return (WaitQueue.LDS,)
    if encoding not in VECTOR_MEMORY_ENCODINGS or instruction.mnemonic in rules.uncounted:
        return ()
    queues: tuple[WaitQueue, ...] = (WaitQueue.VECTOR,)
    is_store = "data" in instruction.operands and "dst" not in instruction.operands
    if is_store or instruction.mnemonic in rules.write_backs:
        queues = (WaitQueue.STORE,) if target.has_vscnt else (WaitQueue.VECTOR, WaitQueue.STORE)
    return (*queues, WaitQueue.LDS) if encoding == "flat" else queues


def _locate_score(builder: HandlerBuilder, queue: WaitQueue, register_index: U32) -> U64:
    return builder.locate_register(register_index * 4 + (SCORES + queue * state.SCORE_TABLE_SIZE))


def _retire_instructions(counter: Ref, outstanding_count: U32) -> None:
    """Completes the instructions that must have ended if at most `outstanding_count` remain."""
    is_exact = (outstanding_count == 0) | (counter.last_unordered <= counter.completed)
    score = counter.completed.max(counter.issued - outstanding_count.min(counter.issued))
    counter.completed = select(is_exact, score, counter.completed)


def _check_overwrite(builder: HandlerBuilder, queue: WaitQueue, may_overwrite: Bool) -> None:
    """Stops a load of `queue` if an earlier load can write one of its registers after it."""
    first_register, is_pending = U32(builder.op.immediate), Bool(False)
    for earlier_queue in _LOADING:
        scores = load_chunk(U32, _locate_score(builder, earlier_queue, first_register))
        conflicts = scores > builder.wave.counters[earlier_queue].completed
        if earlier_queue is not queue or queue is WaitQueue.SCALAR:
            is_pending |= conflicts
        elif queue is WaitQueue.VECTOR:
            is_pending |= conflicts & ~may_overwrite
    pending_mask = (is_pending & (get_lane_indices() < U32(builder.op.size))).to_bitmask()
    with emit_if(pending_mask != 0, likely=False):
        builder.emit_stop(StopReason.MISSING_WAIT, detail=first_register + U32(pending_mask.count_trailing_zeros()))


def _define_issuer(queues: tuple[WaitQueue, ...]) -> str:
    def generate_issue(builder: HandlerBuilder) -> None:
        """The load writes `size` registers from index `immediate`, and `target` is `check_uses`."""
        wave, first_register, register_count = builder.wave, U32(builder.op.immediate), U32(builder.op.size)
        vector_capacity, lds_capacity, may_overwrite, is_unordered = (
            U32(builder.op.sources[index].literal) for index in range(4)
        )
        loads_data = {}
        for queue in queues:
            counter = wave.counters[queue]
            counter.issued = score = counter.issued + 1
            counter.last_unordered = select(is_unordered != 0, score, counter.last_unordered)
            if queue in (WaitQueue.VECTOR, WaitQueue.LDS):
                _retire_instructions(counter, lds_capacity if queue is WaitQueue.LDS else vector_capacity)
            if WaitQueue.STORE not in queues:
                # A flat instruction counts in both queues, but its data uses the one that its address selects.
                spaces = Space.LDS if queue is WaitQueue.LDS else Space.GLOBAL | Space.PRIVATE
                uses_queue = Bool(True) if len(queues) == 1 else wave.spaces & spaces != 0
                loads_data[queue] = (register_count != 0) & uses_queue
        for queue, condition in loads_data.items():
            with emit_if(condition & (wave.intercept != 0)):
                _check_overwrite(builder, queue, may_overwrite != 0)
        for queue, condition in loads_data.items():
            with emit_if(condition):
                counter, register_mask = wave.counters[queue], get_lane_indices() < register_count
                store(_locate_score(builder, queue, first_register), counter.issued, register_mask)
                load_indices = builder.locate_register(first_register * 4 + state.LOAD_INDICES)
                store(load_indices, builder.op.instruction_index, register_mask)
                counter.last_load, wave.intercept = counter.issued, builder.op.target
        builder.emit_next()

    name = "_".join(["issue", *(queue.name.lower() for queue in queues)])
    return add_handler(name, __name__, generate_issue, is_check=True)


_VECTOR_MEMORY = [(WaitQueue.VECTOR,), (WaitQueue.STORE,), (WaitQueue.VECTOR, WaitQueue.STORE)]
_ISSUERS = {
    queues: _define_issuer(queues)
    for queues in [
        (WaitQueue.SCALAR,),
        (WaitQueue.LDS,),
        *_VECTOR_MEMORY,
        *((*vector_queues, WaitQueue.LDS) for vector_queues in _VECTOR_MEMORY),
    ]
}


@define_check
def wait_for_counters(builder: HandlerBuilder) -> None:
    """Source n is the number of queue n's instructions that may stay outstanding."""
    wave, is_loading = builder.wave, Bool(False)
    for queue in WaitQueue:
        counter = wave.counters[queue]
        _retire_instructions(counter, U32(builder.op.sources[queue].literal))
        is_loading |= counter.last_load > counter.completed
    wave.intercept = select(is_loading, wave.intercept, 0)
    record_completion(builder)
    builder.emit_next()


def record_completion(builder: HandlerBuilder) -> None:
    """Records, for the race check, the wave's last event that is visible to other groups."""
    wave, counter = builder.wave, builder.wave.counters[WaitQueue.STORE]
    is_drained = counter.completed == counter.issued
    wave.completed_event = select(is_drained, wave.last_event, wave.completed_event)
    wave.written_back_event = select(is_drained, wave.write_back_event, wave.written_back_event)


@define_check
def check_uses(builder: HandlerBuilder) -> None:
    index = Variable(U32(0))
    with emit_loop() as loop:
        loop.break_if(index.value == EncodedMicroOp.uses.size // sizeof(c_uint16))
        register_range = U32(builder.op.uses[index.value])
        loop.break_if(register_range == 0)
        first_index, is_pending = register_range & (1 << USE_SHIFT) - 1, Bool(False)
        for queue in _LOADING:
            is_pending |= (
                load_chunk(U32, _locate_score(builder, queue, first_index)) > builder.wave.counters[queue].completed
            )
        pending_mask = (is_pending & (get_lane_indices() < register_range >> USE_SHIFT)).to_bitmask()
        with emit_if(pending_mask != 0, likely=False):
            builder.emit_stop(StopReason.MISSING_WAIT, detail=first_index + U32(pending_mask.count_trailing_zeros()))
        index.value += 1
    emit_return(call_address(builder.op.handler, builder.wave.pointer, builder.op.pointer, tail=True))


def start_wave(builder: HandlerBuilder) -> None:
    """The counters continue from the slot's previous wave, which avoids clearing the register scores."""
    wave, score_bits = builder.wave, U32(0)
    wave.intercept = 0
    for queue in WaitQueue:
        wave.counters[queue].completed = wave.counters[queue].issued
        score_bits |= wave.counters[queue].issued
    with emit_if(score_bits >= _MAX_SCORE, likely=False):
        fill_memory(wave.lds_writes.pointer, 0, state.MAX_LDS_WRITES * sizeof(state.LdsWrite))
        fill_memory(wave.counters.pointer, 0, len(WaitQueue) * sizeof(WaitCounter))
        fill_memory(builder.locate_register(SCORES), 0, len(WaitQueue) * state.SCORE_TABLE_SIZE)
