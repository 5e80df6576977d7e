"""Terminal output in which text stays text: never markup, and never an escape sequence."""

from collections.abc import Iterable, Mapping, Sequence

from callward.outcome.display import visible


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, styles: Mapping[str, str] | None = None
) -> None:
    """Prints a table that folds long cells and cuts nothing off. `styles` gives a rich style to cells by their text."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        table.add_column(Text(visible(column)), overflow="fold")
    for row in rows:
        cells = ("" if cell is None else visible(str(cell)) for cell in row)
        table.add_row(*(Text(cell, style=(styles or {}).get(cell, "")) for cell in cells))
    Console().print(table)
