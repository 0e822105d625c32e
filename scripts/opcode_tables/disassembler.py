"""Disassembles batches of encodings with llvm-mc."""

import re
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from harness.amdgcn.target import TRIPLE, Target

LITERAL = 0x12345678
OPERAND = re.compile(r"(?<![\w:])(?:[sva]\d+(?:\.[lh])?\b|[sva]\[\d+:\d+\]|vcc(?:_lo)?\b|off\b|0x(?:1234)?5678\b)")
SEPARATOR, SEPARATOR_TEXT = "[0x77 0x77 0x80 0xbf]", r"\ts_nop 0x7777.*\n"
"""Follows each encoding, since an invalid one prints nothing."""


class Disassembly(NamedTuple):
    text: str
    word: int
    """LLVM's encoding of `text`, without the literal."""

    @property
    def mnemonic(self) -> str:
        return self.text.split()[0]

    @property
    def operands(self) -> list[str]:
        return OPERAND.findall(self.text)


type QueryCoroutine[T] = Generator[list[int], list[Disassembly | None], T]
"""Yields encodings and receives their disassembly, so that one llvm-mc run serves every opcode."""


class Disassembler(NamedTuple):
    llvm_mc: Path
    target: Target

    def disassemble_encodings(self, encodings: list[int], size: int) -> list[Disassembly | None]:
        # LLVM marks an invalid operand with a comment, and may crash if asked to encode it.
        valid = [
            word
            for word, line in zip(encodings, self._run_llvm_mc(encodings, size), strict=True)
            if line and "/*" not in line
        ]
        lines = dict(zip(valid, self._run_llvm_mc(valid, size, "-show-encoding"), strict=True))
        return [_parse_disassembly(lines[word], size) if word in lines else None for word in encodings]

    def _run_llvm_mc(self, encodings: list[int], size: int, *options: str) -> list[str]:
        """Return the text of each encoding, or "" if it is invalid. An encoding may include its literal."""
        blocks = (
            (word if word >> 8 * size else word | LITERAL << 8 * size).to_bytes(size + 4, "little")
            for word in encodings
        )
        text = "".join(f"[{' '.join(map(str, block))}]\n{SEPARATOR}\n" for block in blocks)
        command = [str(self.llvm_mc), f"-triple={TRIPLE}", f"-mcpu={self.target.name}", "-disassemble", *options]
        if self.target.has_true16:
            command.append("-mattr=+real-true16")  # Without it, LLVM does not decode the high halves of registers.
        output = subprocess.run(command, input=text, capture_output=True, text=True, check=False).stdout
        outputs = re.split(SEPARATOR_TEXT, output)[:-1]
        if len(outputs) != len(encodings):
            raise SystemExit(f"llvm-mc crashed at or after {encodings[len(outputs)]:#x}")
        return [listing.partition("\n")[0].strip() for listing in outputs]

    def run_queries[T](self, queries: dict[int, QueryCoroutine[T]], size: int) -> dict[int, T]:
        results = {}
        requests = {key: next(query) for key, query in queries.items()}
        while requests:
            disassemblies = iter(
                self.disassemble_encodings([word for encodings in requests.values() for word in encodings], size)
            )
            batch, requests = requests, {}
            for key, encodings in batch.items():
                try:
                    requests[key] = queries[key].send([next(disassemblies) for _ in encodings])
                except StopIteration as stop:
                    results[key] = stop.value
        return dict(sorted(results.items()))


def _parse_disassembly(line: str, size: int) -> Disassembly:
    text, _, encoding = line.partition("; encoding: ")
    raw = bytes(int(byte, 16) for byte in encoding.strip("[]").split(","))
    return Disassembly(text.strip(), int.from_bytes(raw[:size], "little"))


def query_encodings[T](encodings: dict[T, int | None]) -> QueryCoroutine[dict[T, Disassembly]]:
    """Return the disassembly of each valid element of `encodings`, by the same key."""
    batch = {label: word for label, word in encodings.items() if word is not None}
    disassemblies = yield list(batch.values())
    return {label: disassembly for label, disassembly in zip(batch, disassemblies, strict=True) if disassembly}
