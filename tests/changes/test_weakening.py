from pathlib import Path

import pytest

from harness.changes.change import File, FileChange
from harness.changes.weakening import flags_of

ROOT = Path("/project")


def part(before, after, name="a.src", encoding="utf-8"):
    old, new = (text and File(text.encode(encoding), 0o644) for text in (before, after))
    return FileChange(ROOT / name, old, new)


def kinds(*change):
    return [(flag.kind, flag.count) for flag in flags_of(change, ROOT)]


@pytest.mark.parametrize(
    "line",
    [
        "import os  # noqa: F401",
        "x = f()  # type: ignore[arg-type]",
        "# pylint: disable=all",
        "// @ts-nocheck",
        "/* eslint-disable */",
        "const a = b as any",
        '"strict": false,',
        "f() //nolint:errcheck",
        "#![allow(unused)]",
        '@SuppressWarnings("unchecked")',
        "#pragma warning disable CS8602",
        "f(); // NOLINT",
        "# rubocop:disable Metrics",
        "# shellcheck disable=SC2086",
    ],
)
def test_a_suppression_is_flagged_when_added_and_not_when_removed(line):
    assert kinds(part("a\n", f"a\n{line}\n")) == [("suppression", 1)]
    assert kinds(part(f"a\n{line}\n", "a\n")) == []


@pytest.mark.parametrize(
    "line",
    [
        "@pytest.mark.skipif(True, reason='later')",
        "@unittest.skip('later')",
        "it.skip('adds', () => {",
        "test.only('adds', () => {",
        "xit 'adds' do",
        't.Skip("later")',
        "#[ignore]",
        "@Disabled",
        '[Fact(Skip = "later")]',
    ],
)
def test_a_skipped_test_is_flagged(line):
    assert kinds(part("a\n", f"{line}\na\n")) == [("skipped_test", 1)]


@pytest.mark.parametrize(
    "line",
    [
        "assert add(1, 2) == 3",
        "self.assertEqual(a, 3)",
        "with pytest.raises(KeyError):",
        "expect(a).toBe(3)",
        "assert.strictEqual(a, 3)",
        't.Fatalf("got %d", a)',
        "assert_eq!(a, 3);",
        "Assert.Equal(3, a);",
        "EXPECT_EQ(a, 3);",
        "assert_equal 3, a",
    ],
)
def test_an_assertion_that_is_removed_or_made_idle_is_flagged(line):
    for instead in (None, "a\n", f"# {line}", f"// {line}", "assert True", "expect(true).toBe(1)"):
        assert kinds(part(line, instead)) == [("removed_assertion", 1)]


def test_a_wider_suppression_in_place_of_another_is_flagged():
    [flag] = flags_of([part("// @ts-ignore\n", "// @ts-nocheck\n", "a.ts", "utf-16")], ROOT)
    assert flag.line == "adds 1 suppression (@ts-nocheck) to a.ts"


def test_what_is_reworded_moved_or_prose_is_not_flagged():
    text = "assert old() == 1\nold()  # noqa\n"
    assert kinds(part(text, text.replace("old", "new").replace("\n", "\r\n"))) == []
    assert kinds(part(text, None), part(None, text, "b.py")) == []
    assert kinds(part(None, text, "README.md"), part("\0assert a", "\0# noqa")) == []
    assert kinds(part("a = b.expect('set');", "a = b?;")) == []


def test_a_line_that_moves_does_not_excuse_its_copies():
    line = "// @ts-nocheck\n"
    change = part(line, None), part(None, line, "b.ts"), part(None, line, "c.ts")
    assert kinds(*change) == [("suppression", 1)]


def test_a_minified_file_is_flagged_for_what_it_gains_and_loses():
    padding = "f(1,2);" * 1000
    before, after = f"{padding}expect(a).toBe(1);", f"{padding}it.skip('a',f);"
    assert kinds(part(before, after)) == [("skipped_test", 1), ("removed_assertion", 1)]
