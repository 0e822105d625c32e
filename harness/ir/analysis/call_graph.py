"""Call graph queries."""

import re

from harness.ir.analysis.graph import search_depth_first
from harness.ir.function import Function
from harness.ir.module import Module
from harness.ir.syntax import GLOBAL, NAME

_REFERENCE = re.compile(rf'(@{NAME})(\(?)|"[^"]*"')


def find_callable_functions(ir: str) -> dict[str, str]:
    """Map name to linkage for each definition that is external, address-taken, or called by one of those."""
    # Reading only the lines that can name a function is several times as fast.
    module = Module("\n".join(line for line in ir.split("\n") if "@" in line or line == "}"))
    functions = {function.reference: function for function in module.definitions}
    roots = [function for function in functions.values() if not function.is_local]
    callees: dict[Function, list[Function]] = {function: [] for function in functions.values()}
    for item in (*module.globals, *functions.values()):
        for reference, is_call in _REFERENCE.findall(str(item)):
            if reference in functions:
                (callees[item] if is_call and isinstance(item, Function) else roots).append(functions[reference])
    reachable_functions, _ = search_depth_first(roots, callees)
    return {function.name: function.linkage for function in functions.values() if function in reachable_functions}


def find_possible_callees(module: Module) -> dict[Function, list[Function]]:
    """Map each definition to its callees. An indirect or external call may reach any address-taken function."""
    definitions = {function.reference: function for function in module.definitions}
    address_taken_names = [name for variable in module.globals for name in GLOBAL.findall(variable.text)]
    callees: dict[Function, list[Function]] = {function: [] for function in definitions.values()}
    unknown_callers = set()
    for function in definitions.values():
        for instruction in function.iter_instructions():
            callee = instruction.callee
            global_names = list(instruction.globals)
            if callee in definitions:
                callees[function].append(definitions[callee])
                global_names.remove(callee)
            elif callee and callee != "asm" and not callee.startswith("@llvm."):
                unknown_callers.add(function)
            address_taken_names += global_names
    targets = [definitions[name] for name in dict.fromkeys(address_taken_names) if name in definitions]
    for function in unknown_callers:
        callees[function] += [target for target in targets if not target.is_kernel]
    return callees
