"""Hide IPython's own syntax from Python's parser, without moving any character."""

import ast
import re
import warnings

PYTHON_CELL_MAGICS = frozenset({"time", "timeit", "capture", "prun", "debug", "memit"})
"""Cell magics whose body runs in the notebook's namespace."""

_SUSPECT = re.compile(r"(^|=)[ \t]*[%!?]|\?[ \t]*$", re.MULTILINE)
_MAGIC = re.compile(
    r"(?P<indent>[ \t]*)(?:(?P<target>[\w.,*()\[\] \t]+=[ \t]*)(?=%[A-Za-z]|!)|(?=[%!?]|[\w.*%\[\]]+\?\??[ \t]*\n))"
    r"(?P<magic>(?:\\\n|[^\n])*)\n"
)
_RUNS_PYTHON = re.compile(r"%(time|timeit|prun|memit)[ \t]+(-[nrpsl][ \t]*\w+[ \t]+|-[oqtc][ \t]+)*")
_AUTOMAGIC = re.compile(
    r"(?:[ \t]*(?:#.*)?\n)*(?P<magic>(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|run|env|matplotlib|load_ext|autoreload)"
    r"[ \t]+[^\s=(,#].*)\s*"
)
_TOKEN = re.compile(
    r"""#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'"""
    r"|\\\n|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<end>\n)",
    re.DOTALL,
)


def mask(cell: str) -> str:
    """A cell, which ends in a newline, as Python: magics become comments, but the code after `%time` stays."""
    if (bare := _AUTOMAGIC.fullmatch(cell)) and not _parses(cell):
        return cell[: bare.start("magic")] + "#" + cell[bare.start("magic") + 1 :]
    if not _SUSPECT.search(cell):
        return cell
    parts, position = [], 0
    while position < len(cell):
        if found := _MAGIC.match(cell, position):
            end = found.end()
            parts += [cell[position : found.start("magic")], _disguise(found), "\n"]
        else:
            end = _end_of_statement(cell, position)
            parts.append(cell[position:end])
        position = end
    return "".join(parts)


def _disguise(found: re.Match[str]) -> str:
    magic = found["magic"]
    if prefix := _RUNS_PYTHON.match(magic):
        visible = ("" if found["target"] else "pass;").ljust(prefix.end()) + magic[prefix.end() :]
        if _parses((found["target"] or "") + visible):
            return visible
    # A block, or an assignment, must not be left empty.
    first, *continued = magic.split("\n")
    lead = "0#" if found["indent"] or found["target"] else "#"
    return "\n".join([(lead + first[len(lead) :])[: len(first)], *(line and "#" + line[1:] for line in continued)])


def _end_of_statement(cell: str, start: int) -> int:
    """A `%` or `!=` that starts a line inside brackets or a string is Python, so such lines are passed over."""
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "end" and depth <= 0:
            return token.end()
    return len(cell)


def _parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
