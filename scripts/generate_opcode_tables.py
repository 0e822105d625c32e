"""
Writes harness/amdgcn/tables/PROCESSOR.json by disassembling encodings with llvm-mc.

    python scripts/generate_opcode_tables.py gfx90a [--llvm-mc PATH] [--output FILE]

For each opcode of each format it finds a valid instruction, then changes one field at a time and infers that
field's meaning from the disassembly.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

from opcode_tables.disassembler import Disassembler
from opcode_tables.opcodes import infer_opcode

from harness.amdgcn.tables import GENERATIONS, get_table_path
from harness.amdgcn.tables.layout import Format
from harness.amdgcn.target import TARGETS

FULL_REGISTER_WIDTH = 31 << 11
"""The width field of `s_getreg_b32`, set to 32 bits."""


def enumerate_keys(layout: Format, formats: tuple[Format, ...]) -> Iterator[int]:
    """Yield every value of the key bits of `layout` that no earlier element of `formats` matches."""
    earlier_formats = formats[: formats.index(layout)]
    key = 0
    while True:
        if not any((layout.match | key) & other.mask == other.match for other in earlier_formats):
            yield key
        key = (key - layout.key_mask) & layout.key_mask  # Increments within the mask's bits.
        if not key:
            return


def format_symbolic_names(disassembler: Disassembler, encodings: list[int], prefix: str) -> str:
    """Return a JSON map from an index in `encodings` to LLVM's name for its immediate, which starts with `prefix`."""
    disassemblies = disassembler.disassemble_encodings(encodings, 4)
    matches = (
        re.search(rf"\b({prefix}\w+)\)", disassembly.text if disassembly else "") for disassembly in disassemblies
    )
    return json.dumps({index: name[1] for index, name in enumerate(matches) if name}, indent=0)


def format_table(disassembler: Disassembler) -> str:
    """Return JSON with one line for each shape and opcode, so that an LLVM update gives a readable diff."""
    generation = GENERATIONS[disassembler.target.generation]
    shapes: dict[str, int] = {}
    sections, base_encodings = [], {}
    for layout in (layout for layout in generation.formats if not layout.implied_modifier):
        queries = {key: infer_opcode(layout, key, generation) for key in enumerate_keys(layout, generation.formats)}
        lines = []
        for key, opcode in disassembler.run_queries(queries, layout.size).items():
            if opcode:
                mnemonic, shape = opcode
                index = shapes.setdefault(format_compact_json(shape), len(shapes)) if shape else None
                lines.append(f'"{key:x}":{format_compact_json([mnemonic, index])}')
                base_encodings[mnemonic] = layout.match | key
        sections.append(f'"{layout.name}":{{\n' + ",\n".join(lines) + "\n}")
    registers = [base_encodings["s_getreg_b32"] | FULL_REGISTER_WIDTH | immediate for immediate in range(64)]
    messages = [base_encodings["s_sendmsg"] | immediate for immediate in range(256)]
    members = {
        "shapes": "[\n" + ",\n".join(shapes) + "\n]",
        "opcodes": "{\n" + ",\n".join(sections) + "\n}",
        "hardware_registers": format_symbolic_names(disassembler, registers, "HW_REG_"),
        "messages": format_symbolic_names(disassembler, messages, "MSG_"),
    }
    return "{" + ",".join(f'"{name}":{text}' for name, text in members.items()) + "}\n"


def format_compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=dict.fromkeys(target.processor for target in TARGETS.values()))
    parser.add_argument("--llvm-mc", type=Path, default=Path("/usr/lib/llvm-22/bin/llvm-mc"))
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]
    (arguments.output or get_table_path(target)).write_text(format_table(Disassembler(arguments.llvm_mc, target)))


if __name__ == "__main__":
    main()
