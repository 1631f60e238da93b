"""Say why Python could not parse a file, and what to do about it."""

import re
import sys

_TOO_DEEP = "nested too deeply for Python's parser; split the expression or block, or exclude the file"
_DEPTH = re.compile(r"too many (nested|levels|statically nested)|too complex")

_PYTHON_2_MESSAGE = re.compile(r"Missing parentheses in call to|leading zeros in decimal integer")
_PYTHON_2_LINE = re.compile(
    r"""(^|[:;])\s*(print\s+["'\w]|exec\s+["'\w]|except\s+(\(.*\)|[\w.]+)\s*,\s*[a-z_]\w*\s*:|raise\s+[\w.]+\s*,)"""
    r"""|\bur["']|\s<>\s|\b\d+L\b|[=(+,]\s*`\w[^`]*`|lambda\s*\("""
)
_NEWER = (
    ((3, 12), "type parameters", r"^\s*((async\s+)?def|class)\s+\w+\s*\["),
    ((3, 12), "a type statement", r"^\s*type\s+\w+\s*[=\[]"),
    ((3, 13), "a default for a type parameter", r"^\s*((async\s+)?def|class|type)\s+\w+\s*\[[^\]]*="),
    ((3, 12), "this form of f-string", r"""(?i)\b(r?f|fr)["']"""),
    ((3, 14), "a template string", r"""(?i)\b(r?t|tr)["']"""),
    ((3, 14), "several exception types without parentheses", r"^\s*except\*?\s+[\w.]+\s*,"),
)
_SECOND_OPINION_LIMIT = 300_000
"""Characters. libcst's parser is slow, and a bad file must be named quickly."""


def explain(error: BaseException, text: str) -> tuple[str, int | None]:
    """The cause of an error from parsing `text`, and its line."""
    if isinstance(error, RecursionError | MemoryError):
        return _TOO_DEEP, None
    if not isinstance(error, SyntaxError):
        return f"not Python source: {error}", None
    if _DEPTH.search(error.msg):
        return _TOO_DEEP, error.lineno
    lines = text.split("\n")
    line = lines[error.lineno - 1] if error.lineno and error.lineno <= len(lines) else ""
    if line.startswith(("<<<<<<< ", ">>>>>>> ")):
        return "holds a merge conflict; resolve it first", error.lineno
    if _PYTHON_2_MESSAGE.search(error.msg) or _PYTHON_2_LINE.search(line):
        return "looks like Python 2; convert it to Python 3 first, or exclude the file", error.lineno
    newer = [(since, what) for since, what, sign in _NEWER if sys.version_info < since and re.search(sign, line)]
    if newer and _some_python_accepts(text):
        (major, minor), what = max(newer)
        running = f"{sys.version_info.major}.{sys.version_info.minor}"
        return (
            f"uses syntax newer than Python {running}, which runs cudamigrate ({what}); "
            f"install cudamigrate under Python {major}.{minor} or newer"
        ), error.lineno
    return f"syntax error: {error.msg}", error.lineno


def _some_python_accepts(text: str) -> bool:
    """libcst knows the newest grammar whichever Python runs it."""
    if len(text) > _SECOND_OPINION_LIMIT:
        return False
    import libcst

    try:
        libcst.parse_module(text)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, RecursionError):
        return False
    return True
