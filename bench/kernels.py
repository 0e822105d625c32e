"""The benchmark kernels, each with its launch and its host reference implementation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

U32Array = NDArray[np.uint32]
SOURCE = Path(__file__).parent / "kernels.cl"
THREADS = 256


@dataclass(frozen=True)
class BenchmarkKernel:
    """Every kernel takes `(in, out, n, stride)`."""

    name: str
    groups: int
    n: int
    input_size: int
    reference: Callable[[U32Array, BenchmarkKernel], U32Array]
    opt: int = 2

    @property
    def stride(self) -> int:
        return self.groups * THREADS

    @property
    def input(self) -> U32Array:
        return np.random.default_rng(0).integers(0, 1 << 32, self.input_size, np.uint32)

    @cached_property
    def expected(self) -> U32Array:
        return self.reference(self.input, self)


def _compute_sum(data: U32Array, kernel: BenchmarkKernel) -> U32Array:
    return np.asarray(data.reshape(-1, kernel.groups, THREADS).sum((0, 2), dtype=np.uint32))


def _compute_alu(x: U32Array, kernel: BenchmarkKernel) -> U32Array:
    for step in range(kernel.n):
        x ^= x << 13
        x ^= x >> 17
        x ^= x << 5
        x = x * np.uint32(2654435761) + np.uint32(step)
    return x


def _compute_calls(x: U32Array, kernel: BenchmarkKernel) -> U32Array:
    slots, lanes = np.tile(np.arange(4, dtype=np.uint32), (len(x), 1)), np.arange(len(x))
    for step in range(kernel.n):
        slots[:, step & 3] += x << 5 | x >> 27
        x = x * np.uint32(33) + slots[lanes, x & 3]
    return x


def _compute_branches(data: U32Array, kernel: BenchmarkKernel) -> U32Array:
    x, steps = data >> 12 | 1, np.zeros_like(data)
    for _ in range(kernel.n):
        active = x != 1
        x = np.where(active, np.where(x & 1, 3 * x + 1, x // np.maximum(x & -x, 1)), x)
        steps += active
    return x + steps


def _compute_doubles(data: U32Array, kernel: BenchmarkKernel) -> U32Array:
    root = np.ones(len(data))
    for step in range(kernel.n):
        root = (root + (data + 1.0 + step) / root) * 0.5
    return (root * 32768).astype(np.uint32)


def _compute_histogram(data: U32Array, kernel: BenchmarkKernel) -> U32Array:
    return np.bincount(data >> 24, minlength=THREADS).astype(np.uint32)


_KERNELS = (
    BenchmarkKernel("sum", groups=64, n=1 << 20, input_size=1 << 20, reference=_compute_sum),
    BenchmarkKernel("alu", groups=8, n=1000, input_size=8 * THREADS, reference=_compute_alu),
    BenchmarkKernel("calls", groups=8, n=100, input_size=8 * THREADS, reference=_compute_calls, opt=0),
    BenchmarkKernel("branches", groups=32, n=200, input_size=32 * THREADS, reference=_compute_branches),
    BenchmarkKernel("doubles", groups=8, n=300, input_size=8 * THREADS, reference=_compute_doubles),
    BenchmarkKernel("histogram", groups=16, n=1 << 19, input_size=1 << 19, reference=_compute_histogram),
)
KERNELS = {kernel.name: kernel for kernel in _KERNELS}
