"""Compiles generated IR to machine code for this host, and loads it."""

from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import Any

import llvmlite
from llvmlite import binding as llvm

_library_ids = count()
_libraries: list[Any] = []


@cache
def get_host_identity() -> tuple[str, str, str]:
    return llvmlite.__version__, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def has_mask_registers() -> bool:
    return "+avx512f" in get_host_identity()[2]


@cache
def _get_target_machine(level: int = 2) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    _, cpu, features = get_host_identity()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=level, reloc="pic", codemodel="small")


@cache
def _get_linker() -> Any:
    _get_target_machine()
    return llvm.create_lljit_compiler(use_jit_link=True)


def compile_for_host(text: str, *, optimize: bool = True) -> bytes:
    target_machine = _get_target_machine(2 if optimize else 0)
    # The parser takes default alignments from the data layout.
    module = llvm.parse_assembly(f'target datalayout = "{target_machine.target_data}"\n{text}', llvm.create_context())
    module.triple = target_machine.triple
    module.verify()
    if not optimize:
        return bytes(target_machine.emit_object(module))
    # The generated code is already vectorized, so it needs only cleanup passes.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(target_machine, llvm.create_pipeline_tuning_options(2)))
    return bytes(target_machine.emit_object(module))


def load_object(code: bytes, names: Iterable[str], *, keep_alive: list[Any] = _libraries) -> dict[str, int]:
    """Links `code` and returns the address of each of `names`. It stays mapped while the list `keep_alive` exists."""
    symbols = list(names)
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in symbols:
        library.export_symbol(name)
    linked_library = library.link(_get_linker(), f"library{next(_library_ids)}")
    keep_alive.append(linked_library)
    return {name: linked_library[name] for name in symbols}
