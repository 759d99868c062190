import json

import pytest

from harness.core.errors import UsageError
from harness.task.proposers import base

LINES = [{"tool": "read", "args": {"path": "café 配置.json"}}, {"tool": "check", "args": {}}]
CLEAN = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in LINES)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.rstrip().encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n\r\n  ").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(', "args": {}', "").encode(),
        json.dumps(LINES, indent=2).encode(),
    ],
)
def test_a_script_reads_the_same_however_it_was_saved(data, tmp_path):
    (tmp_path / "s.jsonl").write_bytes(data)
    assert base.load(tmp_path / "s.jsonl") == LINES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "is empty"),
        ('{"tool": "check"}\n\n{"tool": read}', "line 3, column 10: Expecting value"),
        (
            '{"tool": "check"}\n{"tool": "read", "path": "a"}',
            "line 2, column 1: a proposal looks like",
        ),
        ('{"tool": "read", "args": "a"}', "line 1, column 1: a proposal looks like"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_script_is_refused_with_its_line_and_cause(text, cause, tmp_path):
    (tmp_path / "s.jsonl").write_text(text)
    with pytest.raises(UsageError, match=cause):
        base.load(tmp_path / "s.jsonl")


def test_a_missing_script_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.jsonl: No such file"):
        base.load(tmp_path / "gone.jsonl")
