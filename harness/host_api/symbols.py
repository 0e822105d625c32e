"""The HSA attributes of an executable's symbols. Attribute ids are from hsa.h."""

from dataclasses import dataclass
from enum import IntEnum

from harness.amdgcn.kernel import Kernel
from harness.host_api.agents import Attributes, pack_u32, pack_u64

_VARIABLE, _KERNEL = range(2)


class _Attribute(IntEnum):
    TYPE = 0
    VARIABLE_SIZE = 9
    KERNARG_SEGMENT_SIZE = 11
    GROUP_SEGMENT_SIZE = 13
    PRIVATE_SEGMENT_SIZE = 14
    DYNAMIC_CALLSTACK = 15
    VARIABLE_ADDRESS = 21
    KERNEL_OBJECT = 22


@dataclass(frozen=True, eq=False)
class HsaSymbol:
    attributes: Attributes


def create_variable_symbol(address: int, size: int) -> HsaSymbol:
    location: Attributes = {_Attribute.VARIABLE_SIZE: pack_u32(size), _Attribute.VARIABLE_ADDRESS: pack_u64(address)}
    return HsaSymbol({_Attribute.TYPE: pack_u32(_VARIABLE), **location})


def create_kernel_symbol(descriptor_address: int, kernel: Kernel) -> HsaSymbol:
    attributes: Attributes = {
        _Attribute.TYPE: pack_u32(_KERNEL),
        _Attribute.KERNARG_SEGMENT_SIZE: pack_u32(kernel.kernarg_size),
        _Attribute.GROUP_SEGMENT_SIZE: pack_u32(kernel.descriptor.group_size),
        _Attribute.PRIVATE_SEGMENT_SIZE: pack_u32(kernel.descriptor.private_size),
        _Attribute.DYNAMIC_CALLSTACK: bytes([kernel.uses_dynamic_stack]),
        _Attribute.KERNEL_OBJECT: pack_u64(descriptor_address),
    }
    return HsaSymbol(attributes)
