"""The line that says what went wrong. Each output is made up, in the form that its tool uses."""

import pytest

from harness.core.problem import what_went_wrong

# The lines between « and » are the ones to find.
OUTPUTS = {
    "pytest": "t.py F\n== FAILURES ==\n    error: str = ''\n>   assert n == 2\n"
    "E   «assert 1 == 2»\n"
    "t.py:4: AssertionError\nValueError: logged\n== 1 failed in 0.1s ==",
    "pytest, in a method": "    def test_n(self):\n>       assert n == 2\n"
    "E       «assert 1 == 2»\nE        +  where 1 = n\nt.py:4: AssertionError",
    "a warning first": "/p/a.py:3: DeprecationWarning: old\n  warn(old)\n«the port is taken»",
    "unittest": "ERROR: test_port (t.T)\nTraceback (most recent call last):\n"
    "  File \"t.py\", line 3\n    if ports[name]:\n«KeyError: 'web'»\nFAILED (errors=1)",
    "chained": "KeyError: 'a'\n\nDuring handling of the above exception, another one:\n"
    "    except KeyError: load()\n«app.ConfigError: no port»",
    "mypy": 'a.py:2: note: see this\n«a.py:4: error: Name "x" is not defined»\nFound 1 error',
    "ruff": "«F401 `os` imported but unused»\n --> a.py:1:8\n  |\n1 | import os\n  |\n"
    "Found 1 error.",
    "flake8": "«a.py:1:80: E501 line too long»\n1",
    "node": "/p/a.js:1\nthrow new Error(why)\n^\n\n«Error: no port»\n    at a.js:1:7\n"
    "Node.js v20.1.0",
    "npm test": "> p@1.0.0 test\n> node t.js\n«AssertionError [ERR_ASSERTION]: Not equal:\n"
    "\n1 !== 2»\n"
    "npm error code 1",
    "npm alone": '«npm error Missing script: "test"»',
    "tsc": "«a.ts(1,7): error TS2322: Wrong type.»\nb.ts(2,1): error TS2304: No such name.",
    "eslint": "/p/a.js\n  1:6  warning  No semicolon  semi\n"
    "  «2:5  error  Unused  no-unused-vars»\n"
    "✖ 2 problems (1 error, 1 warning)",
    "jest": "FAIL ./a.test.js\n  ● adds\n    «expect(received).toBe(expected)»\nTests: 1 failed",
    "vitest": " FAIL  a.test.js > adds\n«AssertionError: expected 1 to be 2»\n  Duration 1s",
    "cargo build": "warning: unused\n --> m.rs:1:1\n«error[E0308]: mismatched types»\n"
    " --> m.rs:2:1\n"
    "error: could not compile `m`",
    "cargo test": "test t ... FAILED\n«thread 't' panicked at m.rs:1:9:\nno port»\n"
    "error: test failed",
    "make": "cc a.c\na.c:1:5: warning: unused\n«a.c:2:9: error: x undeclared»\n  |  ^\n"
    "make: *** [Makefile:2: all] Error 1",
    "make of a script": "«the port is taken»\nmake: *** [Makefile:2: all] Error 1",
    "javac": "«A.java:1: error: incompatible types»\n  return name;\n         ^\n1 error",
    "shell": "«/bin/sh: 1: lint: not found»\ndone",
    "own script": "12:30:45 begun\n0 errors, failures: 0\n«the rule has changed»\n-----",
    "no words": "«???»",
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_the_line_says_what_went_wrong(tool):
    before, rest = OUTPUTS[tool].split("«")
    wanted, after = rest.split("»")
    assert what_went_wrong(before + wanted + after) == " ".join(wanted.split())


def test_a_very_long_line_is_shortened():
    assert what_went_wrong("a.b:" * 250_000) == ("a.b:" * 50)[:199] + "…"
