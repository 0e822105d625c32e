"""
Finds the atomic and volatile accesses of compiled code.

The backend runs again on IR whose debug locations encode each instruction's kind as a line number. The resulting line
table is used only for the functions whose machine code is unchanged.
"""

import re
from collections.abc import Iterator
from itertools import count, groupby

from harness.amdgcn.access_table import AccessKind, AccessTable
from harness.amdgcn.code_object import CodeObject, ImageSymbol

_LINES = {kind: 1_000_000 + kind.value for kind in AccessKind}
"""Beyond any source line, because a prologue keeps the line of its function."""
_KINDS = {str(line): kind for kind, line in _LINES.items()}
_LOCATION = re.compile(r",? !dbg !(\d+)")
_OPERATION = r'  (?:%(?:"[^"]*"|\S+) = )?'
_SUBWORD = r"(?:i8|i16|half|bfloat)"
_PATTERNS = {
    AccessKind.SUBWORD_ATOMIC: re.compile(rf"{_OPERATION}(?:atomicrmw|cmpxchg) .*, {_SUBWORD} "),
    AccessKind.ATOMIC: re.compile(rf"{_OPERATION}(?:atomicrmw|cmpxchg|load atomic|store atomic) "),
    AccessKind.VOLATILE: re.compile(rf"{_OPERATION}(?:load|store) volatile "),
}
_INTRINSIC_CALL = re.compile(r"\bcall .*@llvm\.amdgcn\.| asm ")
"""Its cache policy may make it atomic, so it gets line 0: unknown."""
_INSTRUCTION_END = re.compile(r"  [^ ;].*(?<!\[)")
"""A `switch` ends on the line of its closing bracket."""
_LITERAL_OPERAND = 0xFF


def annotate_accesses(ir: str) -> str:
    """Return `ir`, as LLVM prints it, with each instruction's kind as its line number."""
    node_ids = count(max(map(int, re.findall(r"(?m)^!(\d+) = ", ir)), default=0) + 1)
    nodes = []

    def add_node(text: str) -> str:
        nodes.append(f"!{(node_id := next(node_ids))} = {text}")
        return f"!{node_id}"

    file = add_node('!DIFile(filename: "accesses", directory: "")')
    unit = add_node(f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)")
    signature = add_node("!DISubroutineType(types: !{})")
    nodes.append(f"!llvm.dbg.cu = !{{{unit}}}")
    if '!"Debug Info Version"' not in ir:
        version = add_node('!{i32 2, !"Debug Info Version", i32 3}')
        nodes.append(f"!llvm.module.flags = !{{{version}}}")
    lines, scope = ir.split("\n"), None
    for index, line in enumerate(lines):
        if line.startswith("define "):
            if subprogram := _LOCATION.search(line):
                scope = f"!{subprogram[1]}"
            else:
                fields = f"file: {file}, type: {signature}, spFlags: DISPFlagDefinition, unit: {unit}"
                scope = add_node(f'distinct !DISubprogram(name: "f{index}", {fields})')
                lines[index] = f"{line.removesuffix('{')}!dbg {scope} {{"
        elif line == "}":
            scope = None
        elif scope and _INSTRUCTION_END.fullmatch(line):
            lines[index] = f"{_LOCATION.sub('', line)}, !dbg !DILocation(line: {_encode_kind(line)}, scope: {scope})"
    return "\n".join([*lines, *nodes, ""])


def _encode_kind(instruction: str) -> int:
    if _INTRINSIC_CALL.search(instruction):
        return 0
    return _LINES[next((kind for kind, pattern in _PATTERNS.items() if pattern.match(instruction)), AccessKind.PLAIN)]


def read_access_table(code: CodeObject, annotated_code: CodeObject) -> AccessTable:
    """Return the table of `code`. It omits each function that differs in `annotated_code`."""
    return AccessTable(
        row
        for function in code.functions
        if (copy := annotated_code.symbols.get(function.name)) and _has_same_code(code, function, annotated_code, copy)
        for row in _read_ranges(annotated_code, copy, function.offset)
    )


def _has_same_code(code: CodeObject, function: ImageSymbol, annotated_code: CodeObject, copy: ImageSymbol) -> bool:
    """If `code` is linked, it may differ in the literals that the linker fills, which are 0 in `annotated_code`."""
    expected, actual = (
        code.read_bytes(function.offset, function.size),
        annotated_code.read_bytes(copy.offset, copy.size),
    )
    if expected == actual or len(expected) != len(actual) or not code.elf.is_linked:
        return expected == actual
    return all(
        expected[offset : offset + 4] == actual[offset : offset + 4]
        or (not any(actual[offset : offset + 4]) and _LITERAL_OPERAND in actual[offset - 4 : offset - 2])
        for offset in range(0, len(actual), 4)
    )


def _read_ranges(code: CodeObject, function: ImageSymbol, start: int) -> Iterator[tuple[int, int, AccessKind]]:
    """Yield the rows of `function`, moved to the offset `start`."""
    lines = (code.find_source_line(function.offset + offset) or "" for offset in range(0, function.size, 4))
    for line, dwords in groupby(lines):
        end = start + 4 * len(list(dwords))
        if kind := _KINDS.get(line.rpartition(":")[2]):
            yield start, end, kind
        start = end
