import os
import select
import signal
import subprocess
import sys
from functools import partial

import pytest

from harness.compiler.toolchain.child import run_in_child
from harness.errors import MachineError

# The child holds the named pipe open while it is busy in C, so end of file means that the child has exited.
BUSY_PARENT = """
import ctypes, os, sys
from harness.compiler.toolchain.child import run_in_child

def block_in_c():
    os.open(sys.argv[1], os.O_WRONLY)
    ctypes.CDLL(None).sleep(30)

run_in_child(block_in_c, "while busy", 30)
"""


def get_child_pid(**options):
    return run_in_child(os.getpid, "", 10, **options).value


def test_child_is_reused_unless_the_call_is_isolated():
    assert os.getpid() != get_child_pid() == get_child_pid() != get_child_pid(isolated=True)


def test_messages_are_reset_between_calls():
    for text in ("a longer message", "short"):
        assert run_in_child(partial(os.write, 2, text.encode()), "", 10).messages == text


def test_sigkill_is_a_machine_error():
    with pytest.raises(MachineError, match="SIGKILL"):
        run_in_child(partial(signal.raise_signal, signal.SIGKILL), "", 10)


def test_a_child_that_died_while_idle_is_replaced():
    dead_pid = get_child_pid()
    os.kill(dead_pid, signal.SIGKILL)
    os.waitid(os.P_PID, dead_pid, os.WEXITED | os.WNOWAIT)
    assert get_child_pid() != dead_pid


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_no_child_outlives_its_parent(signal_number, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    parent = subprocess.Popen([sys.executable, "-c", BUSY_PARENT, pipe], stderr=subprocess.DEVNULL)
    with pipe.open("rb") as reader:
        parent.send_signal(signal_number)
        assert select.select([reader], [], [], 10)[0]
    assert parent.wait(10) != 0
