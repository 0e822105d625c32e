"""Formats a table. Unlike rich, it never splits a token, such as a pass name, to fit a narrow terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import click

TableCell = tuple[str, str | None]
"""The text and its color."""

_GAP = "  "


def format_table(rows: Sequence[Sequence[TableCell]], width: int) -> Iterator[str]:
    """Yield the lines, wrapping the columns with the most slack until the table fits `width` or cannot shrink."""
    columns = [[text for text, _ in column] for column in zip(*rows, strict=True)]
    widths = [max(map(len, column)) for column in columns]
    min_widths = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    while sum(widths) + len(_GAP) * len(widths) > width and widths != min_widths:
        widths[max(range(len(widths)), key=lambda index: widths[index] - min_widths[index])] -= 1
    for row in rows:
        wrapped_cells = [
            textwrap.wrap(text, size or 1, break_on_hyphens=False) for (text, _), size in zip(row, widths, strict=True)
        ]
        for line in zip_longest(*wrapped_cells, fillvalue=""):
            cells = (
                (click.style(text, fg=color) if color and text else text) + " " * (size - len(text))
                for text, (_, color), size in zip(line, row, widths, strict=True)
            )
            yield (_GAP + _GAP.join(cells)).rstrip()
