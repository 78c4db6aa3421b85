"""Fits the sections of a report into a number of lines."""

from collections.abc import Sequence
from dataclasses import dataclass

from cudamatrix.report.colour import paint

_MOST_ENTRIES = 8

Entry = list[str]  # lines that are shown together or not at all


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    entries: Sequence[Entry]
    style: str = "bold"
    titled: bool = True  # or else the title only names what was left out

    def lines(self, shown: int) -> list[str]:
        """With only so many entries."""
        if not shown:
            return []
        lines = [paint(self.title, self.style)] if self.titled else []
        for entry in self.entries[:shown]:
            lines += entry
        if shown < len(self.entries):
            lines.append(f"  ... and {len(self.entries) - shown:,} more")
        return lines


def fit(sections: Sequence[Section], room: int, least: int = 0) -> dict[Section, int]:
    """How many entries of each. They take turns, so that a long section does not crowd out a short one."""
    shown = {section: min(least, len(section.entries)) for section in sections}
    room -= height(shown)
    growing = list(sections)
    while growing:
        for section in list(growing):
            now = shown[section]
            cost = height({section: now + 1}) - height({section: now})
            if now == min(len(section.entries), _MOST_ENTRIES) or cost > room:
                growing.remove(section)
            else:
                shown[section] += 1
                room -= cost
    return shown


def height(shown: dict[Section, int]) -> int:
    """With an empty line after each section."""
    return sum(len(section.lines(entries)) + 1 for section, entries in shown.items() if entries)
