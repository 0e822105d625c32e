"""Input size limits, which `docs/cases.md` lists."""

from harness.errors import InputError

_MIB = 2**20

MAX_CASE_BYTES = 4 * _MIB
MAX_CASE_VALUES = 200_000
"""Keys and values, counted after alias expansion."""
MAX_CASE_DEPTH = 32
MAX_VARIANTS = 100_000
MAX_INPUT_BYTES = 256 * _MIB
MAX_BUFFER_BYTES = 1024 * _MIB
MAX_TEMPLATE_OUTPUT_BYTES = 32 * _MIB
MAX_TEMPLATE_MEMORY_BYTES = 256 * _MIB
MAX_TEMPLATE_SECONDS = 0.75
"""CPU time, so that the limit does not depend on the machine's load."""


def create_size_limit_error(description: str, limit: int) -> InputError:
    return InputError(f"{description} is over the limit of {limit // _MIB:,} MiB")
