"""Turns TOML into tables, and pydantic's complaints into the words of TOML."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from cudamatrix.model import matrix
from cudamatrix.model.errors import InputError, quoted
from cudamatrix.plan.mistakes import dotted, nearest, suggestion

_Key = Sequence[str | int]
_TABLES: dict[str | int, type[matrix.Table]] = {
    "matrix": matrix.Axes,
    "build": matrix.Build,
    "hints": matrix.Hints,
    "toolkit": matrix.ToolkitTable,
    "profile": matrix.Profile,
    "exclude": matrix.Exclude,
    "expect": matrix.Expect,
}
_WANTED = {
    "string_type": "text in quotes",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
    "bool_type": "true or false",
    "int_type": "a whole number",
}


def tables_of(document: dict[str, Any]) -> matrix.Tables:
    try:
        return matrix.Tables.model_validate(document)
    except ValidationError as error:
        problems = [(_key_of(each, document), each) for each in error.errors(include_url=False)]
    key, problem = min(problems, key=lambda each: _rank(*each))
    message, advice = _describe(key, problem)
    raise InputError(f"{dotted(*key)}: {message}", advice)


def _key_of(problem: ErrorDetails, document: Any) -> _Key:
    """Pydantic's location, less the names that it gives to the members of a union."""
    key: list[str | int] = []
    for part in problem["loc"]:
        if isinstance(document, dict) and part not in document:
            continue
        if isinstance(document, dict) or isinstance(part, int):
            key.append(part)
            document = document[part]
    return [*key, problem["loc"][-1]] if problem["type"] == "missing" else key


def _rank(key: _Key, problem: ErrorDetails) -> tuple[bool, int]:
    """A misspelt key explains a missing one. Of a union's complaints, the deepest is of the member meant."""
    return problem["type"] != "extra_forbidden", -len(key)


def _fields_beside(key: _Key) -> dict[str, FieldInfo]:
    if len(key) == 1:
        return _fields(matrix.Tables)
    if len(key) <= 3:
        return _fields(_TABLES[key[0]])
    if key[2] == "from":
        return _fields(matrix.PublishedWheel)
    return _fields(matrix.GitSource) | _fields(matrix.SdistSource)


def _fields(table: type[matrix.Table]) -> dict[str, FieldInfo]:
    """By the key that the user writes."""
    return {field.alias or name: field for name, field in table.model_fields.items()}


def _describe(key: _Key, problem: ErrorDetails) -> tuple[str, str]:
    kind, value, context = problem["type"], problem["input"], problem.get("ctx", {})
    if kind in _WANTED:
        return f"must be {_WANTED[kind]}, not {_shown(value)}", _retyping(key, kind, value)
    match kind:
        case "extra_forbidden":
            return "unknown key", _respelling(key)
        case "missing":
            return "is missing", f"Add it. {_fields_beside(key)[str(key[-1])].description}"
        case "value_error":
            return f"{_shown(value)} is not allowed here", f"It must be {context['error']}."
        case "literal_error":
            choices = re.findall(r"'(\w+)'", context["expected"])
            return f"{_shown(value)} is not allowed here", suggestion(str(value), choices)
        case "too_short":
            return "is empty", "Give it at least one entry."
        case "too_long":
            return f"has {len(value):,} entries", f"The limit is {context['max_length']:,}."
    return f"{_shown(value)} is not allowed here", f"{problem['msg'].replace('Input', 'It')}."


def _respelling(key: _Key) -> str:
    word, choices = str(key[-1]), _fields_beside(key)
    if len(key) == 4 and key[2] == "from":
        return "`from` is either { wheel } alone, or patterns such as { build = NAME }."
    if word in choices:
        return "A source is either { git, ref } or { sdist }."
    if len(key) == 3 and isinstance(key[1], str) and word[:1].isdigit():
        return f"A name with a dot needs quotes: [{dotted(key[0], f'{key[1]}.{word}')}]."
    if not nearest(word, choices, cutoff=0.8):
        if key[0] == "hints":
            return "Variables go in env = { NAME = VALUE }."
        if "when" in choices and word in matrix.When.model_fields:
            return f"It goes in when = {{ {word} = PATTERN }}."
        homes = [str(name) for name, table in _TABLES.items() if word in _fields(table)]
        if homes:
            return f"It belongs in another table: {' or '.join(homes)}."
        if key[0] == "matrix":
            return f"{suggestion(word, choices)} An axis of your own goes in [matrix.axes]."
    return suggestion(word, choices)


def _retyping(key: _Key, kind: str, value: object) -> str:
    if kind == "string_type" and isinstance(value, int | Decimal):  # a bool is an int too
        return f'Quote it: "{_shown(value)}".'
    if kind == "list_type" and isinstance(value, str | int | Decimal):
        return f"Put it in a list, quoted: [{quoted(value if isinstance(value, str) else _shown(value))}]."
    if kind in ("bool_type", "int_type") and isinstance(value, str):
        return "Write it without quotes or a unit."
    if len(key) == 3 and key[2] == "from":
        return "Write from = { build = NAME }, or from = { wheel = REQUIREMENT }."
    if key[0] in ("exclude", "expect"):
        return f"A rule begins with [[{key[0]}]], and has when = {{ AXIS = PATTERN }}."
    if key[0] != "matrix" and len(key) <= 2:
        return f"Each one is a table with a name: [{key[0]}.NAME]."
    return "`cudamatrix schema` describes every key."


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and value.bit_length() > 64:
        return "a number this large"
    return quoted(value) if isinstance(value, str) else str(value).lower()[:100]
