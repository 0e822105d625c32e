"""The fields of the MODE register, each by its first bit."""

ROUNDING_32, ROUNDING_16_64 = 0, 2
"""Two bits each: to nearest, up, down or toward zero."""
DENORMALS_32, DENORMALS_16_64 = 4, 6
"""Two bits each: the first allows denormal inputs, and the second denormal results."""
DX10_CLAMP = 8
IEEE = 9
ALWAYS_QUIET = 31
"""Not a bit of the register. It marks gfx12's minima and maxima, which never return a signalling NaN."""

ROUNDING_MASK = 0xF << ROUNDING_32
DENORMALS_MASK = 0xF << DENORMALS_32
MODELLED_MASK = ROUNDING_MASK | DENORMALS_MASK | 1 << DX10_CLAMP | 1 << IEEE
