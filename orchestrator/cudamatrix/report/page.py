"""report.html. The verdict and its reasons are markup; the scripts in assets/ draw the cells from data."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from cudamatrix.report import changes, status
from cudamatrix.report.overview import Overview
from cudamatrix.report.page_data import filter_name, page_data
from cudamatrix.templates import template
from cudamatrix.text import count, plain

_ASSETS = Path(__file__).with_name("assets")


def page(overview: Overview, logs: Mapping[str, str]) -> Iterator[str]:
    filters: dict[str, Any] = {"of": count, "link": _link, "filters": _filters, "prose": _prose}
    markup = template(_ASSETS / "report.html", filters, autoescape=True, lstrip_blocks=True, finalize=_plain)
    surprises = status.grouped(
        [cell for cell in overview.unexpected if cell.outcome != "fail"],  # failures are among the problems
        lambda cell: (overview.describe(cell), cell.reason if cell.outcome == "error" else None),
    )
    return markup.generate(
        overview=overview,
        changes=changes,
        describe=status.describe,
        statuses=list(status.Status),
        words=status.WORDS,
        surprises=surprises,
        notes=status.by_sentence(overview.cells, lambda cell: cell.notes),
        caveats=status.caveats_of(overview.cells),
        data=htmlsafe_json_dumps(page_data(overview, logs), separators=(",", ":")),
        style=Markup((_ASSETS / "report.css").read_text("utf-8")),
        script=Markup("\n".join(path.read_text("utf-8") for path in sorted(_ASSETS.glob("*.js")))),
    )


def _plain(value: object) -> object:
    return plain(value) if type(value) is str else value


def _link(query: Mapping[str, Any]) -> str:
    return "#" + urlencode(query, doseq=True, safe="/", errors="replace")


def _filters(values: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {filter_name(axis): chosen for axis, chosen in values.items()}


def _prose(text: str) -> Markup:
    """The catalogue marks code with backticks."""
    markup = Markup()
    for place, part in enumerate(plain(text).split("`")):
        markup += Markup("<code>{}</code>").format(part) if place % 2 else part
    return markup
