"""The assembly of a failing build, and the line of the faulting instruction in it."""

import re
from contextlib import suppress

from harness.amdgcn.code_object import CodeObject, ImageSymbol
from harness.compiler.device_code import DeviceCode
from harness.core.results import Fault, FaultError
from harness.triage.machine_code import disassemble_function, get_mnemonic

_INSTRUCTION = re.compile(r"\t([a-z]\w*[^;]*)")
_FUNCTION = re.compile(r'\t\.type\t"?(.*?)"?,@function')


class Assembly:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.functions: dict[str, dict[int, str]] = {}
        """Maps each function name to its instructions, keyed by index in `lines`."""
        body: dict[int, str] = {}
        for index, line in enumerate(self.lines):
            if start := _FUNCTION.match(line):
                body = self.functions.setdefault(start[1].removeprefix(".L"), {})
            elif line.startswith(".Lfunc_end"):
                body = {}
            elif instruction := _INSTRUCTION.match(line):
                body[index] = instruction[1].strip()

    def mark_line(self, index: int | None, note: str) -> str:
        lines = list(self.lines)
        if index is not None:
            lines[index] += f"  ; <== {note.splitlines()[0]}"
        return "\n".join(lines)


def locate_fault(device_code: DeviceCode, fault: Fault | None) -> tuple[Assembly, int | None]:
    """Return the assembly and the fault's line index. Uses LLVM's text if it matches, else a disassembly."""
    code = device_code.code_object
    if device_code.build:
        with suppress(FaultError):
            assembly = Assembly(device_code.build.assembly)
            if not (fault and fault.function):
                return assembly, None
            if (line := _find_fault_line(fault, assembly, code)) is not None:
                return assembly, line
    functions = (symbol for symbol in code.symbols.values() if code.find_function(symbol.offset) == symbol)
    sorted_functions = sorted(functions, key=lambda function: function.offset)
    assembly = Assembly("".join(_format_disassembly(code, function) for function in sorted_functions))
    return assembly, _find_fault_line(fault, assembly, code) if fault else None


def _find_fault_line(fault: Fault, assembly: Assembly, code: CodeObject) -> int | None:
    """Return the fault's line index, or None if the function's mnemonics differ between `assembly` and `code`."""
    if fault.function is None or fault.offset is None:
        return None
    # The assembler pads with `s_nop`, which the text does not have.
    include_padding = get_mnemonic(fault.instruction or "") == "s_nop"

    def get_mnemonics(listing: dict[int, str]) -> dict[int, str]:
        mnemonics = {position: get_mnemonic(text) for position, text in listing.items()}
        return {position: name for position, name in mnemonics.items() if include_padding or name != "s_nop"}

    offset_mnemonics = get_mnemonics(disassemble_function(code, fault.function))
    line_mnemonics = get_mnemonics(assembly.functions.get(fault.function.removeprefix(".L"), {}))
    if list(offset_mnemonics.values()) != list(line_mnemonics.values()):
        return None
    return dict(zip(offset_mnemonics, line_mnemonics, strict=True)).get(fault.offset)


def _format_disassembly(code: CodeObject, function: ImageSymbol) -> str:
    listing = disassemble_function(code, function.name)
    body = "".join(f"\t{text:<60} ; +{offset:#x}\n" for offset, text in listing.items())
    return f"\t.type\t{function.name},@function\n{function.name}:\n{body}\n"
