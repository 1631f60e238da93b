"""Turn the bytes of a file into a `Source`."""

import codecs
import re
from pathlib import Path

from cudamigrate.sources.source import Source, Unreadable

MEGABYTE = 1_000_000
CODE_LIMIT = 5 * MEGABYTE
NOTEBOOK_LIMIT = 200 * MEGABYTE
"""A notebook is mostly outputs, which are not parsed."""

# PEP 263. `tokenize.detect_encoding` does not know CR line ends, and refuses other bytes than UTF-8 on these lines.
_DECLARATION = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_EMACS_SUFFIX = re.compile(r"-(unix|dos|mac|with-signature|sig)$", re.IGNORECASE)


def read_source(root: Path, name: str) -> Source:
    """Read the file `name` of a project. Raises `Unreadable`."""
    path = root / name
    try:
        _check_size(path.stat().st_size, NOTEBOOK_LIMIT if name.endswith(".ipynb") else CODE_LIMIT)
        data = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error
    return decode_source(name, data)


def decode_source(name: str, data: bytes) -> Source:
    """The source that a file of this name and content holds. Raises `Unreadable`."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unreadable("saved as UTF-16, which Python cannot read; save it as UTF-8")
    if name.endswith(".ipynb"):
        from cudamigrate.sources.notebook import decode_notebook

        notebook = decode_notebook(name, data)
        _check_size(len(notebook.text), CODE_LIMIT)
        return notebook
    if b"\0" in data:
        raise Unreadable("holds null bytes, so it is not Python source; if it is UTF-16, save it as UTF-8")
    body = data.removeprefix(codecs.BOM_UTF8)
    encoding = _declared_encoding(body)
    if len(body) < len(data) and encoding != "utf-8":
        raise Unreadable(f"starts with a UTF-8 byte order mark but declares {encoding}; remove one of the two", 1)
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"byte 0x{body[error.start]:02x} is not valid {encoding}; save the file as UTF-8, "
            "or name its encoding on its first line, as in `# coding: latin-1`",
            len(body[: error.start + 1].splitlines()),
        ) from error
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    return Source(name, data, text, encoding=encoding)


def _declared_encoding(data: bytes) -> str:
    found = _DECLARATION.match(data)
    if not found:
        return "utf-8"
    declared = found[1].decode()
    try:
        encoding = codecs.lookup(_EMACS_SUFFIX.sub("", declared)).name
        usable = "# coding\n".encode(encoding) == b"# coding\n"
    except (LookupError, UnicodeError):
        usable = False
    if not usable:
        line = len(found[0].splitlines())
        raise Unreadable(f"declares the encoding {declared}, which Python cannot read source in; correct it", line)
    return encoding


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"too large ({size / MEGABYTE:.1f} MB, the limit is {limit // MEGABYTE} MB); exclude it")
