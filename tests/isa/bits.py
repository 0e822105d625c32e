"""Bit operations, implemented with strings so that they share nothing with the simulator's."""


def format_binary(value, bits):
    """Return `bits` binary digits of `decode_value`, most significant first."""
    return format(value % 2**bits, f"0{bits}b")


def reverse_bits(value, bits):
    return int(format_binary(value, bits)[::-1], 2)


def find_lowest_digit(digit, value, bits):
    return format_binary(value, bits)[::-1].find(digit)


def count_leading_bits(value, bits):
    """Return the index from the top of the first 1 (the first 0 if `value` is negative), or -1."""
    return format_binary(value, bits).find("0" if value < 0 else "1")


def extract_field(value, start, width, signed):
    part = value // 2**start % 2**width
    return part - 2**width if signed and width and part >= 2 ** (width - 1) else part
