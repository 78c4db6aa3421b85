"""The readers of CMake and Make on generated files, against a restatement of CMake and against make itself."""

import shlex
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cudamatrix.init.cmake_language import Reader
from cudamatrix.init.project import draft_matrix
from cudamatrix.init.write import write_matrix
from cudamatrix.model.errors import InputError
from cudamatrix.plan.load import load
from source.sources import write

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def one_of(words):
    return st.sampled_from(words.split("|"))


def joined(pieces, **sizes):
    return st.lists(one_of(pieces), **sizes).map("".join)


@contextmanager
def project(files):
    with tempfile.TemporaryDirectory() as directory:
        yield write(Path(directory, "project"), "k.cu", **files)


def cmake_commands(files):
    with project(files) as root:
        return Reader(root, {}).commands()


# Each is how an argument is written, and what it holds. The reader leaves escapes as they are.
ARGUMENTS = st.one_of(
    joined(r"a|-D|=|;|\"|\(|\)|\#|\ |\\", min_size=1).map(lambda text: (text, text)),
    joined('a| |\n|(|)|#|[[|\\"|\\\\').map(lambda text: (f'"{text}"', text)),
    joined('a| |(|)|#|"|]]|\\').map(lambda text: (f"[=[{text}]=]", text)),
)
GAPS = one_of(' |\t|\n|\r\n| # a "(\n| #[[ )\n" ]] | #[=[ ]] ]=] ')
CALLS = st.tuples(one_of("message|ADD_LIBRARY|My_Macro"), st.lists(st.tuples(ARGUMENTS, GAPS), max_size=3))


@seeded
@given(st.lists(CALLS, max_size=3))
def test_cmake_commands_are_read_however_they_are_written(calls):
    text, expected = "", []
    for name, arguments in calls:
        text += f"{name} ({''.join(written + gap for (written, _), gap in arguments)})\n"
        expected.append((name.lower(), [held for (_, held), _ in arguments]))
    assert [(each.name, each.arguments) for each in cmake_commands({"CMakeLists.txt": text})] == expected


TRUE, FALSE = "ON|1|yes|TRUE|cuda", "OFF|0|n|False|IGNORE|NOTFOUND|nvcc-NOTFOUND"
NAMES, VALUES = one_of("A|B"), one_of(f"{TRUE}|{FALSE}")
DECLARATIONS = st.tuples(VALUES, one_of('set({} {} CACHE STRING "")|set({} {} CACHE INTERNAL "")|'))
TERMS = st.tuples(one_of("|NOT"), one_of("{}|DEFINED {}|{} STREQUAL cuda"), NAMES)
CONDITIONS = st.tuples(TERMS, st.lists(st.tuples(one_of("AND|OR"), TERMS), max_size=2))
ASSIGNMENTS = st.tuples(
    one_of("set|unset|empty set|in a subdirectory|in a loop that never runs"), NAMES, VALUES
)


class CMakeProject:
    """Writes a project, and works out what CMake would do with it."""

    def __init__(self, declarations, assignments, conditions):
        self.lines, self.files, self.cache, self.variables = [], {}, {}, {}
        for name, (value, form) in zip("AB", declarations, strict=True):
            if form:
                self.lines.append(form.format(name, value))
                self.cache[name] = value
        for assignment in assignments:
            self.assign(*assignment)
        for number, (first, rest) in enumerate(conditions):
            words = [self.written(first), *(f"{joint} {self.written(term)}" for joint, term in rest)]
            self.lines += [f"{'elseif' if number else 'if'}({' '.join(words)})", f"message({number})"]
        self.lines += ["else()", f"message({len(conditions)})", "endif()"]
        self.files["CMakeLists.txt"] = "\n".join(self.lines)
        self.printed = str([*(self.holds(*condition) for condition in conditions), True].index(True))

    def assign(self, how, name, value):
        if how == "set":
            self.lines.append(f"set({name} {value})")
            self.variables[name] = value
        elif how == "in a subdirectory":
            directory = f"part{len(self.files)}"
            self.files[f"{directory}/CMakeLists.txt"] = f"set({name} {value})"
            self.lines.append(f"add_subdirectory({directory})")
        elif how == "in a loop that never runs":
            self.lines += ["while(0)", f"set({name} {value})", "endwhile()"]
        else:
            self.lines.append(f"{how.split()[-1]}({name})")
            self.variables.pop(name, None)

    @staticmethod
    def written(term):
        negation, form, name = term
        return f"{negation} {form.format(name)}"

    def is_true(self, term):
        negation, form, name = term
        value = (self.cache | self.variables).get(name)
        outcomes = {
            "{}": value in TRUE.split("|"),
            "DEFINED {}": value is not None,
            "{} STREQUAL cuda": value == "cuda",
        }
        return outcomes[form] != bool(negation)

    def holds(self, first, rest):
        outcome = self.is_true(first)
        for joint, term in rest:  # CMake takes up to three terms from left to right
            outcome = (all if joint == "AND" else any)([outcome, self.is_true(term)])
        return outcome


