"""A code object's micro-ops are cached between processes, so they must contain no host address."""

import json
import subprocess
import sys

from tests.support.kernels import assemble_kernel
from tests.support.llvm import needs_llvm22

MIRROR = """
  s_load_dwordx2 s[10:11], s[4:5], 0
  v_lshlrev_b32 v1, 2, v0
  v_mov_b32_dpp v2, v0 row_mirror
  s_waitcnt lgkmcnt(0)
  global_store_dword v1, v2, s[10:11]"""


@needs_llvm22
def test_cached_translation_gives_the_same_result_in_a_second_process(tmp_path):
    (tmp_path / "k.o").write_bytes(assemble_kernel(MIRROR))
    command = [sys.executable, "-m", "harness", "launch", tmp_path / "k.o", "--groups=1", "--threads=64"]
    for _ in range(2):
        report = json.loads(subprocess.check_output([*command, "--arg=i32[64]", "--json"]))
        assert report["args"][0] == [lane ^ 15 for lane in range(64)]
