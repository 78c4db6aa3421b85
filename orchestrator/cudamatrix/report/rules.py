"""The [[expect]] rules that cover a run's failures."""

import json
from collections.abc import Iterator, Sequence

from cudamatrix.catalogue import tables
from cudamatrix.model.results import Result
from cudamatrix.report.causes import sentence
from cudamatrix.report.cover import Region, Space
from cudamatrix.text import count, one_line


def expect_rules(cells: Sequence[Result]) -> str:
    """As TOML. A rule covers failures of one cause and stage, and no other cell that ran."""
    space = Space(cells)
    faults = space.split(lambda cell: f"{cell.cause} {cell.stage}" if cell.outcome == "fail" else None)
    rules = []
    for fault in sorted(faults):
        for region in space.cover(faults[fault]):
            rules.append("\n".join(_rule(region, space)))
    return "\n\n".join(rules) or "# No cell failed, so no rule is needed."


def _rule(region: Region, space: Space) -> Iterator[str]:
    example = space.first(region.members)
    conditions = []
    for axis, terms in region.terms.items():
        conditions.append(f"{axis} = {_toml(*(term.pattern for term in terms))}")
    when = ", ".join(conditions) or 'build = "*"'
    yield one_line(f"# {count(region.size, 'cell')}: {sentence(region, space)}")
    yield "[[expect]]"
    yield f"when = {{ {when} }}"
    yield 'outcome = "fail"'
    if example.cause:
        yield f"cause = {_toml(example.cause)}"
    if example.stage:
        yield f"stage = {_toml(example.stage)}"
    cause = tables.rows("causes").get(example.cause or "")
    yield f"reason = {_toml(cause['meaning'] if cause else 'Not explained yet: see the log.')}"


def _toml(*strings: str) -> str:
    """JSON's strings and arrays are TOML's too, once no control character is left to escape."""
    texts = [one_line(text) for text in strings]
    return json.dumps(texts[0] if len(texts) == 1 else texts, ensure_ascii=False)
