"""Tunes the Python interpreter, for a process that runs only the harness."""

import atexit
import gc
import os

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def tune_interpreter() -> None:
    # By default, a short command spends a sixth of its time in garbage collections that free nothing.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # NumPy would start a spinning thread per core. Applications inherit `os.environ`, which this does not modify.
    os.putenv("OPENBLAS_NUM_THREADS", "1")
