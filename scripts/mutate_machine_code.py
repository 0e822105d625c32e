"""Measures the simulator's checks: weakens one executed wait, `s_nop`, cache operation or scope bit at a time."""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import islice, zip_longest
from random import Random
from typing import NamedTuple

from mutation.corpus import CorpusSize, Program, compile_corpus
from mutation.mutants import Mutant, MutantKind, list_mutants
from mutation.redundancy import Rule, find_redundancy_rule

from harness.amdgcn.printer import format_instruction
from harness.amdgcn.target import TARGETS
from harness.core.results import Fault, Outcome

REQUIRED_PERCENT = 98
CONTEXT_LENGTH = 6


class Verdict(StrEnum):
    CAUGHT = "caught"
    REDUNDANT = "redundant"
    MISSED = "missed"


class MutantResult(NamedTuple):
    mutant: Mutant
    fault: Fault | None
    rule: Rule | None

    @property
    def verdict(self) -> Verdict:
        if self.fault and self.fault.outcome not in (Outcome.UNSUPPORTED, Outcome.TIMEOUT):
            return Verdict.CAUGHT
        return Verdict.REDUNDANT if self.rule else Verdict.MISSED


def draw_mutants(programs: Sequence[Program], kinds: Sequence[MutantKind], random: Random) -> Iterator[Mutant]:
    """Take each of `kinds` in turn, and within a kind each program in turn, so that long programs do not dominate."""
    queues = defaultdict[MutantKind, defaultdict[Program, list[Mutant]]](lambda: defaultdict(list))
    for program in random.sample(programs, len(programs)):
        mutants = list(list_mutants(program))
        for mutant in random.sample(mutants, len(mutants)):
            queues[mutant.kind][program].append(mutant)
    return interleave([list(interleave(list(queues[kind].values()))) for kind in kinds])


def interleave(queues: Sequence[Sequence[Mutant]]) -> Iterator[Mutant]:
    return (mutant for row in zip_longest(*queues) for mutant in row if mutant)


def format_mutant(mutant: Mutant) -> str:
    """Return the edit, with the instructions around its first execution."""
    program, target = mutant.program, mutant.program.code.target
    steps, index = next(
        (steps, index)
        for steps in program.waves.values()
        for index, step in enumerate(steps)
        if step.offset == mutant.offset
    )
    replacement = "; ".join(format_instruction(instruction, target) for instruction in mutant.decode_replacement())
    lines = [f"{target.name} {mutant.kind} in {program.name}"]
    for step in steps[max(index - CONTEXT_LENGTH, 0) : index + CONTEXT_LENGTH + 1]:
        text = f"{step.offset:#06x}  {format_instruction(step.instruction, target)}"
        lines.append(f"  => {text}    becomes: {replacement}" if step is steps[index] else f"     {text}")
    return "\n".join(lines)


def measure_target(target: str, arguments: argparse.Namespace) -> list[MutantResult]:
    random, programs = Random(arguments.seed), []
    for program in compile_corpus(target, CorpusSize(arguments.cases, arguments.fuzz, arguments.litmus), random):
        if fault := program.find_fault(program.code):
            print(f"excluded: {target} {program.name}: {fault.outcome}: {fault.message}", file=sys.stderr)
        else:
            program.record_trace()
            programs.append(program)
    results = []
    for mutant in islice(draw_mutants(programs, arguments.kind or list(MutantKind), random), arguments.count):
        result = MutantResult(mutant, mutant.program.find_fault(mutant.patch_code()), find_redundancy_rule(mutant))
        results.append(result)
        if result.verdict is Verdict.MISSED:
            print(f"missed: {format_mutant(mutant)}", file=sys.stderr)
        elif result.fault and result.rule and arguments.disputed:
            print(f"disputed: {format_mutant(mutant)}\n  {result.rule}\n  {result.fault.message}", file=sys.stderr)
    return results


def count_verdicts(results: Sequence[MutantResult]) -> dict[str, Counter[str]]:
    return {kind: Counter(result.verdict for result in results if result.mutant.kind is kind) for kind in MutantKind}


def compute_percent(results: Sequence[MutantResult]) -> float:
    return 100 * sum(result.verdict is not Verdict.MISSED for result in results) / max(len(results), 1)


def print_tables(results_by_target: dict[str, list[MutantResult]]) -> None:
    print(f"| Target | {' | '.join(MutantKind)} | Caught or redundant |\n|{'---|' * (len(MutantKind) + 2)}")
    for target, results in results_by_target.items():
        cells = [" / ".join(str(counts[verdict]) for verdict in Verdict) for counts in count_verdicts(results).values()]
        print(f"| `{target}` | {' | '.join(cells)} | {compute_percent(results):.1f}% of {len(results)} |")
    print("\nEach cell is caught / redundant / missed. Redundant mutants, by rule:")
    results = [result for results in results_by_target.values() for result in results]
    for rule, count in Counter(result.rule for result in results if result.verdict is Verdict.REDUNDANT).most_common():
        print(f"{count:6}  {rule}")
    print(f"Caught although a rule applies: {sum(bool(result.fault and result.rule) for result in results)}")


def run_cli() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=TARGETS, help="repeatable; the default is every target")
    parser.add_argument("--kind", action="append", type=MutantKind, choices=list(MutantKind), help="repeatable")
    parser.add_argument("--count", type=int, default=300, help="mutants for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=20, help="bundled cases; one variant of each is used")
    parser.add_argument("--fuzz", type=int, default=30, help="fuzz programs")
    parser.add_argument("--litmus", type=int, default=99, help="litmus kernels")
    parser.add_argument("--disputed", action="store_true", help="print the caught mutants that a rule calls redundant")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    arguments = parser.parse_args()
    results_by_target = {target: measure_target(target, arguments) for target in arguments.target or TARGETS}
    if arguments.json:
        print(json.dumps({target: count_verdicts(results) for target, results in results_by_target.items()}))
    else:
        print_tables(results_by_target)
    return int(any(compute_percent(results) < REQUIRED_PERCENT for results in results_by_target.values()))


if __name__ == "__main__":
    sys.exit(run_cli())
