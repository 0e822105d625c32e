"""
Finds the stack slots that the threads of a parallel region may access, by an inclusion-based points-to analysis.
It is flow- and context-insensitive, and field-sensitive for the pointer aggregates that hold a region's captures.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.ir.analysis.openmp import CAPTURES, REGION, is_fork
from harness.ir.function import Function
from harness.ir.instruction import LIFETIME_MARKERS, MEMORY_ACCESSES, MEMORY_COPIES, Instruction
from harness.ir.module import Module
from harness.ir.syntax import split_top_level

type MemoryObject = Instruction | None
"""An allocation, or None for all other memory, which any thread can reach."""


class _Location(NamedTuple):
    object: MemoryObject
    offset: int | None
    """In bytes, if known."""


_UNKNOWN = _Location(None, None)
_POINTER_SIZE = 8
_POINTERS = re.compile(r"\{ ptr(, ptr)* \}|\[\d+ x ptr\]")
_NO_ACCESS = (LIFETIME_MARKERS, "@llvm.invariant.", "@llvm.assume", "@__kmpc_free_shared")
# These use their arguments on the calling thread, and capture none.
_LIBRARY = ("@llvm.", "@__kmpc_", "@omp_", "@_FortranA", "@__ocml_", "@printf")
_RETURN_VALUE = "<returned>"


class SharingAnalysis:
    def __init__(self, module: Module, in_regions: set[Function]) -> None:
        self._functions = {function.reference: function for function in module.definitions}
        self._parameters = {function: [name for _, name, _ in function.parameters] for function in module.definitions}
        self._in_regions = in_regions
        self._values: dict[tuple[Function, str], set[_Location]] = defaultdict(set)
        self._memory: dict[MemoryObject, dict[int | None, set[_Location]]] = defaultdict(lambda: defaultdict(set))
        self._memory[None][None].add(_UNKNOWN)
        self._captured = {_UNKNOWN}
        self._accessed: set[_Location] = set()
        for function, parameters in self._parameters.items():
            for name in () if function.is_local else parameters:
                self._values[function, name].add(_UNKNOWN)
        self._changed = True
        while self._changed:
            self._changed = False
            for function in self._parameters:
                for instruction in function.iter_instructions():
                    self._visit_instruction(function, instruction)

    def find_shared_objects(self) -> set[MemoryObject]:
        """Return the objects that a region can reach and accesses, which excludes a `private` variable's original."""
        reachable_objects = {location.object for location in self._find_reachable(self._captured)}
        return reachable_objects & {location.object for location in self._accessed}

    def _merge_into(self, target: set[_Location], additions: set[_Location]) -> None:
        if not additions <= target:
            target |= additions
            self._changed = True

    def _get_points_to(self, function: Function, value: str) -> set[_Location]:
        if value.startswith("%"):
            return self._values[function, value]
        return {_UNKNOWN} if "@" in value else set()

    def _load_pointers(self, locations: Iterable[_Location]) -> set[_Location]:
        return {
            pointee
            for location in locations
            for offset, contents in self._memory[location.object].items()
            if offset is None or location.offset in (None, offset)
            for pointee in contents
        }

    def _store_pointers(self, locations: Iterable[_Location], contents: set[_Location]) -> None:
        for location in list(locations) if contents else ():
            self._merge_into(self._memory[location.object][location.offset], contents)

    def _find_reachable(self, roots: set[_Location]) -> set[_Location]:
        visited_set = frontier = _drop_offsets(roots)
        while frontier := _drop_offsets(self._load_pointers(frontier)) - visited_set:
            visited_set = visited_set | frontier
        return visited_set

    def _record_access(self, function: Function, locations: set[_Location]) -> None:
        if function in self._in_regions:
            self._merge_into(self._accessed, locations)

    def _visit_instruction(self, function: Function, instruction: Instruction) -> None:
        operands = [self._get_points_to(function, operand.value) for operand in instruction.operands]
        opcode, result = instruction.opcode, set[_Location]()
        if opcode == "alloca" or instruction.callee == "@__kmpc_alloc_shared":
            result = {_Location(instruction, 0)}
        elif instruction.callee:
            result = self._visit_call(function, instruction, operands)
        elif opcode in MEMORY_ACCESSES:
            locations = operands.pop(instruction.address_index)
            self._record_access(function, locations)
            if not _is_pointer_access(instruction):
                locations = _drop_offsets(locations)
            self._store_pointers(locations, set().union(*operands))
            result = self._load_pointers(locations)
        elif opcode == "getelementptr":
            offset = _get_field_offset(instruction)
            result = {_Location(base.object, offset if base.offset == 0 else None) for base in operands[0]}
        elif opcode == "ret":
            self._merge_into(self._values[function, _RETURN_VALUE], set().union(*operands))
        elif opcode in ("addrspacecast", "bitcast", "phi", "select", "freeze"):
            result = set().union(*operands)
        elif opcode not in ("icmp", "fcmp"):
            result = _drop_offsets(set().union(*operands))
        if instruction.result:
            self._merge_into(self._values[function, instruction.result], result)

    def _visit_call(self, function: Function, call: Instruction, arguments: list[set[_Location]]) -> set[_Location]:
        name, pointees = call.callee or "", _drop_offsets(set().union(*arguments))
        if is_fork(call):
            self._visit_fork(call, arguments[CAPTURES])
            return set()
        if (callee := self._functions.get(name)) and len(self._parameters[callee]) == len(arguments):
            for parameter, locations in zip(self._parameters[callee], arguments, strict=True):
                self._merge_into(self._values[callee, parameter], locations)
            return self._values[callee, _RETURN_VALUE]
        if name.startswith(_NO_ACCESS):
            return set()
        if name.startswith(MEMORY_COPIES):
            self._record_access(function, pointees)
            self._store_pointers(_drop_offsets(arguments[0]), self._load_pointers(_drop_offsets(arguments[1])))
            return set()
        if name.startswith(_LIBRARY):
            callbacks = [self._functions[reference] for reference in call.globals if reference in self._functions]
            for callback in callbacks:
                for parameter in self._parameters[callback]:
                    self._merge_into(self._values[callback, parameter], set().union(*arguments))
            self._record_access(function, pointees if callbacks else self._find_reachable(pointees))
            return pointees | {_UNKNOWN} if " ptr " in call.text.partition(name)[0] else set()
        self._mark_escaped(pointees)
        return {_UNKNOWN}

    def _visit_fork(self, call: Instruction, captures: set[_Location]) -> None:
        """The runtime copies the captures on the forking thread, so their array is not itself shared."""
        captured_pointers = self._load_pointers(_drop_offsets(captures))
        region = self._functions.get(call.operands[REGION].value)
        if not region:
            self._mark_escaped(captured_pointers)
            return
        self._merge_into(self._captured, captured_pointers)
        for index, parameter in enumerate(self._parameters[region][2:]):
            fields = {_Location(base.object, index * _POINTER_SIZE if base.offset == 0 else None) for base in captures}
            self._merge_into(self._values[region, parameter], self._load_pointers(fields))

    def _mark_escaped(self, locations: set[_Location]) -> None:
        """Mark `locations` as shared, since external code may contain a parallel region."""
        reached_locations = self._find_reachable(locations)
        self._store_pointers({_UNKNOWN}, reached_locations)
        self._merge_into(self._accessed, reached_locations)


def _drop_offsets(locations: Iterable[_Location]) -> set[_Location]:
    return {_Location(location.object, None) for location in locations}


def _is_pointer_access(access: Instruction) -> bool:
    return re.search(r"(?:^store|= load) (?:atomic |volatile )*ptr\b", access.text) is not None


def _get_field_offset(gep: Instruction) -> int | None:
    indices = [operand.value for operand in gep.operands[1:]]
    if not indices or not all(index.isdigit() for index in indices):
        return None
    element = re.sub(r".*? = getelementptr (?:inbounds |nusw |nuw )*", "", split_top_level(gep.text, ", ")[0], count=1)
    if element == "i8":
        return int(indices[0])
    if element == "ptr" or (_POINTERS.fullmatch(element) and indices[0] == "0"):
        return int(indices[-1]) * _POINTER_SIZE
    return None
