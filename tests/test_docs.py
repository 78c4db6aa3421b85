"""The manual agrees with the code, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest
import tomli
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from cudamatrix.catalogue import tables
from cudamatrix.cli import TASKS, app
from cudamatrix.plan.checks import PLACEHOLDERS

TOP = Path(__file__).parents[1]
DOCS = TOP / "docs"
PAGES = sorted(
    [*TOP.glob("*.md"), *DOCS.glob("*.md"), TOP / "examples/README.md", TOP / "bindings/README.md"]
)
GENERATOR = runpy.run_path(str(TOP / "scripts/generate_docs.py"))


def read(name):
    return (DOCS / name).read_text("utf-8")


def test_the_generated_tables_and_schemas_are_current():
    stale = [path.name for path in GENERATOR["stale_files"](DOCS)]
    assert not stale, "run: python scripts/generate_docs.py"


def test_an_edit_inside_a_generated_table_is_stale_and_one_outside_is_kept(tmp_path):
    docs = shutil.copytree(DOCS, tmp_path / "docs")
    current = GENERATOR["stale_files"](DOCS).get(DOCS / "causes.md", read("causes.md")) + "A new sentence.\n"
    (docs / "causes.md").write_text(current.replace("| `timeout` |", "| `time-out` |"), "utf-8")
    assert GENERATOR["stale_files"](docs)[docs / "causes.md"] == current


def test_each_generated_table_is_on_one_page():
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    marked = [match["name"] for match in GENERATOR["MARKED"].finditer(manual)]
    assert sorted(marked) == sorted(GENERATOR["tables"]())


def test_a_description_stays_text_in_a_table():
    table = GENERATOR["table"](["meaning"], [[r"a|b *c* <d> lib\*" + "\n`e|*`"]])
    rendered = MarkdownIt().enable("table").render(table)
    assert r"<td>a|b *c* &lt;d&gt; lib\* <code>e|*</code></td>" in rendered


def test_help_has_each_command_once_under_its_task():
    named = [name for names in TASKS.values() for name in names]
    assert sorted(named) == sorted(typer.main.get_command(app).commands), "update TASKS in cli/__init__.py"
    shown = CliRunner().invoke(app, ["--help"]).stdout
    assert re.search(r"\nRun the matrix:\n  list +Print", shown)
    assert re.findall(r"^  ([a-z][a-z-]*)  ", shown, re.MULTILINE) == named


def test_the_reference_names_every_hint_component_and_placeholder():
    words = {*tables.hints(), *tables.components(), *(f"{{{name}}}" for name in PLACEHOLDERS)}
    reference = read("matrix.md")
    assert {word for word in words if f"`{word}`" not in reference} == set()


@pytest.mark.parametrize("name", ["after-the-build.md", "guide.md", "installs.md", "matrix.md", "pytorch.md"])
def test_the_examples_of_a_page_make_one_matrix_with_the_cells_that_it_shows(name, tmp_path):
    text = "\n".join(re.findall(r"```toml\n(.*?)```", read(name), re.DOTALL))
    jsonschema.validate(tomli.loads(text), json.loads(read("matrix.schema.json")))
    matrix = tmp_path / "matrix.toml"
    matrix.write_text(text, "utf-8")
    assert CliRunner().invoke(app, ["list", "-f", str(matrix)]).exit_code == 0
    for words, output in re.findall(r"```console\n\$ cudamatrix (list.*?)\n(.*?)```", read(name), re.DOTALL):
        assert CliRunner().invoke(app, [*shlex.split(words), "-f", str(matrix)]).stdout == output


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    headings = [
        tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    rendered = MarkdownIt().render(page.read_text("utf-8"))
    broken = []
    for link in re.findall(r'(?:href|src)="(?!\w+:)([^"]+)"', rendered):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
