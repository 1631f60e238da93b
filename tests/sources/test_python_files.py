"""Files as people save them give the same text, and keep their form when edited."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudamigrate.sources import read
from cudamigrate.sources.read import decode_source, read_source
from cudamigrate.sources.source import Edit, Unreadable, splice


def after(source, anchor, text, rank=0):
    offset = source.text.index(anchor) + len(anchor)
    return Edit(source.name, offset, offset, rank, text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"import t\nm = N()\n", b"import t\nd = 1\nm = N().to(d)\nm.go()\n"),
        (b"import t\r\nm = N()\r\n", b"import t\r\nd = 1\r\nm = N().to(d)\r\nm.go()\r\n"),
        (b"import t\rm = N()\r", b"import t\rd = 1\rm = N().to(d)\rm.go()\r"),
        (b"#\nimport t\r\n\r\nm = N()\n", b"#\nimport t\r\nd = 1\r\n\r\nm = N().to(d)\nm.go()\n"),
        (b"import t\r\nm = N()", b"import t\r\nd = 1\r\nm = N().to(d)\r\nm.go()"),
        (b"\xef\xbb\xbfimport t\nm = N()\n", b"\xef\xbb\xbfimport t\nd = 1\nm = N().to(d)\nm.go()\n"),
        (b"import t\n\x0c\nm = N()\n", b"import t\nd = 1\n\x0c\nm = N().to(d)\nm.go()\n"),
        (
            b"# caf\xe9 -*- coding: latin-1 -*-\nimport t\n\xe9 = '\x85'; m = N()\n",
            b"# caf\xe9 -*- coding: latin-1 -*-\nimport t\nd = 1\n\xe9 = '\x85'; m = N().to(d)\nm.go()\n",
        ),
        (
            "#!/bin/python\r#coding=gbk\rimport t\r模型 = m = N()\r".encode("gbk"),
            "#!/bin/python\r#coding=gbk\rimport t\rd = 1\r模型 = m = N().to(d)\rm.go()\r".encode("gbk"),
        ),
        (  # cp932 has two spellings of this character, and encodes it back to the other
            b"# coding: cp932\nimport t\nm = '\x87\x90', N()\n",
            b"# coding: cp932\nimport t\nd = 1\nm = '\x87\x90', N().to(d)\nm.go()\n",
        ),
        ("import t\nm = '🔥\u2028', N()\n".encode(), "import t\nd = 1\nm = '🔥\u2028', N().to(d)\nm.go()\n".encode()),
    ],
)
def test_edits_keep_the_form_of_the_file(old, new):
    source = decode_source("a.py", old)
    source.parse()
    edits = [after(source, "import t\n", "d = 1\n"), after(source, "N()", ".to(d)"), after(source, "N()\n", "m.go()\n")]
    assert source.render(edits) == new
    assert source.render([]) == old


def test_removing_a_last_line_that_has_no_end_leaves_none():
    source = decode_source("a.py", b"a = 1\r\nm.eval()")
    assert source.render([Edit("a.py", 6, len(source.text), 0, "")]) == b"a = 1"


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.data(), st.text("ab é\n", min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_edits_give_the_bytes_of_the_edited_text(data, text, newline):
    text = f"x\n{text}\n"
    source = decode_source("a.py", text.replace("\n", newline).encode())
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
    edits = [Edit("a.py", cuts[i], cuts[i + 1], i, data.draw(st.text("ü\n"))) for i in range(0, len(cuts) - 1, 2)]
    assert source.render(edits) == splice(text, edits).replace("\n", newline).encode()


@pytest.mark.parametrize(
    ("data", "cause", "line"),
    [
        (b"a = 1\n# caf\xe9\n", "0xe9 is not valid utf-8", 2),
        (b"# coding: klingon\n", "klingon", 1),
        (b"\n# coding: rot13\n", "rot13", 2),
        (b"\xef\xbb\xbf# coding: latin-1\n", "byte order mark", 1),
        ("a = 1\n".encode("utf-16"), "UTF-16", None),
        (b"\x7fELF\0\0", "null bytes", None),
    ],
)
def test_a_file_that_cannot_be_decoded_is_explained(data, cause, line):
    with pytest.raises(Unreadable, match=cause) as caught:
        decode_source("a.py", data)
    assert caught.value.line == line


def test_a_declaration_after_code_is_only_a_comment():
    assert decode_source("a.py", "a = 1\n# coding: latin-1 é\n".encode()).text.endswith("é\n")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with open(tmp_path / "a.py", "wb") as file:
        file.truncate(read.CODE_LIMIT + 1)
    with pytest.raises(Unreadable, match="the limit is 5 MB"):
        read_source(tmp_path, "a.py")


def problem(text):
    source = decode_source("a.py", text.encode())
    with pytest.raises((SyntaxError, RecursionError, MemoryError)) as caught:
        source.parse()
    return source.problem(caught.value)


@pytest.mark.parametrize(
    "code",
    ["print 'a'", "if a: print b", "try: a\nexcept E, e: b", "raise E, 'no'", "a = 0777", "a = 10L", "a = b <> c"],
)
def test_python_2_is_named(code):
    if "except" in code and sys.version_info >= (3, 14):
        pytest.skip("valid again, with another meaning")
    cause, line = problem(f"import a\n{code}\n")
    assert "Python 2" in cause
    assert line == 2 + code.count("\n")


@pytest.mark.parametrize(
    ("code", "since"),
    [
        ("def f[T](x: T): pass", (3, 12)),
        ("type Pair = tuple[int, int]", (3, 12)),
        ('a = f"{b["c"]}"', (3, 12)),
        ("class A[T = int]: pass", (3, 13)),
        ('a = t"{b}"', (3, 14)),
    ],
)
def test_newer_syntax_is_read_or_names_the_python_that_reads_it(code, since):
    if sys.version_info >= since:
        assert decode_source("a.py", code.encode()).parse().body
    else:
        assert f"install cudamigrate under Python 3.{since[1]} or newer" in problem(code)[0]


@pytest.mark.parametrize("code", ['a = f"{b}" +', "def f(:", "print('a'"])
def test_a_plain_mistake_is_not_blamed_on_the_version(code):
    assert problem(code)[0].startswith("syntax error: ")


@pytest.mark.parametrize("code", ["(" * 500 + ")" * 500, "a" + " + a" * 100_000, "-" * 50_000 + "1"], ids=len)
def test_deep_nesting_is_named(code):
    assert "nested too deeply" in problem(code)[0]


def test_warnings_about_the_users_code_are_not_shown(recwarn):
    decode_source("a.py", b'a = "\\d"\n').parse()
    assert not recwarn
