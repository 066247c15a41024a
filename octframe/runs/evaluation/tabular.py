"""Tables for reading: on a page, in Markdown and in LaTeX. Whatever is in a cell stays text."""

import re
from collections.abc import Sequence

import attrs

_COMMANDS = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: rf"\text{name}{{}}" for character, name in _COMMANDS.items()},
    **{character: f"{{{character}}}" for character in "[]*"},  # after a row's end, they would be its options
    "µ": r"$\mu$",
}


@attrs.frozen
class TextTable:
    """Cells of text. The first column names the rows. `bold` has the `(row, column)` of cells to stress."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    bold: Sequence[tuple[int, int]] = ()

    def plain(self) -> str:
        """Aligned columns, for a terminal."""
        lines = _padded([self.header, *self.rows])
        return "\n".join([self.title, *("  " + "  ".join(line) for line in lines)])

    def markdown(self) -> str:
        rows = [
            [
                f"**{_markdown(cell)}**" if (i, j) in self.bold else _markdown(cell)
                for j, cell in enumerate(row)
            ]
            for i, row in enumerate(self.rows)
        ]
        rule = ["---", *["--:"] * (len(self.header) - 1)]
        lines = [f"| {' | '.join(line)} |" for line in _padded([[*map(_markdown, self.header)], rule, *rows])]
        return "\n\n".join(
            filter(None, (f"## {_markdown(self.title)}", "\n".join(lines), _markdown(self.note)))
        )

    def latex(self) -> str:
        """A table that needs no package."""
        rows = [
            [
                rf"\textbf{{{_latex(cell)}}}" if (i, j) in self.bold else _latex(cell)
                for j, cell in enumerate(row)
            ]
            for i, row in enumerate(self.rows)
        ]
        header, *body = (" & ".join(line) + r" \\" for line in [[*map(_latex, self.header)], *rows])
        caption = _latex(". ".join(filter(None, (self.title.rstrip("."), self.note))))
        return "\n".join(
            [
                *(r"\begin{table}[ht]", r"\centering", rf"\caption{{{caption}}}"),
                rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}"),
            ]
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
    return number(100 * share if share == 1 else min(100 * share, 100 - 10**-digits), digits)


def _padded(lines: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [[(cell.rjust if j else cell.ljust)(widths[j]) for j, cell in enumerate(line)] for line in lines]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
