"""Lists for operators. A row is one line, never folded, so that an id can be copied and `grep` finds whole rows."""

from collections.abc import Iterable, Sequence

import typer

from callward.outcome.display import shortened, visible

_WIDEST_CELL = 60
_COLOURS = {"done": "green", "awaiting_approval": "blue", "failed": "red", "unknown": "yellow"}


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[str | int | None]]) -> None:
    """A row may have one cell more than there are columns, which goes on a line of its own below."""
    given = list(rows)
    table = [[_cell(value) for value in row[: len(columns)]] for row in given]
    widths = [max(map(len, column)) for column in zip(columns, *table, strict=True)]
    pads = [str.rjust if isinstance(value, int) else str.ljust for value in given[0]]

    def line(cells: Sequence[str]) -> str:
        padded = ((cell, pad(cell, width)) for cell, pad, width in zip(cells, pads, widths, strict=False))
        return "  ".join(
            typer.style(text, _COLOURS[cell]) if cell in _COLOURS else text for cell, text in padded
        ).rstrip()

    lines = [typer.style(line(columns), bold=True)]
    for cells, row in zip(table, given, strict=True):
        lines += [line(cells), *(" " * (widths[0] + 2) + visible(str(below)) for below in row[len(columns) :])]
    typer.echo("\n".join(lines))


def _cell(value: str | int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else shortened(visible(value or ""), _WIDEST_CELL)
