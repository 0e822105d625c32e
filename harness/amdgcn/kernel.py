"""A kernel, as its descriptor and the code object's msgpack note describe it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgpack

from harness.amdgcn.descriptor import KernelDescriptor
from harness.errors import InputError

type KernelMetadata = dict[str, Any]


@dataclass(frozen=True)
class KernelArgument:
    name: str | None
    offset: int
    size: int
    value_kind: str  # `by_value`, `global_buffer`, `hidden_block_count_x` and so on.
    address_space: str | None


@dataclass(frozen=True)
class Kernel:
    name: str
    entry: int  # The image offset of the first instruction.
    descriptor_offset: int
    descriptor: KernelDescriptor
    arguments: tuple[KernelArgument, ...]  # Includes the hidden arguments.
    kernarg_size: int
    max_threads: int
    required_threads: tuple[int, int, int] | None
    wave_size: int
    sgpr_count: int
    vgpr_count: int
    agpr_count: int
    uses_dynamic_stack: bool
    private_size: int
    lds_size: int
    metadata: KernelMetadata = field(compare=False, repr=False)  # Every field of the note, such as `.vgpr_spill_count`.


def read_kernel_metadata(note: bytes) -> Iterator[tuple[str, KernelMetadata]]:
    """Yield each kernel's descriptor symbol name and its metadata map from the msgpack `note`."""
    try:
        document = msgpack.unpackb(note)
    except (ValueError, msgpack.UnpackException) as error:
        raise InputError("the code object's metadata note is not valid msgpack") from error
    for metadata in _get_field(document, "amdhsa.kernels", list):
        yield _get_field(metadata, ".symbol", str), metadata


def describe_kernel(metadata: KernelMetadata, descriptor_offset: int, descriptor: KernelDescriptor) -> Kernel:
    kernel = Kernel(
        name=_get_field(metadata, ".name", str),
        entry=descriptor_offset + descriptor.entry_offset,
        descriptor_offset=descriptor_offset,
        descriptor=descriptor,
        arguments=tuple(_parse_argument(argument) for argument in _get_optional(metadata, ".args", list) or ()),
        kernarg_size=_get_field(metadata, ".kernarg_segment_size", int),
        max_threads=_get_field(metadata, ".max_flat_workgroup_size", int),
        required_threads=_parse_required_threads(metadata),
        wave_size=_get_field(metadata, ".wavefront_size", int),
        sgpr_count=_get_field(metadata, ".sgpr_count", int),
        vgpr_count=_get_field(metadata, ".vgpr_count", int),
        agpr_count=_get_optional(metadata, ".agpr_count", int) or 0,
        uses_dynamic_stack=_get_optional(metadata, ".uses_dynamic_stack", bool) or False,
        private_size=_get_field(metadata, ".private_segment_fixed_size", int),
        lds_size=_get_field(metadata, ".group_segment_fixed_size", int),
        metadata=metadata,
    )
    if kernel.wave_size not in (32, 64):
        raise InputError(f"kernel {kernel.name!r} has a wave size of {kernel.wave_size}; it must be 32 or 64")
    if any(argument.offset + argument.size > kernel.kernarg_size for argument in kernel.arguments):
        raise InputError(f"kernel {kernel.name!r} has an argument outside its {kernel.kernarg_size}-byte segment")
    return kernel


def _parse_argument(metadata: KernelMetadata) -> KernelArgument:
    return KernelArgument(
        offset=_get_field(metadata, ".offset", int),
        size=_get_field(metadata, ".size", int),
        value_kind=_get_field(metadata, ".value_kind", str),
        name=_get_optional(metadata, ".name", str),
        address_space=_get_optional(metadata, ".address_space", str),
    )


def _parse_required_threads(metadata: KernelMetadata) -> tuple[int, int, int] | None:
    match size := metadata.get(".reqd_workgroup_size"):
        case None | [0, 0, 0]:
            return None
        case [int(x), int(y), int(z)] if min(x, y, z) > 0:
            return x, y, z
    raise InputError(f"the code object's metadata has an invalid '.reqd_workgroup_size': {size!r:.80}")


def _get_field[T](metadata: object, key: str, value_type: type[T]) -> T:
    value = metadata.get(key) if isinstance(metadata, dict) else None
    if not isinstance(value, value_type) or (isinstance(value, int) and not 0 <= value < 1 << 32):
        raise InputError(f"the code object's metadata has an invalid '{key}': {value!r:.80}")
    return value


def _get_optional[T](metadata: KernelMetadata, key: str, value_type: type[T]) -> T | None:
    return _get_field(metadata, key, value_type) if key in metadata else None
