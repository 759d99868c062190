import pytest

from harness.core.problem import in_common, shape

# Each list is one cause, and no two lists are the same cause.
CAUSES = [
    [
        'a/b.py:3: error: Name "Optional" is not defined  [name-defined]',
        '/tmp/x-1/c.py:120:4: error: Name "t" is not defined  [name-defined]',
    ],
    ['a.py:3: error: Name "x" is not defined  [used-before-def]'],
    [
        "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "b.ts(30,1): error TS2322: Type '{ a: 1 }' is not assignable to type 'Row[]'.",
    ],
    ["src/a.ts(3,7): error TS2345: Type 'string' is not assignable to type 'number'."],
    ["F401 [*] `os` imported but unused", "F401 [*] `typing.List` imported but unused"],
    ["KeyError: 'a'", "KeyError: 3", "KeyError: b'x y'"],
    ["IndexError: 'a'"],
    ["app.errors.NotFound: 3", "app.errors.NotFound: 4"],
    ["app.errors.Gone: 3"],
    ["ReferenceError: require is not defined", "ReferenceError: module is not defined"],
    ["TypeError: rows is not a function", "TypeError: a.b is not a function"],
    ["assert 3 == 4", "assert [1, 2] == [1, 2, 3]", "assert 'a' == 'b'"],
    ["https://a.test/x?y=1 answered HTTP 404", "http://b.test:81/ answered HTTP 404"],
    ["https://a.test/x answered HTTP 403"],
    ["1 error in its file; a.py: F821 Undefined", "3 errors in its file; b.py: F821 Undefined"],
    ["3 errors in its file; b.py: F822 Undefined"],
    ["exit code 1"],
    ["exit code 2"],
    ["can't read a.pdf: it's empty", "can't read docs/b.pdf: it's empty"],
    ["can't read a.pdf: it's encrypted"],
    ["3:1 error Bad import import/no-cycle", "14:20 error Bad import import/no-cycle"],
    ["3:1 error Bad import import/no-self-import"],
]


def test_messages_have_one_shape_for_each_cause():
    shapes = [{shape(message) for message in cause} for cause in CAUSES]
    assert [each for each in shapes if len(each) > 1] == []
    assert len(set().union(*shapes)) == len(CAUSES)


def test_the_steps_own_file_is_a_detail_whatever_its_name():
    files = ["docs/Annual report (final).pdf", "Makefile", "E501.py"]
    assert len({shape(f"{file} is empty", file) for file in files}) == 1


@pytest.mark.parametrize(
    ("messages", "common"),
    [
        (CAUSES[0], "error: Name … is not defined  [name-defined]"),
        (["a.py:1: no module 'six'", "b.py:1: no module 'six'"], "no module 'six'"),
        (["a.py:1: no module 'six'"], "a.py:1: no module 'six'"),
    ],
)
def test_only_what_differs_is_left_out(messages, common):
    assert in_common([(message, "") for message in messages]) == common


def test_a_files_name_is_left_out_whole_whatever_it_holds():
    said = [(f"no such line in {file}", file) for file in ("shop/it's a é.py", "b.py")]
    assert in_common(said) == "no such line in …"
