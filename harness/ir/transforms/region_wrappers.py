"""Builds the function through which a generic-mode worker enters a parallel region."""

from harness.ir.transforms.generic_slots import create_generic_slot
from harness.ir.transforms.outlining import create_function
from harness.ir.transforms.rewriter import Rewriter


def create_region_wrapper(rewriter: Rewriter, region: str, capture_count: int) -> str:
    """Add a function that fetches the captures from the runtime and calls `region`. Returns its reference."""
    rewriter.module.declare_functions("void @__kmpc_get_shared_variables(ptr)")
    reference = rewriter.module.create_name_allocator().create_unique_name(region, ".wrapper")
    level, thread = map(rewriter.create_unique_name, ("%level", "%thread"))
    code: list[str] = []
    arguments = [create_generic_slot(rewriter, name, "i32", code) for name in ("%thread.num", "%bound.thread")]
    slot = create_generic_slot(rewriter, "%shared", "ptr", code)
    code += [f"store i32 {thread}, ptr {arguments[0]}", f"store i32 0, ptr {arguments[1]}"]
    if capture_count:
        captures = rewriter.create_unique_name("%captures")
        code += [f"call void @__kmpc_get_shared_variables(ptr {slot})", f"{captures} = load ptr, ptr {slot}"]
        for index in range(capture_count):
            element, value = rewriter.create_unique_name("%element"), rewriter.create_unique_name("%capture")
            code.append(f"{element} = getelementptr inbounds ptr, ptr {captures}, i32 {index}")
            code.append(f"{value} = load ptr, ptr {element}")
            arguments.append(value)
    code.append(f"call void {region}({', '.join(f'ptr {value}' for value in arguments)})")
    wrapper = create_function(rewriter, f"{reference}(i16 {level}, i32 {thread})")
    Rewriter(rewriter.module, wrapper).insert_at_entry(*code)
    return reference
