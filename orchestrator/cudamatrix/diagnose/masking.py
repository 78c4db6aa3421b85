"""Hides what may be a secret in the lines that we quote from a report, since a reply is posted in public."""

import re
from collections.abc import Sequence

from cudamatrix.diagnose.variables import KNOWN

_MASK = "***"
_SHORTEST = 6  # characters; a shorter value, such as 1 or true, is also in lines that have no secret
_MOST = 200  # secrets that are looked for by value

_QUOTED = r""""[^"\n]*"|'[^'\n]*'"""
_WORD = rf"""(?:{_QUOTED}|\S)+"""
_UNKNOWN = rf"(?!(?:{'|'.join(KNOWN)})\b)"
_NAME = rf"{_UNKNOWN}[A-Z_][A-Z0-9_]+"
_NO_SWITCH = r"(?!(?:\d{1,3}|ON|OFF)`?(?!\S))"  # as in FORCE_CUDA=1 and MAX_JOBS=4
_TELLING = r"(?i:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|licen[cs]e)[_-]?key)"
_TELLING_END = r"(?i:[_-](?:key|pass|pwd|auth|pat|licen[cs]e))"
_SECRET_NAME = rf"(?<![\w.-])[\w.-]{{0,60}}?(?:{_TELLING}(?:[_-]\w{{1,30}})?|{_TELLING_END})"

# In each pattern the group `value` is what is hidden.
_SECRETS = [
    re.compile(source)
    for source in (
        r"://(?:[^\s/:@]{0,200}:)?(?P<value>[^\s/]{1,500})@",
        r"(?i:authorization|cookie): *(?:(?i:bearer|basic|token) +)?(?P<value>[^\n\"']+)",
        r"\bBearer +(?P<value>[\w.~+/=-]+)",
        rf"{_SECRET_NAME}[\"']?(?: *= *|: +)(?P<value>{_QUOTED}|[^\s&;,]+)",
        rf"(?<!\S)(?=--){_SECRET_NAME} +(?P<value>{_WORD})",
        rf"(?m)^ *(?=[A-Z0-9_]+ ){_SECRET_NAME} +(?P<value>\S+) *$",  # PowerShell's `dir env:`
        r"(?<!\S)(?:-u|--user|--proxy-user) *[^\s:]{1,100}:(?P<value>\S+)",
        # The tokens of GitHub, GitLab, Hugging Face, PyPI, OpenAI, NGC and AWS, and JSON web tokens.
        r"\b(?P<value>(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-|sk-|nvapi-|AKIA|eyJ)[\w.-]{16,})",
    )
]
# These need not be secrets, but nothing tells that they are not.
_PRIVATE = [
    re.compile(source)
    for source in (
        r"://(?P<value>\S{1,500})@",
        r"(?<!file)://[^\s/?#]{1,300}[/?#](?P<value>[^\s\"'`<>]+)",  # private indexes have tokens in the path
        r"with url: (?P<value>\S+)",  # urllib3 gives the path alone
        rf"(?m)^[ `]*(?:export |declare -x |set )?(?:{_NAME}|[a-z]+_\w+)={_NO_SWITCH}(?P<value>.+)",  # `env`
        rf"(?<![\w-]){_NAME}={_NO_SWITCH}(?P<value>{_WORD})",
        rf"""(["']){_NAME}\1(?::| =>| =|,) *(?P<value>{_QUOTED})""",  # os.environ, or JSON
        rf"(?m)^ *(?=\w+_){_NAME}(?:: | = | {{2,}})(?P<value>\S+) *$",  # GitHub Actions, cargo, PowerShell
    )
]


def secret_values(text: str) -> list[str]:
    """Those that a name or a form gives away, so that they can be hidden where they stand alone too."""
    found: dict[str, None] = {}
    for pattern in _SECRETS:
        for match in pattern.finditer(text):
            value = match["value"].strip("\"'")
            if len(value) >= _SHORTEST:
                found[value] = None
    return sorted(list(found)[:_MOST], key=len, reverse=True)


def masked(text: str, secrets: Sequence[str]) -> str:
    for pattern in (*_PRIVATE, *_SECRETS):
        text = pattern.sub(_without_value, text)
    for secret in secrets:
        text = text.replace(secret, _MASK)
    return text


def _without_value(match: re.Match[str]) -> str:
    start, end = match.span("value")
    return match.string[match.start() : start] + _MASK + match.string[end : match.end()]
