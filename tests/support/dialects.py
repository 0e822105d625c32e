"""Translates the tests' gfx90a assembly to other targets, and queries `llvm-mc` for the supported instructions."""

import re
import subprocess
from functools import cache

from harness.amdgcn.target import TARGETS, TRIPLE
from tests.support.llvm import LLVM22, run_tool

# llvm-mc accepts the old names of the other renamed instructions.
_GFX942 = {r"\bglc\b": "sc0", r"\bslc\b": "nt"}
_GFX11 = {
    r"\bv_addc_co_": "v_add_co_ci_",
    r"\bv_subb(rev|)_co_": r"v_sub\1_co_ci_",
    r"\bv_(add|sub)_([ui]16)\b": r"v_\1_nc_\2",
    r"\bv_sub_u32_dpp": "v_sub_nc_u32_dpp",
    # llvm-mc takes the old name, but makes the elements unsigned.
    r"(v_dot[48]_i32_i)([48] [^c]*)": r"\1u\2 neg_lo:[1,1,0] ",
    r"\brow_newbcast": "row_share",
}
_GFX12 = {
    r"(_atomic_.*) glc": r"\1 th:TH_ATOMIC_RETURN",
    r" glc( slc)?": " scope:SCOPE_DEV",
    r"s_waitcnt vmcnt\(0\)": "s_wait_storecnt 0\ns_wait_loadcnt 0\ns_waitcnt",
    r"s_waitcnt lgkmcnt\(0\)": "s_wait_dscnt 0\ns_wait_kmcnt 0",
    r"s_waitcnt$": "",
    r"\bv_dual_(min|max)_f32": r"v_dual_\1_num_f32",
    r"\bs_barrier\b": "s_barrier_signal -1\ns_barrier_wait -1",
    r"^\s*(buffer_.*s\[16:19\]), (\d+)": r"s_mov_b32 s29, \2\n\1, s29",
}
_WAVE32 = {r"\bvcc\b": "vcc_lo", r"s_mov_b64 exec,": "s_mov_b32 exec_lo,"}


@cache
def _get_rewrite_rules(name):
    target = TARGETS[name]
    rules = {
        **(_GFX942 if target.architected_flat_scratch and not target.has_gfx11_insts else {}),
        **(_GFX11 if target.has_gfx11_insts else {}),
        **(_GFX12 if target.has_gfx12_insts else {}),
        **(_WAVE32 if target.wave_size == 32 else {}),
    }
    return [(re.compile(pattern), replacement) for pattern, replacement in rules.items()]


@cache
def _translate_line(line, target):
    for pattern, replacement in _get_rewrite_rules(target):
        line = pattern.sub(replacement, line)
    return line


def translate_assembly(text, target):
    return "\n".join(_translate_line(line, target) for line in text.splitlines())


def _get_llvm_mc_flags(text, name):
    """`text` must use true16 operands, such as `v1.h`, either everywhere or nowhere."""
    target = TARGETS[name]
    true16 = "+real-true16" if re.search(r"v\d+\.[lh]\b", text) else "-real-true16"
    return [f"-triple={TRIPLE}", f"-mcpu={target.processor}", f"-mattr={true16},{target.features}".rstrip(",")]


def assemble_for_target(text, target):
    return run_tool(
        "llvm-mc", *_get_llvm_mc_flags(text, target), "-filetype=obj", "-o", "-", input=translate_assembly(text, target)
    )


@cache
def get_mnemonics(target, snippets):
    """Return, for each assembly snippet, its mnemonics on `target`, or None if it does not assemble."""
    snippets = [translate_assembly(snippet, target) + "\n.byte 0\n" for snippet in snippets]
    text = "".join(snippets)
    process = subprocess.run(
        [LLVM22 / "llvm-mc", *_get_llvm_mc_flags(text, target)], input=text, capture_output=True, text=True, check=False
    )
    snippet_by_line = [index for index, snippet in enumerate(snippets) for _ in range(snippet.count("\n"))]
    rejected = {
        snippet_by_line[int(line) - 1] for line in re.findall(r"^<stdin>:(\d+):\d+: error", process.stderr, re.M)
    }
    mnemonic_pattern = re.compile(r"(?:^\t|:: )([a-z]\w+?)(?:_e32|_e64)?(?:_sdwa|_dpp)?\b", re.M)
    listings = process.stdout.split("\t.byte\t0\n")[:-1]
    assert len(listings) == len(snippets), process.stderr
    return [None if index in rejected else mnemonic_pattern.findall(listing) for index, listing in enumerate(listings)]


def filter_supported(target, cases, get_assembly=str):
    """Return the `cases` whose assembly is valid on `target`. `tests/isa/test_coverage.py` detects omissions."""
    cases = list(cases)
    mnemonics = get_mnemonics(target, tuple(map(get_assembly, cases)))
    return [case for case, names in zip(cases, mnemonics, strict=True) if names is not None]
