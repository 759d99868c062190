"""Reading the output of compilers and linters."""

import pytest

from harness.core import diagnostics

RUST = """\
warning: unused variable: `n`
 --> b.x:9:5
  |

error[E0061]: this function takes 1 argument
  --> src/a.x:12:5
   |
12 |     f();
   |     ^
note: function defined here
  --> b.x:1:4

error: could not compile `demo`
"""
RUFF = """\
F401 [*] `os` imported but unused
 --> src/a.x:1:8
  |
1 | import os
  |        ^^
help: Remove unused import: `os`

Found 1 error.
"""
ESLINT = """
{root}/src/a.x
   1:10  error    'n' is never used  no-unused-vars
  12:1   warning  Unexpected console  no-console

{root}/my file.x
  3:1  error  Missing semicolon  semi

✖ 3 problems (2 errors, 1 warning)
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    for name in ("src/a.x", "b.x", "my file.x", "../outside.x"):
        (tmp_path / "project" / name).touch()
    return tmp_path / "project"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("src/a.x:3: error: bad\nsrc/a.x:3: note: see\nFound 1 error", [("src/a.x", "error: bad")]),
        ("./b.x:3:7: E501 long\r\n", [("b.x", "E501 long")]),
        ("b.x:3:7:4:1: error: bad", [("b.x", "error: bad")]),
        ("b.x:3: 2 blank lines expected", [("b.x", "2 blank lines expected")]),
        ("my file.x(3,7): error TS1: bad\n  as b.x:1: is", [("my file.x", "error TS1: bad")]),
        ("\x1b[96mb.x\x1b[0m:\x1b[93m3\x1b[0m:7 - error TS1: bad", [("b.x", "error TS1: bad")]),
        ("  {root}/b.x:3:7 - error: not {root}/src/a.x", [("b.x", "error: not src/a.x")]),
        ("b.x:3:7: warning: odd", [("b.x", "warning: odd")]),
        ("b.x:3:7: warning: odd\nsrc/a.x:1:1: error: bad", [("src/a.x", "error: bad")]),
        ("b.x:1:note: x\nb.x:2:    note: str", [("b.x", "note: x"), ("b.x", "note: str")]),
        (
            "b.x:3: error: it is\nbad  [code]\n    x = 1\n    ^~",
            [("b.x", "error: it is bad [code]")],
        ),
        (RUST, [("src/a.x", "error[E0061]: this function takes 1 argument")]),
        (RUFF, [("src/a.x", "F401 [*] `os` imported but unused")]),
        (
            ESLINT,
            [
                ("src/a.x", "error 'n' is never used no-unused-vars"),
                ("my file.x", "error Missing semicolon semi"),
            ],
        ),
        ("12:30:45: started\nhttp://localhost:80: refused\ngone.x:1: bad\n\0:1: bad", []),
        ("{root}/b.x:12\n    at f ({root}/b.x:12:3)\n  b.x:3:7\nb.x:3: note: only this", []),
    ],
)
def test_each_form_gives_its_files_and_messages(root, output, expected):
    found = diagnostics.errors(diagnostics.parse(output.replace("{root}", str(root)), root))
    assert [(each.file, each.message) for each in found] == expected


def test_an_error_keeps_the_lines_that_explain_it(root):
    assert diagnostics.parse(RUST, root)[1].text == RUST.split("\n\n")[1]
    assert diagnostics.parse(RUFF, root)[0].text == RUFF.split("\n\n")[0]
    [found] = diagnostics.parse("b.x:3: error: bad\n    x = 1\nb.x:3: note: why\nFound 1", root)
    assert found.text == "b.x:3: error: bad\n    x = 1\nb.x:3: note: why"
    assert found.brief == "b.x:3: error: bad"
    assert diagnostics.parse(RUFF, root)[0].brief == RUFF.partition("\n  |")[0]


def test_a_copy_of_the_project_gives_the_same_errors(root, tmp_path):
    here = diagnostics.parse(f"{root}/b.x:1: bad in {root}/src", root)
    assert diagnostics.parse(f"{root}/b.x:1: bad in {root}/src", tmp_path / "real", root) == here
    mounted = f"{tmp_path}/real/b.x:1: bad in {tmp_path}/real/src"
    assert diagnostics.parse(mounted, tmp_path / "real", root) == here


def test_a_file_outside_the_project_is_in_no_group(root):
    found = diagnostics.parse("../outside.x:1: bad\nb.x:1: bad\nb.x:2: worse", root)
    assert found[0].file == str(root.parent / "outside.x")
    assert diagnostics.by_file(found) == {"b.x": found[1:]}


def test_an_error_that_has_moved_is_not_new_and_a_second_like_it_is(root):
    before = diagnostics.parse("b.x:3: f is defined on line 1", root)
    after = diagnostics.parse("b.x:5: f is defined on line 2\nb.x:9: f is defined on line 2", root)
    assert diagnostics.added(before, after[:1]) == []
    assert diagnostics.added(before, after) == after[1:]
