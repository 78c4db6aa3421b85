"""report.html. The verdict and its reasons are markup; the scripts in assets/ draw the cells from data."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import Results
from cudamatrix.report import changes, status
from cudamatrix.report.causes import Cause
from cudamatrix.report.page_data import filter_name, page_data
from cudamatrix.report.used import by_mixture, files_used, libraries_loaded
from cudamatrix.text import count, plain

_ASSETS = Path(__file__).with_name("assets")


def page(
    results: Results, causes: Sequence[Cause], logs: Mapping[str, str], diff: Diff | None, log_root: str
) -> Iterator[str]:
    cells = results.cells
    surprises = status.grouped(
        status.unexpected_cells(results, diff),
        lambda cell: (status.describe_since(cell, diff), cell.reason if cell.outcome == "error" else None),
    )
    return _template().generate(
        run=results.run,
        headline=status.headline(results, diff),
        overall=status.overall_status(results, diff),
        total=len(cells),
        tally=Counter(map(status.status_of, cells)),
        statuses=list(status.Status),
        remarks=status.remarks(results),
        diff=diff,
        sections=changes.sections(diff) if diff else [],
        advice=changes.advice(diff) if diff else None,
        context=[changes.context_line(each) for each in diff.context] if diff else [],
        surprises=surprises,
        mixed=by_mixture(cells),
        causes=causes,
        used=files_used(cells),
        loaded=libraries_loaded(cells),
        warnings=status.by_sentence(cells, lambda cell: cell.warnings),
        meanings=status.WARNINGS,
        notes=status.by_sentence(cells, lambda cell: cell.notes),
        skips=Counter(cell.reason for cell in cells if cell.outcome == "skip"),
        caveats={caveat: status.CAVEATS[caveat] for caveat in status.caveats_of(cells)},
        data=_script_json(page_data(results, causes, logs, diff) | {"logRoot": log_root}),
        style=Markup((_ASSETS / "report.css").read_text("utf-8")),
        script=Markup("\n".join(path.read_text("utf-8") for path in sorted(_ASSETS.glob("*.js")))),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    environment.filters |= {"of": count, "link": _link, "filters": _filters, "prose": _prose}
    return environment.get_template("report.html")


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


def _script_json(data: dict[str, Any]) -> Markup:
    """With no "<" in it, nothing in a log can end the script element."""
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))
