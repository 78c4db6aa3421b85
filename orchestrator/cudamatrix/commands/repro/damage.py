"""Takes away from a machine what a report says is missing. Pure.

Almost any missing file's error can be made this way, so it proves little unless the report shows the damage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.commands.repro import reported
from cudamatrix.diagnose.advice import component_of
from cudamatrix.diagnose.report import Diagnosis
from cudamatrix.model.cell import Toolkit
from cudamatrix.model.job import Job
from cudamatrix.trials import variants


@dataclass(frozen=True)
class Damage:
    shown: bool  # by the report
    toolkit: bool = False
    components: Sequence[str] = ()
    compiler: str | None = None  # a key of variants.REMOVE_COMPILERS

    @property
    def removed(self) -> str:
        if self.components:
            return f"the toolkit's {', '.join(self.components)}"
        return self.compiler or "the whole CUDA toolkit"

    def applied(self, job: Job) -> Job | None:
        """None where this install cannot lack it."""
        kind = kinds.get(job.toolkit.kind)
        if self.toolkit:
            return without_toolkit(job)
        if self.compiler:
            if kind.brings_compiler or tables.platform_of(job.cell.platform).system != "linux":
                return None
            return variants.without_compilers(job, self.compiler)
        if "without" not in kind.keys:
            return None
        name = reported.toolkit_label(job.toolkit.name)
        return variants.with_toolkit(job, replace(job.toolkit, name=name, without=tuple(self.components)))


def without_toolkit(job: Job) -> Job:
    kind = tables.rows("assumptions")["default"]["empty_kind"]
    return variants.with_toolkit(job, Toolkit(kind, kind, None))


def damages(diagnosis: Diagnosis) -> Iterator[Damage]:
    """What the report shows to be absent, or else whatever would give its symptom."""
    absent = diagnosis.clues.absent
    if absent:
        yield Damage(True, toolkit=True) if "toolkit" in absent else Damage(True, components=absent)
    if absent or not diagnosis.symptoms:
        return
    symptom = diagnosis.symptoms[0]
    if symptom.kind in ("no-host-compiler", "no-c++"):
        only_cxx, both = variants.REMOVE_COMPILERS
        names_cxx = "++" in (symptom.missing or "") or symptom.missing == "cc1plus"
        yield Damage(symptom.verbatim, compiler=only_cxx if names_cxx else both)
    is_driver = symptom.missing == "cuda"
    component = component_of(symptom.missing)
    if component and symptom.kind in ("header", "library", "nvcc"):
        yield Damage(False, components=(component.name,))
    if symptom.kind in ("nvcc", "toolkit", "loader", "built-without") and not is_driver:
        yield Damage(False, toolkit=True)
