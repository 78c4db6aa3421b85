"""The grid as text: a column for each toolkit, a mark for each hints, and a row for all the other axes."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from cudamatrix.model.axes import ABSENT, AXES
from cudamatrix.model.results import Result
from cudamatrix.report.colour import STYLES, paint
from cudamatrix.report.order import axes_of, axis_values
from cudamatrix.report.status import CAVEATS, HINTS, Status, caveats_of, grouped, status_of
from cudamatrix.text import WIDTH, one_line, wrapped
from cudamatrix.versions import natural

_GAP = "  "
_LONGEST_NAME = 24  # a longer one is wrapped
_WIDEST_COLUMN = 24  # a toolkit with more marks than fit takes several columns
_WIDEST_LABELS = 64  # optional axes that would make the labels wider get a table for each value instead
_MOST_ROWS = 24  # a longer table joins the rows that an axis makes no difference to
_EVERY = "(all)"
_EMULATIONS = ("emulated", "Wine")
_MARKS = {
    Status.WITHOUT_CUDA: "?",
    Status.EXPECTED_FAIL: ".",
    Status.FAIL: "X",
    Status.UNEXPECTED_PASS: "!",
    Status.ERROR: "E",
    Status.UNFINISHED: "~",
    Status.SKIP: "-",
}

# By a row's label, its value of each axis with the build first, and then by toolkit and hints.
_Rows = dict[tuple[str, ...], dict[tuple[str, str], Status]]


@dataclass(frozen=True)
class _Column:
    toolkit: str
    title: list[str]
    keys: dict[str, str]  # hints -> the mark that stands for a pass

    @property
    def width(self) -> int:
        return max(map(len, [*self.title, " ".join(self.keys.values())]))


def grid(cells: Sequence[Result]) -> Iterator[str]:
    keys = _hint_keys(cells)
    for platform, here in grouped(cells, lambda cell: cell.platform).items():
        widths = _label_widths(here)
        titled = [axis for axis in axes_of(here) if axis not in AXES and axis not in widths]
        for values, table in grouped(here, partial(_label_of, titled)).items():
            yield from _title(platform, dict(zip(titled, values, strict=True)), table)
            yield from _table(table, widths, keys)
    yield from _legend(cells, keys)


def _label_widths(cells: Sequence[Result]) -> dict[str, int]:
    """The axes that the rows go by. An optional axis with one value is left to the title."""
    values = {axis: {cell.value(axis) for cell in cells} for axis in axes_of(cells)}
    longest = {axis: max(map(len, [axis, *values[axis]])) for axis in values}
    widths = {"build": min(_LONGEST_NAME, longest["build"])}
    if values["cmake"] != {ABSENT}:
        widths["cmake"] = longest["cmake"]
    for axis in values:
        if axis not in AXES and len(values[axis]) > 1:
            wider = widths | {axis: max(longest[axis], len(_EVERY))}
            if _span(wider) <= _WIDEST_LABELS:
                widths = wider
    return widths


def _span(widths: Mapping[str, int]) -> int:
    return sum(widths.values()) + len(_GAP) * (len(widths) - 1)


def _title(platform: str, values: Mapping[str, str], cells: Sequence[Result]) -> list[str]:
    words = ["toolkits given as images" if platform == ABSENT else platform]
    words += [f"{axis}={value}" for axis, value in values.items()]
    words += [f"({caveat}: {CAVEATS[caveat]})" for caveat in caveats_of(cells) if caveat in _EMULATIONS]
    return [paint(line, "bold") for line in wrapped(one_line(" ".join(words)), break_words=True)]


def _table(cells: Sequence[Result], widths: Mapping[str, int], keys: Mapping[str, str]) -> Iterator[str]:
    rows, joined = _rows_of(cells, list(widths))
    for band in _bands(_columns(cells, keys), WIDTH - _span(widths)):
        for line in _band_lines(band, rows, widths):
            yield line.rstrip()
        yield ""
    if joined:
        yield from _legend_entry(f"{_EVERY}:", f"the same marks for each of the build's {' '.join(joined)}")
        yield ""


def _label_of(axes: Iterable[str], cell: Result) -> tuple[str, ...]:
    return tuple(cell.value(axis) for axis in axes)


def _rows_of(cells: Sequence[Result], axes: Sequence[str]) -> tuple[_Rows, list[str]]:
    """In order; and `axis=values` for each axis along which rows were joined."""
    rows: _Rows = {}
    for cell in cells:
        rows.setdefault(_label_of(axes, cell), {})[cell.toolkit, cell.hints] = status_of(cell)
    is_long = len(rows) > _MOST_ROWS
    joined: list[str] = []
    for place, axis in reversed(list(enumerate(axes))):
        if is_long and axis not in AXES:
            fewer = _join_rows(rows, place)
            if len(fewer) < len(rows):
                joined.insert(0, f"{axis}={','.join(axis_values(cells, axis))}")
            rows = fewer

    builds = {build: place for place, build in enumerate(axis_values(cells, "build"))}
    labels = sorted(rows, key=lambda label: (builds[label[0]], list(map(natural, label[1:]))))
    return {label: rows[label] for label in labels}, joined


def _join_rows(rows: _Rows, place: int) -> _Rows:
    """Makes one row of those that differ only in this part of their label, and not in their marks."""
    choices = defaultdict(set)  # a build may have its own values
    for label in rows:
        choices[label[0]].add(label[place])
    joined: _Rows = {}
    for shared, labels in grouped(rows, lambda label: (*label[:place], _EVERY, *label[place + 1 :])).items():
        marks = rows[labels[0]]
        is_whole = len(labels) == len(choices[shared[0]]) > 1
        if is_whole and all(rows[label] == marks for label in labels):
            joined[shared] = marks
        else:
            joined |= {label: rows[label] for label in labels}
    return joined


def _hint_keys(cells: Sequence[Result]) -> dict[str, str]:
    """A mark depends on nothing but the name, so it means the same in every run."""
    keys = {}
    for hints in axis_values(cells, "hints"):
        name = one_line(hints)
        own = name if len(name) > 1 else f"({name})"  # single letters are the built-in hints'
        keys[hints] = HINTS[hints]["mark"] if hints in HINTS else own
    return keys


def _columns(cells: Sequence[Result], keys: Mapping[str, str]) -> Iterator[_Column]:
    by_toolkit = grouped(cells, lambda cell: cell.toolkit)
    for toolkit in axis_values(cells, "toolkit"):
        here = by_toolkit[toolkit]
        kind, dash, version = one_line(toolkit).rpartition("-")
        parts = [kind, version] if dash and version[:1].isdigit() else [one_line(toolkit)]
        parts[-1] += "*" if "assembled" in caveats_of(here) else ""
        title = [line for part in parts for line in textwrap.wrap(part, _LONGEST_NAME)]
        present = {cell.hints for cell in here}
        marks: dict[str, str] = {}
        for hints in filter(present.__contains__, keys):
            if marks and len(" ".join([*marks.values(), keys[hints]])) > _WIDEST_COLUMN:
                yield _Column(toolkit, title, marks)
                marks = {}
            marks[hints] = keys[hints]
        yield _Column(toolkit, title, marks)


def _bands(columns: Iterator[_Column], room: int) -> Iterator[list[_Column]]:
    """As many columns as fit side by side; the rest go below."""
    band: list[_Column] = []
    for column in columns:
        if band and sum(each.width + len(_GAP) + 1 for each in (*band, column)) > room:
            yield band
            band = []
        band.append(column)
    yield band


def _band_lines(band: Sequence[_Column], rows: _Rows, widths: Mapping[str, int]) -> Iterator[str]:
    def line(label: Iterable[str], entries: Iterable[str]) -> str:
        padded = [text.ljust(width) for text, width in zip(label, widths.values(), strict=True)]
        return f"{_GAP} ".join([_GAP.join(padded), *entries])

    for titles in itertools.zip_longest(*(column.title for column in band), fillvalue=""):
        entries = [title.ljust(column.width) for title, column in zip(titles, band, strict=True)]
        yield line([""] * len(widths), entries)
    yield paint(line(map(one_line, widths), ["-" * column.width for column in band]), "dim")

    previous = None
    for (build, *values), row in rows.items():
        entries = [_marks(column, row) for column in band]
        if not "".join(entries).strip():  # its cells are all in other bands
            continue
        name = ""
        if build != previous:
            *above, name = textwrap.wrap(one_line(build), _LONGEST_NAME) or [""]
            yield from above
        if "cmake" in widths and values[0] == ABSENT:
            values[0] = ""
        yield line([name, *map(one_line, values)], entries)
        previous = build


def _marks(column: _Column, row: Mapping[tuple[str, str], Status]) -> str:
    marks = []
    for hints, key in column.keys.items():
        status = row.get((column.toolkit, hints))
        if status:
            marks.append(paint(_MARKS.get(status, key).ljust(len(key)), STYLES[status]))
        else:
            marks.append(" " * len(key))
    return " ".join(marks) + " " * (column.width - len(" ".join(column.keys.values())))


def _legend(cells: Sequence[Result], keys: Mapping[str, str]) -> Iterator[str]:
    statuses = set(map(status_of, cells))
    marks = [f"{mark} {status.value}" for status, mark in _MARKS.items() if status in statuses]
    passes = [f"{key}={hints}" if hints in HINTS else key for hints, key in keys.items()]
    yield from _legend_entry("passes with hints:", " ".join(passes))
    yield from _legend_entry("otherwise:", ", ".join(marks))
    titles = {"assembled": "* assembled:", "vendor": "no * (vendor):", "simulated": "simulated GPU:"}
    for caveat in caveats_of(cells):
        if caveat in titles:
            yield from _legend_entry(titles[caveat], CAVEATS[caveat])


def _legend_entry(title: str, text: str) -> list[str]:
    return wrapped(one_line(text), title.ljust(19), " " * 19, break_words=True)
