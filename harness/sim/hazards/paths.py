"""Finds the control-flow paths that break a hazard rule. Only the instructions on them stop at run time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.instruction import MCInst
from harness.amdgcn.operand_codes import sign_extend
from harness.amdgcn.target import Target
from harness.sim.hazards.footprint import build_footprint
from harness.sim.hazards.rules import INDIRECT_JUMPS, RESOLVED, count_wait_states, get_rules

_NO_FALL_THROUGH = ("s_branch", "s_endpgm", *INDIRECT_JUMPS)
_UINT64_MASK = (1 << 64) - 1


class Effects(NamedTuple):
    """An instruction's bit sets and the distance that it adds, each indexed by rule."""

    produces: tuple[int, ...]
    consumes: tuple[int, ...]
    distances: tuple[int, ...]
    summary: bytes
    """Those three as `uint64`, with the bit sets folded to 64 bits."""
    falls_through: bool = False
    branch_bytes: int | None = None
    """The distance from a direct branch to its target."""
    is_indirect: bool = False
    is_call: bool = False


def _fold_bits(bits: int) -> int:
    folded_bits = 0
    while bits:
        folded_bits |= bits & _UINT64_MASK
        bits >>= 64
    return folded_bits


def compute_effects(instruction: MCInst | None, target: Target) -> Effects:
    rules = [rule for rule, _ in get_rules(target)]
    if instruction is None:
        zeros = (0,) * len(rules)
        return Effects(zeros, zeros, (RESOLVED,) * len(rules), bytes(24 * len(rules)))
    footprint, mnemonic = build_footprint(instruction), instruction.mnemonic
    produced_bits = tuple([rule.produces(footprint) for rule in rules])
    consumed_bits = tuple([rule.consumes(footprint) for rule in rules])
    distances = tuple([rule.count_distance(footprint) for rule in rules])
    summary = np.array(
        [bits and _fold_bits(bits) for bits in produced_bits + consumed_bits] + [*distances], np.uint64
    ).tobytes()
    branch_bytes = None
    if mnemonic.startswith(("s_branch", "s_cbranch_", "s_call_")):
        branch_bytes = 4 + 4 * sign_extend(instruction.modifiers.get("simm16", 0), 16)
    falls_through, is_call = mnemonic not in _NO_FALL_THROUGH, mnemonic in ("s_swappc_b64", "s_call_b64")
    is_indirect = mnemonic in INDIRECT_JUMPS and branch_bytes is None
    return Effects(produced_bits, consumed_bits, distances, summary, falls_through, branch_bytes, is_indirect, is_call)


class PathFinder:
    """An indirect call may reach any function's entry, and an indirect jump also any call's return address."""

    def __init__(
        self,
        forms: Sequence[Effects],
        form_indices: NDArray[np.uint32],
        offsets: NDArray[np.uint32],
        entries: list[int],
    ) -> None:
        """`entries` contains the offsets of the functions that can be called."""
        self._forms, self._form_indices = forms, form_indices
        flags = [(form.falls_through, form.is_indirect, form.is_call, form.branch_bytes is not None) for form in forms]
        self._falls_through, self._is_indirect, self._is_call, is_branch = np.array(flags, bool)[form_indices].T
        self._branches = np.flatnonzero(is_branch)
        displacements = np.array([form.branch_bytes or 0 for form in forms], np.int64)[form_indices[self._branches]]
        self._targets = np.searchsorted(offsets, offsets[self._branches] + displacements).clip(max=len(offsets) - 1)
        self._target_by_branch = dict(zip(self._branches.tolist(), self._targets.tolist(), strict=True))
        self._entries = np.flatnonzero(np.isin(offsets, entries))
        self._landings = np.union1d(self._entries, np.flatnonzero(self._is_call) + 1)

    def find_probes(self, target: Target) -> frozenset[int]:
        """Returns the indices of the instructions on a hazardous path, and of the successors of their branches."""
        data = b"".join(form.summary for form in self._forms)
        summaries = np.frombuffer(data, np.uint64).reshape(len(self._forms), 3, -1)
        probes: set[int] = set()
        for rule_index, (rule, required_distance) in enumerate(get_rules(target)):
            columns = summaries[:, :, rule_index].T
            if not (columns[0].any() and columns[1].any()):
                continue
            produced_bits, consumed_bits, distances = columns[:, self._form_indices]
            if rule.count_distance is count_wait_states:
                produced_bits = produced_bits & self._propagate_consumers(consumed_bits, distances, required_distance)
            for producer in np.flatnonzero(produced_bits).tolist():
                probes |= self._trace_producer(producer, rule_index, required_distance)
        branches = probes & self._target_by_branch.keys()
        return frozenset(probes.union(*map(self._get_successors, branches)))

    def _propagate_consumers(
        self, consumes: NDArray[np.uint64], distances: NDArray[np.uint64], required_distance: int
    ) -> NDArray[np.uint64]:
        """Returns, by instruction, the folded bits that are consumed within `required_distance` states after it."""
        windows: list[NDArray[np.uint64]] = []
        for _ in range(required_distance):
            reachable_bits = consumes.copy()
            for distance, window in enumerate(reversed(windows), 1):
                reachable_bits |= window * (distances == distance)
            window = np.roll(reachable_bits, -1) * self._falls_through
            window[self._branches] |= reachable_bits[self._targets]
            window[self._is_indirect] |= np.bitwise_or.reduce(reachable_bits[self._landings])
            windows.append(window)
        return windows[-1]

    def _get_successors(self, index: int) -> Iterable[int]:
        if self._is_indirect[index]:
            return map(int, self._entries if self._is_call[index] else self._landings)
        successors = [index + 1] if self._falls_through[index] else []
        return [*successors, self._target_by_branch[index]] if index in self._target_by_branch else successors

    def _trace_producer(self, producer: int, rule_index: int, required_distance: int) -> set[int]:
        """Returns the instructions on the paths from `producer` to a consumer that is too close."""
        bits = self._forms[self._form_indices[producer]].produces[rule_index]
        # A node is an instruction and the distance after it.
        worklist = [(producer, 0)]
        predecessors: dict[tuple[int, int], list[tuple[int, int]]] = {(producer, 0): []}
        consumers, path_ends = set(), []
        while worklist:
            node = worklist.pop()
            for index in self._get_successors(node[0]):
                effects = self._forms[self._form_indices[index]]
                if effects.consumes[rule_index] & bits:
                    consumers.add(index)
                    path_ends.append(node)
                elif (distance := node[1] + effects.distances[rule_index]) < required_distance:
                    if (index, distance) not in predecessors:
                        worklist.append((index, distance))
                    predecessors.setdefault((index, distance), []).append(node)
        path_nodes = set()
        while path_ends:
            if (node := path_ends.pop()) not in path_nodes:
                path_nodes.add(node)
                path_ends += predecessors[node]
        return consumers | {index for index, _ in path_nodes}