CMAKE_PROJECTS = st.builds(
    CMakeProject,
    st.tuples(DECLARATIONS, DECLARATIONS),
    st.lists(ASSIGNMENTS, max_size=3),
    st.lists(CONDITIONS, min_size=1, max_size=2),
)


@settings(seeded, max_examples=200)
@given(CMAKE_PROJECTS)
def test_the_branch_that_cmake_takes_is_never_ruled_out(generated):
    messages = [each for each in cmake_commands(generated.files) if each.name == "message"]
    assert [generated.printed] in [each.arguments for each in messages], generated.files
    assert all(each.conditions or each.arguments == [generated.printed] for each in messages), generated.files


def dry_run(makefile):
    """What make would run, given the narrowest command that `init` drafts."""
    with project({"Makefile": makefile}) as root:
        draft = draft_matrix(root)
        (command,) = draft.with_variant(draft.variant).run
        return subprocess.check_output([*shlex.split(command), "-n"], cwd=root, text=True).split()


PREFIXES = one_of("|  |export ")
OPERATORS = one_of("=| = | ?= |:=| ::= ")
ENDINGS = one_of("|# GPU=1|# a note \\\nGPU=1")
SPELLINGS = st.sampled_from([("0", "1"), ("no", "yes"), ("OFF", "ON"), ("false", "true"), ("", "y")])
COMPARISONS = one_of(
    "ifeq ($(GPU),{on})|ifeq (${{GPU}}, {on})|ifeq ({on},$(GPU))|ifeq '$(GPU)' '{on}'"
    '|ifeq "$(GPU)" "{on}"|ifneq ($(GPU),{off})|ifdef OTHER\nelse ifeq ($(GPU),{on})'
)


@seeded
@given(PREFIXES, OPERATORS, ENDINGS, SPELLINGS, COMPARISONS, st.booleans())
def test_the_drafted_make_command_turns_cuda_on(prefix, operator, ending, spelling, comparison, is_declared):
    off, on = spelling
    declaration = f"{prefix}GPU{operator}{off}{ending}\n" if is_declared else ""
    condition = comparison.format(on=on, off=off)
    assert "nvcc" in dry_run(f"{declaration}CC = cc\n{condition}\nCC = nvcc\nendif\nall:\n\t$(CC) k.cu\n")


@seeded
@given(
    PREFIXES,
    OPERATORS,
    st.lists(one_of("35|52|70|80|90"), min_size=1, unique=True),
    one_of(" | \\\n\t|\\\n  "),
    one_of(
        "|# SMS = 1 \\\nSMS = $(NONE)\n|help:\n\techo one \\\n\ttwo\n|help:\n\techo one \\\nSMS=$(NONE)\n"
    ),
)
@example("", "=", ["35"], " ", "help:\n\techo one \\\nSMS=$(NONE)\n")
def test_the_drafted_make_command_leaves_one_architecture(prefix, operator, architectures, gap, before):
    listing = gap.join(architectures)
    _, *chosen = dry_run(f"all:\n\tnvcc $(SMS)\n{before}{prefix}SMS{operator}{listing}\n")
    assert len(chosen) == 1 and (int(chosen[0]) >= 75 or chosen == architectures != ["35"])


CMAKE_WORDS = one_of(
    'CUDA|Boost|VERSION|3.20|12.|١٢|k.cu|${A}|${|A|USE_CUDA|ON|NOT|AND|OR|STREQUAL|CACHE|FORCE|REQUIRED|(|)|"|""'
    "|[[|#|\\|\0|.|CUDA_VERSION|VERSION_LESS|FATAL_ERROR|CUDA_ARCHITECTURES|CMAKE_MODULE_PATH|BACKEND"
)
CMAKE_NAMES = one_of(
    "if|elseif|else|endif|macro|endwhile|set|unset|option|list|include|add_subdirectory|project|message"
    "|find_package|pkg_check_modules|cmake_minimum_required"
)
CMAKE_LINES = st.builds("{}({})".format, CMAKE_NAMES, st.lists(CMAKE_WORDS, max_size=4).map(" ".join))
MAKE_LINES = joined(
    "ifeq (|ifdef |$(|GPU|SMS|)|,|=|?=| |\t|\\|#|'|\"|\0|1|8.6|sm_|-arch=|nvcc|../x|١٢", max_size=8
)


@seeded
@given(
    st.tuples(st.just("CMakeLists.txt"), st.lists(CMAKE_LINES))
    | st.tuples(st.just("Makefile"), st.lists(MAKE_LINES))
)
@example(("CMakeLists.txt", ["find_package(CUDA ١٢)"]))
def test_any_text_gives_a_valid_matrix_or_a_message(file):
    name, lines = file
    with project({name: "\n".join(lines)}) as root:
        with suppress(InputError):
            write_matrix(root)
        if (root / "matrix.toml").exists():
            assert len(load(root / "matrix.toml").tables.build) in (1, 2)
