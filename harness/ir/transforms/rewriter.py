"""The interface through which passes edit a function, modelled on MLIR's `RewriterBase`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from harness.ir.analysis.control_flow import ControlFlow
from harness.ir.function import Block, Function
from harness.ir.instruction import Instruction
from harness.ir.module import Module
from harness.ir.naming import NameAllocator


class Rewriter:
    """Edits one function. A new instruction may be given as text. After editing a list directly, create a new one."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        parameters = (parameter.value for parameter in function.parameters)
        blocks = (block.name for block in function.blocks)
        self.names = NameAllocator([*module.types, *parameters, *blocks, *function.definitions()])
        self.create_unique_name = self.names.create_unique_name
        self._parents = function.parents()
        self._users: dict[str, list[Instruction]] = defaultdict(list)
        self._unindexed = list(self._parents)  # Added to `_users` on demand, since few passes need it.
        self._substituted: dict[Instruction, Instruction] = {}

    def parse_lines(self, *lines: Instruction | str) -> list[Instruction]:
        return [Instruction(line, self.module.types) if isinstance(line, str) else line for line in lines]

    def walk_instructions(self) -> Iterator[Instruction]:
        """Yield the instructions present at the start, with their current operands, except those erased since."""
        for instruction in list(self.function.iter_instructions()):
            while instruction in self._substituted:
                instruction = self._substituted[instruction]
            if instruction in self._parents:
                yield instruction

    def replace_instruction(self, old: Instruction, *lines: Instruction | str) -> list[Instruction]:
        """Replace `old` with `lines`, and return `lines` parsed. Uses refer to names, so they are not updated."""
        if old not in self._parents:
            raise ValueError(f"instruction '{old.text}' is not in function {self.function.reference}")
        instructions, block = self.parse_lines(*lines), self._parents.pop(old)
        block.splice_instructions(old, instructions)
        self._register_instructions(block, instructions)
        return instructions

    def erase_instructions(self, *instructions: Instruction) -> None:
        for instruction in instructions:
            self.replace_instruction(instruction)

    def insert_before(self, anchor: Instruction, *lines: Instruction | str) -> list[Instruction]:
        return self.replace_instruction(anchor, *lines, anchor)[:-1]

    def insert_after(self, anchor: Instruction, *lines: Instruction | str) -> list[Instruction]:
        return self.replace_instruction(anchor, anchor, *lines)[1:]

    def insert_at_start(self, block: Block, *lines: Instruction | str) -> list[Instruction]:
        """Insert `lines` after the phis of `block`."""
        return self.insert_before(next(anchor for anchor in block.instructions if anchor.opcode != "phi"), *lines)

    def insert_at_entry(self, *lines: Instruction | str) -> list[Instruction]:
        """Insert `lines` after the constant-size allocas that start the entry block."""
        entry = self.function.blocks[0].instructions
        return self.insert_before(next(anchor for anchor in entry if anchor.opcode != "alloca" or anchor.uses), *lines)

    def move_before(self, anchor: Instruction, *instructions: Instruction) -> None:
        self.erase_instructions(*instructions)
        self.insert_before(anchor, *instructions)

    def move_to_start(self, block: Block, *instructions: Instruction) -> None:
        self.erase_instructions(*instructions)
        self.insert_at_start(block, *instructions)

    def replace_all_uses(self, name: str, value: str) -> None:
        """Make every user of the local `name`, debug records included, use `value`."""
        while self._unindexed:
            for used_name in (user := self._unindexed.pop()).uses:
                self._users[used_name].append(user)
        self._substitute_operands(self._users.pop(name, ()), {name: value})

    def insert_block(self, previous: Block, name: str, *lines: Instruction | str) -> Block:
        """Add a block after `previous`, with a unique name derived from `name`."""
        block = Block(self.create_unique_name(name), self.parse_lines(*lines))
        self.function.blocks.insert(self.function.blocks.index(previous) + 1, block)
        self._register_instructions(block, block.instructions)
        return block

    def split_block(self, first: Instruction, name: str) -> Block:
        """Move `first` and the rest of its block to a new block, branch to that block, and return it."""
        block = self._parents[first]
        index = block.instructions.index(first)
        tail = self.insert_block(block, name, *block.instructions[index:])
        block.instructions[index:] = self.parse_lines(f"br label {tail.name}")
        self._register_instructions(block, [block.terminator])
        for successor in (target for target in self.function.blocks if target.name in tail.terminator.successors):
            self._substitute_operands(successor.phis, {block.name: tail.name})
        return tail

    def erase_blocks(self, blocks: Collection[Block]) -> None:
        """Also erases the debug records of the values that `blocks` define. Branches and phis are not updated."""
        values, block_set = ({member.result for block in blocks for member in block.instructions}, set(blocks))
        self.function.blocks[:] = [block for block in self.function.blocks if block not in block_set]
        self._parents = self.function.parents()
        records = (instruction for instruction in self._parents if instruction.is_debug_record)
        self.erase_instructions(*(record for record in records if values.intersection(record.uses)))

    def remove_unreachable_blocks(self) -> None:
        live_blocks = ControlFlow(self.function).reachable
        if orphans := {block.name: block for block in self.function.blocks if block not in live_blocks}:
            self.erase_blocks(orphans.values())
            for phi in (phi for block in live_blocks for phi in block.phis):
                self.replace_instruction(phi, phi.rebuild_phi(pair for pair in phi.incoming if pair[1] not in orphans))

    def _register_instructions(self, block: Block, instructions: list[Instruction]) -> None:
        self._parents.update(dict.fromkeys(instructions, block))
        self._unindexed += instructions

    def _substitute_operands(self, users: Iterable[Instruction], values: Mapping[str, str]) -> None:
        for user in filter(self._parents.__contains__, users):
            (self._substituted[user],) = self.replace_instruction(user, user.replacing(values))
