"""Markdown in which users' text stays text, and whose tables also align in a terminal."""

import re
from collections.abc import Mapping

from rich.cells import cell_len

# An underscore inside a word is literal in Markdown, so names such as acesum_ext stay readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escape_markdown(text: str) -> str:
    """One line of Markdown that renders as `text`."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return _MARKUP.sub(r"\\\g<0>", printable)


def format_markdown_table(rows: Mapping[str, Mapping[str, object]], heading: str) -> str:
    """One line for each named row, and one column for each field that any row has. None is an empty cell."""
    fields = list(dict.fromkeys(field for row in rows.values() for field in row))
    values: list[list[object]] = [[heading, *fields], *([name, *map(row.get, fields)] for name, row in rows.items())]
    lines = [["" if value is None else escape_markdown(str(value)) for value in line] for line in values]
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])

    def align_cells(cells: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        return " | ".join([cells[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))])

    return "\n".join(f"| {align_cells(cells)} |" for cells in lines)
