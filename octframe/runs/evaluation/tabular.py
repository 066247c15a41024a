"""Tables for reading: on a page, in a terminal and in Markdown. Whatever is in a cell stays text."""

import re
from collections.abc import Sequence

import attrs


@attrs.frozen
class TextTable:
    """Cells of text.

    Attributes:
        bold: The `(row, column)` of cells to stress.
        keys: How many columns, from the left, name the rows.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    bold: Sequence[tuple[int, int]] = ()
    keys: int = 1

    def without_empty_columns(self) -> "TextTable":
        """The same without the columns that have only dashes."""
        kept = [
            j for j in range(len(self.header)) if j < self.keys or any(row[j] != "-" for row in self.rows)
        ]
        header, *rows = ([line[j] for j in kept] for line in (self.header, *self.rows))
        bold = [(i, kept.index(j)) for i, j in self.bold if j in kept]
        return attrs.evolve(self, header=header, rows=rows if len(kept) > self.keys else [], bold=bold)

    def plain(self) -> str:
        """Aligned columns, for a terminal."""
        lines = _padded([self.header, *self.rows], self.keys)
        return "\n".join([self.title, *("  " + "  ".join(line) for line in lines)])

    def markdown(self) -> str:
        rows = [
            [
                f"**{_markdown(cell)}**" if (i, j) in self.bold else _markdown(cell)
                for j, cell in enumerate(row)
            ]
            for i, row in enumerate(self.rows)
        ]
        rule = ["---"] * self.keys + ["--:"] * (len(self.header) - self.keys)
        padded = _padded([[*map(_markdown, self.header)], rule, *rows], self.keys)
        lines = [f"| {' | '.join(line)} |" for line in padded]
        return "\n\n".join(
            filter(None, (f"## {_markdown(self.title)}", "\n".join(lines), _markdown(self.note)))
        )


def number(value: float | None, digits: int = 2, sd: float | None = None) -> str:
    """A figure, with its standard deviation in brackets. A dash stands for none."""
    if value is None:
        return "-"
    return f"{value:z.{digits}f}" + ("" if sd is None else f" ({sd:.{digits}f})")


def percent(share: float | None, digits: int = 1) -> str:
    """A share in percent. Only the whole is rounded to 100."""
    if share is None:
        return "-"
    return number(100 * share if share >= 1 else min(100 * share, 100 - 10**-digits), digits)


def p_value(p: float | None, name: str = "") -> str:
    """A p-value; with a `name`, as in "p = 0.031"."""
    sign, text = ("<", "0.001") if p is not None and p < 0.001 else ("=", number(p, 3))
    return f"{name} {sign} {text}" if name else sign.strip("=") + text


def listed(names: Sequence[str], most: int = 5) -> str:
    """Some names, for a sentence."""
    separator = "; " if any("," in name for name in names) else ", "
    return separator.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def some_subjects(subjects: Sequence[str]) -> str:
    """Some subjects, for a sentence."""
    return f"the subject{'s' * (len(subjects) > 1)} {listed(subjects)}"


def _padded(lines: Sequence[Sequence[str]], keys: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        [(cell.ljust if j < keys else cell.rjust)(widths[j]) for j, cell in enumerate(line)] for line in lines
    ]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))
