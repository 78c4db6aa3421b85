"""The forms that text in matrix.toml may take. One definition serves validation and the JSON Schema."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class Form:
    """A regular expression, in the subset that Python and JavaScript share, and what it asks for in words."""

    pattern: str
    wanted: str

    def check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(self.wanted)
        return text

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, core_schema.str_schema(strict=True))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema) | {"pattern": f"^(?:{self.pattern})$"}


_LINE = r"[^\x00-\x1f\x7f]+"
_NO_PARENT = r"(?!(.*/)?\.\.(/|$))"

Name = Annotated[
    str,
    Form(
        r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}",
        "a name: up to 64 of A-Z, a-z, 0-9 and _ . + -, beginning with a letter, a digit or _",
    ),
]
Text = Annotated[str, Form(r"[^\x00]*", "text without a NUL byte")]
Words = Annotated[str, Form(r"(?=\s*\S)[^\x00]+", "text that is not blank and has no NUL byte")]
Line = Annotated[str, Form(_LINE, "one line of text, not empty and without control characters")]
Directory = Annotated[
    str, Form(rf"(?!\w+://|git@){_LINE}", "a directory's path, { git = URL } or { sdist = REQUIREMENT }")
]
Operand = Annotated[str, Form(rf"(?![\s-]){_LINE}", "one line of text that begins with no - and no space")]
Inside = Annotated[
    str, Form(rf"(?!/){_NO_PARENT}{_LINE}", "a path that stays inside the source: relative, and with no '..'")
]
Root = Annotated[
    str, Form(rf"{_NO_PARENT}/[^\x00-\x1f\x7f:]*", "an absolute path with no '..', colon or line break")
]
Location = Annotated[str, Form(rf"(?=https?://|(?!\w+://)){_LINE}", "an http or https URL, or a path")]
Variable = Annotated[
    str, Form(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name: letters, digits and _, with no digit first")
]
# apt reads a name that ends in - as an order to remove it.
Package = Annotated[
    str, Form(r"(?!.*-$)[A-Za-z0-9][A-Za-z0-9_.+:=~-]*", "the name of one OS package, such as libboost-dev")
]
Image = Annotated[
    str, Form(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*", "an image, such as nvidia/cuda:12.6.3-devel-ubuntu24.04")
]
Sha256 = Annotated[str, Form(r"[0-9A-Fa-f]{64}", "a SHA-256 checksum: 64 hexadecimal digits")]

AXIS_VALUE = Form(
    r"[A-Za-z0-9_.+-]{1,64}", "up to 64 of A-Z, a-z, 0-9 and _ . + -, since it becomes part of an id"
)
AxisValue = Annotated[str, AXIS_VALUE]
AxisName = Annotated[
    str,
    Form(r"[A-Za-z][A-Za-z0-9_-]{0,31}", "an axis's name: a letter, then up to 31 letters, digits, _ or -"),
]
