"""Device code, whether a build produces it or the input already is a code object."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.metadata import FunctionMetadata, read_function_metadata
from harness.compiler.build import Build
from harness.core.cache import CacheStore, get_or_compute_bytes
from harness.core.file_types import FileType, detect_file_type
from harness.core.options import CompileOptions
from harness.errors import InputError
from harness.passes import find_pass


class DeviceCode:
    """With a `build`, each property compiles on first use, and may raise FaultError. Otherwise `data` is the code."""

    def __init__(self, build: Build | None, data: bytes = b"") -> None:
        self.build, self._data = build, data

    @cached_property
    def code_object(self) -> CodeObject:
        return (
            CodeObject(self.build.code, self.build.store)
            if self.build
            else CodeObject(self._data, get_or_compute_bytes)
        )

    @property
    def input_functions(self) -> Collection[str]:
        return self.build.input_functions if self.build else self.metadata.keys()

    @cached_property
    def metadata(self) -> Mapping[str, FunctionMetadata]:
        return self.build.metadata if self.build else read_function_metadata(self.code_object)


def open_device_code(data: bytes, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> DeviceCode:
    """`data` is IR, bitcode or a code object."""
    if options.flags or options.device_runtime == "toolchain":
        option = f"flags '{' '.join(options.flags)}'" if options.flags else "device_runtime 'toolchain'"
        raise InputError(f"{option} applies only to a C, C++ or Fortran application")
    if detect_file_type(data) is not FileType.CODE_OBJECT:
        return get_shared_build(Build, data, options, store)
    reject_compile_options(options, "a code object")
    code = _open_code_object(data)
    if (target := code.code_object.target.name) != options.target:
        raise InputError(f"the code object is for {target}, but target is {options.target}")
    return code


@lru_cache(maxsize=32)
def _open_code_object(data: bytes) -> DeviceCode:
    return DeviceCode(None, data)


def get_shared_build[Input](
    create_build: Callable[[Input, CompileOptions, CacheStore], Build],
    source: Input,
    options: CompileOptions,
    store: CacheStore,
) -> DeviceCode:
    """With the default `store`, recent calls with equal arguments share one build."""
    if store is not get_or_compute_bytes:
        return DeviceCode(create_build(source, options, store))
    # An edited pass file gives a new class, and therefore a new key.
    pass_classes: list[type] = [type(find_pass(spec)) for spec in options.passes]
    return _create_shared_build(create_build, source, options, *pass_classes)


@lru_cache(maxsize=32)
def _create_shared_build(
    create_build: Callable[..., Build], source: object, options: CompileOptions, *_: type
) -> DeviceCode:
    return DeviceCode(create_build(source, options, get_or_compute_bytes))


def reject_compile_options(options: CompileOptions, input_type: str) -> None:
    """Raise `InputError` if `options` sets anything but the target, since a precompiled input would ignore it."""
    if options != replace(CompileOptions(), target=options.target):
        raise InputError(f"{input_type} is already compiled, so -O, --passes and other compile options do not apply")
