"""Formats values for messages."""


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_scalar(value: object) -> str:
    """Return `value` in case file syntax, or `unknown` for None."""
    if value is None:
        return "unknown"
    return str(value).lower() if isinstance(value, bool) else str(value)
