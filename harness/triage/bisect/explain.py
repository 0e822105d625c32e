"""Recompiles both sides of a transition in LLVM's pipeline, to confirm it and to diff the culprit pass."""

from harness.core.options import CompileOptions
from harness.core.results import Fault
from harness.triage.bisect.diff import diff_modules, diff_texts
from harness.triage.bisect.evaluation import BisectionPoint, BisectPredicate, PointCache
from harness.triage.bisect.log import IrDump, OptBisectEntry, parse_dumps
from harness.triage.bisect.mir import SuspectInstruction, find_instruction_origin, trace_change
from harness.triage.bisect.pass_names import find_pass_argument
from harness.triage.bisect.results import CulpritPass, PassStage
from harness.triage.bisect.search import Transition
from harness.triage.bisect.steps import Phase, StepSequence, add_arguments, get_log
from harness.triage.machine_code import disassemble_function

_MAX_CODE_DIFF_LINES = 40


def explain_transition(
    points: PointCache, steps: StepSequence, predicate: BisectPredicate, transition: Transition
) -> CulpritPass:
    phase = steps.get_phase(transition.high)
    unknown_entry = OptBisectEntry(transition.high, "unknown", None, in_backend=phase == "codegen")
    entry = steps.get_entry(transition.high) or unknown_entry
    name = find_pass_argument(entry, points.variant.compile)
    new_points = PointCache(points.variant)

    def rebuild_point(position: int) -> BisectionPoint:
        # The backend also dumps after a skipped pass. The middle end does not, so the high side dumps both texts.
        options = steps.get_quiet_options(position)
        if entry.in_backend or position == transition.high:
            options = add_arguments(steps.get_options(position), phase, *_get_print_arguments(entry, name))
        if phase == "optimize" and not predicate.patterns:
            options = enable_mir_dumps(options, steps.get_point(position).fault)  # Saves a backend run.
        return new_points.get_point(options)

    low_point, high_point = rebuild_point(transition.low), rebuild_point(transition.high)
    stage: PassStage = "codegen" if entry.in_backend else "middle-end"
    is_confirmed = predicate.confirm_transition(transition, low_point, high_point)
    culprit = CulpritPass(predicate, name or entry.name, stage, entry.function, transition, steps.count, is_confirmed)

    low_dumps, high_dumps = (_get_backend_dumps(point, phase, entry, name) for point in (low_point, high_point))
    if entry.in_backend:
        texts = [dumps[0].text for dumps in (low_dumps, high_dumps) if dumps]
    else:
        texts = _get_ir_texts(low_point, high_point, phase, entry)
    if len(texts) == 2 and entry.function:
        culprit.diff = diff_texts(*texts)
    elif len(texts) == 2:
        changed_names, culprit.diff = diff_modules(texts[0], texts[1], culprit.is_tracked_function)
        culprit.function = changed_names[0] if changed_names else None

    if predicate.patterns:
        culprit.fault = high_point.compile_fault or low_point.compile_fault
        return culprit
    culprit.fault = high_point.fault or low_point.fault
    culprit.code_diff = diff_machine_code(low_point, high_point, culprit.function)
    bad_point, position = (high_point, transition.high) if high_point.fault else (low_point, transition.low)
    traced_point = bad_point
    if phase != "optimize":
        traced_point = points.get_point(enable_mir_dumps(steps.get_options(position), bad_point.fault))
    culprit.suspect = find_fault_origin(traced_point)
    if not culprit.suspect and entry.function and low_dumps and high_dumps:
        good_dumps, bad_dumps = (low_dumps, high_dumps) if high_point.fault else (high_dumps, low_dumps)
        culprit.suspect = trace_change(good_dumps[0], bad_dumps, entry.function)
    return culprit


def enable_mir_dumps(options: CompileOptions, fault: Fault | None) -> CompileOptions:
    """Make the backend dump the function of `fault` after each pass that changes it."""
    if not fault or fault.function is None:
        return options
    return add_arguments(options, "codegen", "-print-changed=quiet", f"-filter-print-funcs={fault.function}")


def find_fault_origin(traced_point: BisectionPoint) -> SuspectInstruction | None:
    """Find the backend pass that created the faulting instruction. `traced_point` is built with `enable_mir_dumps`."""
    fault = traced_point.fault
    if not fault or fault.function is None or fault.offset is None:
        return None
    dumps = parse_dumps(get_log(traced_point, "codegen") or "")
    listing = disassemble_function(traced_point.code.code_object, fault.function)
    return find_instruction_origin(dumps, fault.function, listing, fault.offset)


def diff_machine_code(low_point: BisectionPoint, high_point: BisectionPoint, function: str | None) -> list[str]:
    """Diff the disassembly of `function`. Empty if the diff is too long to isolate an instruction."""
    if function is None or low_point.compile_fault or high_point.compile_fault:
        return []
    listings = (disassemble_function(point.code.code_object, function) for point in (low_point, high_point))
    old_code, new_code = (list(listing.values()) for listing in listings)
    if abs(len(old_code) - len(new_code)) > _MAX_CODE_DIFF_LINES:
        return []
    lines = diff_texts("\n".join(old_code), "\n".join(new_code))
    return lines if len(lines) <= _MAX_CODE_DIFF_LINES else []


def _get_print_arguments(entry: OptBisectEntry, name: str | None) -> list[str]:
    if name is None:
        return []
    function_filter = [f"-filter-print-funcs={entry.function}"] if entry.function else []
    print_before = "-print-changed=quiet" if entry.in_backend else f"-print-before={name}"
    return [f"-print-after={name}", print_before, *function_filter]


def _get_backend_dumps(point: BisectionPoint, phase: Phase, entry: OptBisectEntry, name: str | None) -> list[IrDump]:
    """Return the dump after the pass `name` at `entry`, and all later dumps. Empty in the middle end."""
    log = get_log(point, phase) if entry.in_backend else None
    dumps = [dump for dump in parse_dumps(log or "") if dump.step_number >= entry.number]
    return next((dumps[index:] for index, dump in enumerate(dumps) if dump.name == name), [])


def _get_ir_texts(
    low_point: BisectionPoint, high_point: BisectionPoint, phase: Phase, entry: OptBisectEntry
) -> list[str]:
    """Return the IR before and after `entry`, or both optimized modules if LLVM did not dump both."""
    dumps = parse_dumps(get_log(high_point, phase) or "")
    texts = [dump.text for dump in dumps if dump.step_number == entry.number][:2]
    if len(texts) == 2 or low_point.compile_fault or high_point.compile_fault:
        return texts
    return [low_point.build.optimized_ir, high_point.build.optimized_ir]
