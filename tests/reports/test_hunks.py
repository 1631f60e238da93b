from hypothesis import given, settings
from hypothesis import strategies as st

from cudamigrate.reports.hunks import hunks, split_lines
from cudamigrate.sources.source import Edit, splice


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.data(), st.text("ab\n\n", max_size=40), st.integers(0, 3))
def test_hunks_turn_the_old_text_into_the_new(data, text, context):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
    edits = [(cuts[i], cuts[i + 1], data.draw(st.text("ac\n", max_size=4))) for i in range(0, len(cuts) - 1, 2)]
    old, new, done = split_lines(text), [], 0
    for hunk in hunks(text, edits, context):
        new += old[done : hunk.old.start]
        assert [line for sign, line in hunk.lines if sign != "+"] == old[hunk.old.start : hunk.old.stop]
        assert len(new) == hunk.new.start
        new += [line for sign, line in hunk.lines if sign != "-"]
        assert len(new) == hunk.new.stop
        done = hunk.old.stop
    expected = splice(text, [Edit("", start, end, rank, made) for rank, (start, end, made) in enumerate(edits)])
    assert new + old[done:] == split_lines(expected)


def test_repeated_lines_do_not_blur_the_diff():
    text = "x = f()\n" * 5000
    changed = [
        line
        for hunk in hunks(text, [(8 * row + 7, 8 * row + 7, ".g()") for row in range(0, 5000, 10)])
        for line in hunk.lines
        if line[0] != " "
    ]
    assert changed == [("-", "x = f()\n"), ("+", "x = f().g()\n")] * 500
