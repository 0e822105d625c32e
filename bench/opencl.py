"""Times one kernel on an OpenCL platform and prints the minimum in seconds. Arguments: KERNEL PLATFORM REPEATS."""

import sys
from time import perf_counter

import numpy as np
import pyopencl as cl

from bench.kernels import KERNELS, SOURCE, THREADS


def main(name: str, platform_name: str, repeats: str) -> None:
    benchmark = KERNELS[name]
    expected = benchmark.expected
    (platform,) = (platform for platform in cl.get_platforms() if platform_name in platform.name)
    context = cl.Context(platform.get_devices())
    queue = cl.CommandQueue(context)
    options = "" if benchmark.opt else "-cl-opt-disable"
    program = cl.Program(context, SOURCE.read_text()).build(options, cache_dir=False)
    kernel, result, best = cl.Kernel(program, benchmark.name), np.zeros_like(expected), float("inf")
    for _ in range(int(repeats)):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=data) for data in (benchmark.input, np.zeros_like(expected))]
        kernel.set_args(*buffers, np.uint32(benchmark.n), np.uint32(benchmark.stride))
        started = perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, (benchmark.stride,), (THREADS,)).wait()
        best = min(best, perf_counter() - started)
        cl.enqueue_copy(queue, result, buffers[1])
        if not np.array_equal(result, expected):
            sys.exit(f"{platform.name} computed a wrong result for {name}")
    print(best)


if __name__ == "__main__":
    main(*sys.argv[1:])
