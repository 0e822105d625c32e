"""Reads the target triple of LLVM bitcode. Tools override it without reporting it, or reject one that they lack."""

_RAW_MAGIC = b"BC\xc0\xde"
_WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"
BITCODE_MAGIC = (_RAW_MAGIC, _WRAPPER_MAGIC)

_ENTER_SUBBLOCK = 1
_UNABBREVIATED_RECORD = 3
_MODULE_BLOCK = 8
_TRIPLE_RECORD = 2


class _BitReader:
    def __init__(self, data: bytes, byte_offset: int) -> None:
        self._data = data
        self.bit_offset = 8 * byte_offset

    def read_fixed(self, width: int) -> int:
        start, shift = divmod(self.bit_offset, 8)
        self.bit_offset += width
        if self.bit_offset > 8 * len(self._data):
            raise EOFError
        return (int.from_bytes(self._data[start : start + 8], "little") >> shift) & ((1 << width) - 1)

    def read_vbr(self, width: int) -> int:
        value, continuation = 0, 1 << (width - 1)
        for shift in range(0, 64, width - 1):
            chunk = self.read_fixed(width)
            value |= (chunk & ~continuation) << shift
            if chunk < continuation:
                break
        return value


def read_bitcode_triple(bitcode: bytes) -> str:
    """Return an empty string if the module has no triple or is malformed."""
    start = int.from_bytes(bitcode[8:12], "little") if bitcode.startswith(_WRAPPER_MAGIC) else 0
    reader, id_width = _BitReader(bitcode, start + len(_RAW_MAGIC)), 2
    try:
        # LLVM writes the triple before it defines any abbreviation in the module block.
        while (abbreviation_id := reader.read_fixed(id_width)) in (_ENTER_SUBBLOCK, _UNABBREVIATED_RECORD):
            if abbreviation_id == _ENTER_SUBBLOCK:
                block_id, block_id_width = reader.read_vbr(8), reader.read_vbr(4)
                reader.bit_offset += -reader.bit_offset % 32
                word_count = reader.read_fixed(32)
                if block_id == _MODULE_BLOCK:
                    id_width = block_id_width
                else:
                    reader.bit_offset += 32 * word_count
            else:
                code = reader.read_vbr(6)
                operands = [reader.read_vbr(6) for _ in range(reader.read_vbr(6))]
                if code == _TRIPLE_RECORD:
                    return bytes(operands).decode("ascii")
    except EOFError, ValueError:
        pass
    return ""
