"""Identifies an input file, so that one of the wrong type is a usage error rather than a verdict."""

import re
from collections.abc import Collection
from enum import StrEnum
from pathlib import PurePath

from harness.errors import InputError


class FileType(StrEnum):
    """Each value completes the sentence "FILE is ..."."""

    IR = "LLVM IR"
    BITCODE = "LLVM bitcode"
    CODE_OBJECT = "an AMDGPU code object"
    ASSEMBLY = "assembly"
    MIR = "machine IR"
    SOURCE = "C, C++ or Fortran source"
    KERNEL_SOURCE = "HIP, CUDA or OpenCL source"
    HOST_BINARY = "a host executable or object"
    OFFLOAD_BUNDLE = "an offload bundle"
    ARCHIVE = "an archive or a compressed file"
    SPIRV = "a SPIR-V module"
    CASE = "a YAML case file"
    TEMPLATE = "a Jinja template"
    JSON = "a JSON file"
    SCRIPT = "a script"
    BINARY = "binary data of an unknown format"
    EMPTY = "empty"


IR_TYPES = (FileType.IR, FileType.BITCODE)
DEVICE_CODE_TYPES = (*IR_TYPES, FileType.CODE_OBJECT)

_MAGIC_NUMBERS = {
    rb"BC\xc0\xde|\xde\xc0\x17\x0b": FileType.BITCODE,
    # A truncated header goes to the code object reader, which reports it.
    rb"\x7fELF(.{14}\xe0\x00|.{0,15}\Z)": FileType.CODE_OBJECT,
    rb"\x7fELF": FileType.HOST_BINARY,
    rb"__CLANG_OFFLOAD_BUNDLE__|CCOB|\x10\xff\x10\xad": FileType.OFFLOAD_BUNDLE,
    rb"!<(arch|thin)>|\x1f\x8b|PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd": FileType.ARCHIVE,
    rb"\x03\x02\x23\x07": FileType.SPIRV,
    rb"#!": FileType.SCRIPT,
    rb"\s*\Z": FileType.EMPTY,
    rb"[^\0]*\0": FileType.BINARY,
}
_TEXT_SIGNATURES = {
    rb"--- \|\s|body: +\|\s": FileType.MIR,
    rb"[ \t]*(define\s[^@]*@|target\s+triple\s*=)": FileType.IR,
    rb"[ \t]*\.(amdgcn_target|amdhsa_kernel|globl)\s": FileType.ASSEMBLY,
    rb"#[ \t]*(include|pragma)\s": FileType.SOURCE,
}
_SUFFIXES = {
    r"s|asm": FileType.ASSEMBLY,
    r"mir": FileType.MIR,
    r"[ch](pp|xx|\+\+)?|cc|f(90|95|03|08|18)?": FileType.SOURCE,
    r"hip|cu|cl": FileType.KERNEL_SOURCE,
    r"ya?ml": FileType.CASE,
    r"j2": FileType.TEMPLATE,
    r"py|sh": FileType.SCRIPT,
    r"json": FileType.JSON,
    r"ll": FileType.IR,
    r"bc": FileType.BITCODE,
    r"hsaco|co|o": FileType.CODE_OBJECT,
}
_SUFFIX_PRECEDENCE_TYPES = (FileType.SOURCE, FileType.KERNEL_SOURCE, FileType.CASE, FileType.TEMPLATE, FileType.SCRIPT)
"""Files of these types may embed IR or assembly, so the suffix takes precedence over the content."""
_HINTS = {
    FileType.ASSEMBLY: "assemble it with llvm-mc, or read its metadata with 'harness inspect'",
    FileType.MIR: "compile it with llc -filetype=obj",
    FileType.SOURCE: "run it with 'harness exec'",
    FileType.KERNEL_SOURCE: "compile it to device IR with clang -S -emit-llvm",
    FileType.HOST_BINARY: "run a linked offload application with 'harness exec'",
    FileType.OFFLOAD_BUNDLE: "extract its code object with clang-offload-bundler",
    FileType.CASE: "run it with 'harness run'",
    FileType.TEMPLATE: "name it as a case's 'template'",
}
_SIGNATURE_WINDOW_BYTES = 1 << 16


def get_type_by_suffix(name: str) -> FileType | None:
    suffix = PurePath(name).suffix.removeprefix(".").lower()
    return next((file_type for pattern, file_type in _SUFFIXES.items() if re.fullmatch(pattern, suffix)), None)


def detect_file_type(data: bytes, name: str = "") -> FileType:
    """Detect the type from `data` and the suffix of `name`. Unrecognised text defaults to IR, for LLVM to parse."""
    header = data[:_SIGNATURE_WINDOW_BYTES]
    for pattern, file_type in _MAGIC_NUMBERS.items():
        if re.match(pattern, header, re.DOTALL):
            return file_type
    suffix_type = get_type_by_suffix(name)
    if suffix_type in _SUFFIX_PRECEDENCE_TYPES:
        return suffix_type
    for pattern, file_type in _TEXT_SIGNATURES.items():
        if re.search(b"^(?:%b)" % pattern, header, re.MULTILINE):
            return file_type
    return FileType.IR if suffix_type is None or suffix_type in DEVICE_CODE_TYPES else suffix_type


def require_file_type(data: bytes, name: str, accepted_types: Collection[FileType]) -> None:
    if (file_type := detect_file_type(data, name)) not in accepted_types:
        hint = f"; {_HINTS[file_type]}" if file_type in _HINTS else ""
        raise InputError(f"{name} is {file_type}, but expected {' or '.join(accepted_types)}{hint}")
