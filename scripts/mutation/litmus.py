"""Message-passing kernels for each ordering and scope. The result depends on both the release and the acquire."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from harness.amdgcn.target import TRIPLE
from harness.core.results import Launch
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.kernel.workload import KernelWorkload

_LANE_COUNT = 64
_GLOBAL_FLAG, _LDS_FLAG = "ptr addrspace(1) %flag", "ptr addrspace(3) @flag"
_RELEASES = {
    "store": "store atomic i32 1, {flag} {scope} {ordering}, align 4",
    "rmw": "%previous = atomicrmw add {flag}, i32 1 {scope} {ordering}",
    "cmpxchg": "%previous = cmpxchg {flag}, i32 0, i32 1 {scope} {ordering} monotonic",
    "fence": "fence {scope} {ordering}\n  store atomic i32 1, {flag} {scope} monotonic, align 4",
}
_ACQUIRES = {
    "store": "%state = load atomic i32, {flag} {scope} {ordering}, align 4",
    "rmw": "%state = atomicrmw and {flag}, i32 1 {scope} {ordering}",
    "cmpxchg": "%pair = cmpxchg {flag}, i32 1, i32 2 {scope} {ordering} monotonic\n"
    "  %state = extractvalue {{ i32, i1 }} %pair, 0",
    "fence": "%state = load atomic i32, {flag} {scope} monotonic, align 4",
}
_ORDERINGS = (("release", "acquire"), ("acq_rel", "acq_rel"), ("seq_cst", "seq_cst"))
_CONFIGURATIONS = (
    *(("workgroup", 1, payload_space, flag_space) for payload_space, flag_space in product((1, 3), repeat=2)),
    *((scope, 2, 1, 1) for scope in ("agent", "agent-one-as", "", "one-as")),
    ("workgroup-one-as", 1, 1, 1),
)
"""The scope, the group count, and the address spaces of the payload and of the flag."""
_RESET_LDS_FLAG = f"""\
store i32 0, {_LDS_FLAG}
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
_KERNEL = """\
target triple = "{triple}"
@flag = internal addrspace(3) global i32 poison, align 4
@payload = internal addrspace(3) global i32 poison, align 4

define amdgpu_kernel void @litmus(ptr addrspace(1) %payload, ptr addrspace(1) %flag, ptr addrspace(1) %out) {{
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first_item = mul i32 %group, {lane_count}
  %item = add i32 %first_item, %thread
  {reset}
  switch i32 %item, label %exit [ i32 0, label %write  i32 {lane_count}, label %spin ]
write:
  store i32 42, {payload}
  {release}
  br label %exit
spin:
  {acquire}
  %is_clear = icmp eq i32 %state, 0
  br i1 %is_clear, label %spin, label %read
read:
  {fence}
  %value = load i32, {payload}
  store i32 %value, ptr addrspace(1) %out
  br label %exit
exit:
  ret void
}}
"""


def generate_litmus_kernels() -> Iterator[tuple[str, KernelWorkload]]:
    """Yield each kernel with its name. Work-item 0 writes, and work-item 64, in another wave or group, reads."""
    for configuration, form, orderings in product(_CONFIGURATIONS, _RELEASES, _ORDERINGS):
        (scope, group_count, payload_space, flag_space), (release, acquire) = configuration, orderings
        if form == "store" and release == "acq_rel":  # Not an ordering of loads and stores.
            continue
        syncscope = f'syncscope("{scope}")' if scope else ""
        flag = _GLOBAL_FLAG if flag_space == 1 else _LDS_FLAG
        ir = _KERNEL.format(
            triple=TRIPLE,
            lane_count=_LANE_COUNT,
            reset=_RESET_LDS_FLAG if flag_space == 3 else "",
            payload="ptr addrspace(1) %payload" if payload_space == 1 else "ptr addrspace(3) @payload",
            release=_RELEASES[form].format(flag=flag, scope=syncscope, ordering=release),
            acquire=_ACQUIRES[form].format(flag=flag, scope=syncscope, ordering=acquire),
            fence=f"fence {syncscope} {acquire}" if form == "fence" else "",
        )
        arguments = tuple(np.zeros(1, np.int32) for _ in range(3))
        launch = Launch((group_count, 1, 1), (2 * _LANE_COUNT // group_count, 1, 1), arguments, "litmus")
        name = f"litmus[{form},{release},{scope or 'system'},payload={payload_space},flag={flag_space}]"
        yield name, KernelWorkload(ir.encode(), launch, {2: ExpectedBuffer(np.array([42], np.int32))})
