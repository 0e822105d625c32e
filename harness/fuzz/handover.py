"""
Release/acquire hand-overs between waves and between groups.

Each work-item stores a payload and increments a counter with release semantics. The one that reads the final count
acquires every payload through the counter's release sequence, and stores their checksum. Nothing spins, so the host
reference can run the work-items one after another.
"""

import numpy as np

from harness.fuzz.body import FunctionBody
from harness.fuzz.values import I8, I16, I32, I64, IrType, TypedValue

_GLOBAL_POINTER = "ptr addrspace(1)"
_DEVICE_SCOPES = ('syncscope("agent") ', "")
_GROUP_SCOPES = ('syncscope("workgroup") ', 'syncscope("workgroup") ', *_DEVICE_SCOPES)


def emit_handover(body: FunctionBody) -> None:
    """`body` must be at the kernel's top level, which every work-item executes exactly once."""
    random, context, body.uniform = body.random, body.context, False
    is_within_group, payload_type = random.random() < 0.5, random.choice((I8, I16, I32, I32, I64))
    scope = random.choice(_GROUP_SCOPES if is_within_group else _DEVICE_SCOPES)
    writer_count = context.threads if is_within_group else context.item_count
    set_count, set_index = context.item_count // writer_count, "%group" if is_within_group else "0"
    counter, result = (_allocate_global(body, I32, 1, set_count, set_index) for _ in range(2))
    if is_within_group and random.random() < 0.5:
        name = f"@{context.name}.lds{len(context.lds)}"
        context.lds.append(f"{name} = internal addrspace(3) global [{writer_count} x {payload_type}] poison, align 8")
        payloads = f"ptr addrspace(3) {name}"
    else:
        payloads = _allocate_global(body, payload_type, writer_count, set_count, set_index)

    payload = body.choose_variable(payload_type)
    slot = _emit_address(body, payload_type, payloads, "%thread" if is_within_group else "%item")
    body.emit_line(f"store {payload}, {slot}")
    ordering = random.choice(("monotonic", "release", "acquire", "acq_rel", "seq_cst"))
    if ordering in ("monotonic", "acquire"):
        body.emit_line(f"fence {scope}release")
    sequence_number = body.emit_value(I32, f"atomicrmw add {counter}, i32 1 {scope}{ordering}")
    is_last = body.emit_compare("eq", sequence_number, TypedValue(I32, str(writer_count - 1)))
    reader_label, join_label = body.create_name("reader"), body.create_name("join")
    body.emit_line(f"br {is_last}, label {reader_label}, label {join_label}")
    body.start_block(reader_label)
    if ordering in ("monotonic", "release"):
        body.emit_line(f"fence {scope}acquire")
    with body.enter_scope():
        for index in sorted({0, writer_count - 1, random.randrange(writer_count), random.randrange(writer_count)}):
            address = _emit_address(body, payload_type, payloads, str(index))
            body.add_result(body.emit_value(payload_type, f"load {payload_type}, {address}"))
        body.emit_line(f"store {body.emit_checksum(TypedValue(I32, '1'))}, {result}")
    body.emit_line(f"br label {join_label}")
    body.start_block(join_label)


def _allocate_global(body: FunctionBody, type_: IrType, length: int, row_count: int, row_index: str) -> str:
    """Allocate `row_count` zeroed rows of `length` elements, and return the pointer to row `row_index`."""
    offset = body.context.add_atomic_data(np.zeros(row_count * length, f"<i{type_.size}"))
    start = _emit_address(body, I8, f"{_GLOBAL_POINTER} %cells", str(offset))
    return _emit_address(body, f"[{length} x {type_}]", start, row_index)


def _emit_address(body: FunctionBody, type_: IrType | str, pointer: str, index: str) -> str:
    address = body.emit_named(f"getelementptr inbounds {type_}, {pointer}, i32 {index}")
    return f"{pointer.rpartition(' ')[0]} {address}"
