"""The file tools, as a task uses them."""

import json
import os

import pytest

from harness.task.proposers.base import Propose
from tests.task import kit
from tests.task.kit import ANYWHERE, call, finish, task, tree

KEY = "sk-" + "a1b2c3d4" * 4


@pytest.fixture
def use(project):
    """Make one call, and return its turn. `use.run` is the run that made it."""

    def use(tool, allow=ANYWHERE, timeout=60, **args):
        made = []

        class Once:
            async def propose(self, seen):
                made.extend(seen.turns)
                return Propose("finish") if made else Propose(tool, args)

        use.run = task(allow=allow, timeout=timeout)
        finish(use.run, proposer=Once())
        return made[0]

    yield use
    kit.close_all()


def test_a_long_file_is_read_in_parts_that_say_how_to_go_on(use, project):
    (project / "long").write_bytes(("é" * 11_999 + "\r\nrest").encode("utf-16"))
    assert use("read", path="long").output.endswith("4 more characters; read on with offset 12000]")
    assert use("read", path="long", offset=12_000).output == "rest"


@pytest.mark.parametrize(
    ("proposal", "cause"),
    [
        (call("read", path="gone"), "no such file"),
        (call("read", path="folder"), "it is a folder"),
        (call("read", path="pipe"), "not a regular file"),
        (call("read", path="binary"), "not text"),
        (call("read", path="huge"), "larger than"),
        (call("list", path="file"), "Not a directory"),
        (call("search", pattern="a", path="gone"), "no such file"),
        (call("write", path="folder", content=""), "it is a folder"),
        (call("write", path="new/", content=""), "names a folder"),
        (call("write", path="file/below", content=""), "Not a directory"),
        (call("edit", path="gone", old="a", new="b"), "no such file"),
        (call("edit", path="file", old="b", new="c"), "`old` is not in it"),
        (call("read", path="file", line=2), "the file has 1 line"),
        (call("write", path="new.ipynb", content="print(1)"), "would not be JSON"),
        (call("move", path="file", to="new.ipynb"), "would not be JSON"),
        (call("move", path="file", to="binary"), "already exists"),
        (call("move", path="link", to="new"), "is a link"),
        (call("delete", path="link"), "is a link"),
        (call("delete", path="folder"), "it is a folder"),
    ],
    ids=str,
)
def test_what_cannot_be_done_names_its_cause_and_changes_nothing(proposal, cause, use, project):
    (project / "folder").mkdir()
    (project / "file").write_text("a")
    (project / "binary").write_bytes(bytes(range(256)))
    (project / "link").symlink_to("file")
    os.mkfifo(project / "pipe")
    with (project / "huge").open("wb") as huge:
        huge.truncate((10 << 20) + 1 if proposal["args"]["path"] == "huge" else 0)
    before = tree(project)
    turn = use(proposal["tool"], **proposal["args"])
    assert not turn.ok
    assert cause in turn.output
    assert tree(project) == before
    assert use.run.audit()


def test_a_listing_tells_files_folders_and_links_apart(use, project):
    (project / "in/folder").mkdir(parents=True)
    (project / "in/file").write_text("abc")
    (project / "in/link").symlink_to("file")
    assert use("list", path="in").output == "file (3 bytes)\nfolder/\nlink (a link)"


def test_a_search_passes_over_secrets_and_links_out_and_says_so(use, project, tmp_path):
    (project / "src").mkdir()
    (project / "src/a.txt").write_bytes("one\r\nneedle 1\r\n".encode("utf-16"))
    (project / "src/server.pem").write_text("needle 2")
    (tmp_path / "outside").write_text("needle 3")
    (project / "src/link").symlink_to(tmp_path / "outside")
    assert use("search", pattern=r"needle \d", path="src").output.split("\n") == [
        "src/a.txt:2: needle 1",
        "[2 paths not searched: hidden, ignored, secret or not text]",
    ]


def test_a_search_that_would_never_end_is_cut_off(use, project):
    (project / "a").write_text("a" * 60)
    assert "took over 0.5 s" in use("search", pattern="(a+)+b", timeout=0.5).output


def test_a_write_and_a_move_keep_the_files_mode_and_form(use, project):
    (project / "run.bat").write_bytes(b"\xef\xbb\xbfone\r\n")
    (project / "run.bat").chmod(0o751)
    use("write", path="run.bat", content="one\ntwo\n")
    use("move", path="run.bat", to="bin/run.bat")
    assert tree(project)["bin/run.bat"] == (b"\xef\xbb\xbfone\r\ntwo\r\n", 0o100751)


def test_undo_brings_a_deleted_file_back_with_its_mode(use, project):
    (project / "tool").write_bytes(bytes(range(256)))
    (project / "tool").chmod(0o710)
    before = tree(project)
    use("delete", path="tool")
    assert tree(project) == {}
    use.run.undo()
    assert tree(project) == before


@pytest.mark.parametrize(
    "proposal",
    [
        call("edit", path=".env", old="hunter", new="x"),
        call("edit", path=".env", old="wrong guess", new="x"),
        call("write", path=".env", content="x"),
        call("delete", path=".env"),
        call("move", path=".env", to="plain"),
    ],
    ids=str,
)
def test_a_denied_change_tells_nothing_of_a_file_that_may_not_be_read(proposal, use, project):
    (project / ".env").write_text("PLAIN=hunter22\n")
    assert use(proposal["tool"], allow=(), **proposal["args"]).denied
    stored = b"".join(path.read_bytes() for path in use.run.folder.path.glob("cockpit.db*"))
    assert b".env" in stored and b"hunter22" not in stored


def test_a_blanked_secret_is_never_saved_over_the_real_one(use, project):
    (project / "app.ini").write_text(f"key = {KEY}\nwait = 1\n")
    read = use("read", path="app.ini").output
    assert KEY not in read
    assert not use("write", path="app.ini", content=read.replace("= 1", "= 2")).ok
    assert use("edit", path="app.ini", old="wait = 1", new="wait = 2").ok
    assert (project / "app.ini").read_text() == f"key = {KEY}\nwait = 2\n"


def test_the_workspace_is_free_to_write_and_no_part_of_the_patch(project):
    run = task()

    class Noting:
        async def propose(self, seen):
            note = {"path": str(run.folder.scratch / "note"), "content": "mine"}
            return Propose("finish") if seen.turns else Propose("write", note)

    assert finish(run, proposer=Noting()).status == "candidate_ready"
    assert ((run.folder.scratch / "note").read_text(), run.report("patch")) == ("mine", "")
    kit.close_all()


def test_lines_come_with_their_numbers_and_say_how_to_go_on(use, project):
    (project / "a").write_bytes(b"one\r\n\ttwo\x0c\r\nthree\r\n")
    assert use("read", path="a", line=1).output == "1\tone\n2\t\ttwo\x0c\n3\tthree"
    part = use("read", path="a", line=2, lines=1).output
    assert part == "2\t\ttwo\x0c\n[1 more line; read on with line 3]"
    assert use("read", path="a").output == "one\n\ttwo\x0c\nthree\n"


def test_a_line_too_long_for_one_result_is_read_in_parts(use, project):
    (project / "a").write_text("short\n" + "x" * 12_000 + "rest\nlast")
    assert use("read", path="a", line=1).output == "1\tshort\n[2 more lines; read on with line 2]"
    assert use("read", path="a", line=2).output.endswith("read on with line 2, column 12001]")
    assert use("read", path="a", line=2, column=12_001).output == "2\trest\n3\tlast"


def edits(*pairs):
    return [{"old": old, "new": new} for old, new in pairs]


def test_several_edits_are_made_in_order_under_one_verdict_or_not_at_all(use, project):
    (project / "a").write_bytes(b"one\r\ntwo\r\n")
    failed = use("edit", path="a", edits=edits(("one", "1"), ("six", "6")))
    assert "no edit was made, as edit 2 failed" in failed.output
    assert (project / "a").read_bytes() == b"one\r\ntwo\r\n"
    assert use("edit", path="a", edits=edits(("one", "1"), ("1\ntwo", "1\n2"))).ok
    assert (project / "a").read_bytes() == b"1\r\n2\r\n"
    assert [row.verdict for row in use.run.audit()] == ["allow", "needs_approval"]


@pytest.mark.parametrize("old", ["def f7(x):\n  return x + 7", "15\tdef f7(x):", "def F7(y):"])
def test_a_failed_edit_shows_the_nearest_lines(use, project, old):
    (project / "a").write_text("".join(f"def f{n}(x):\n\treturn x + {n}\n" for n in range(20)))
    output = use("edit", path="a", old=old, new="").output
    assert "\n15\tdef f7(x):\n16\t\treturn x + 7" in output
    assert "f9" not in output


def test_a_failed_edit_shows_nothing_when_nothing_is_alike(use, project):
    (project / "a").write_text("one two\n")
    assert use("edit", path="a", old="six and ten", new="").output.endswith("exactly")


def test_the_nearest_text_holds_no_secret_even_after_an_edit_has_cut_it(use, project):
    (project / "a").write_text(f"key = {KEY}\nwait = 1\n")
    output = use("edit", path="a", edits=edits(("sk-", ""), ("wait = 2", ""))).output
    assert output.endswith("1\tkey = [redacted]\n2\twait = 1")


@pytest.mark.parametrize(
    ("old", "new", "ok"),
    [
        ("x = 1", 'x = \\"é\\"\\n', True),
        ("x = 1", 'x = "a"', False),
        ("x = 1", "x = 1\ny = 2", False),
        ("x = 1", "x = \\d", False),
        ('"x = 1"', "1", False),
        ('"cells"', '"sells"', False),
    ],
)
def test_an_edit_never_breaks_a_notebook(use, project, old, new, ok):
    before = json.dumps({"cells": [{"cell_type": "code", "source": ["x = 1"]}]}, indent=1)
    (project / "a.ipynb").write_text(before)
    assert use("edit", path="a.ipynb", old=old, new=new).ok is ok
    assert (project / "a.ipynb").read_text() == (before.replace(old, new) if ok else before)


def test_a_broken_notebook_can_be_mended_bit_by_bit(use, project):
    (project / "a.ipynb").write_text('<<<<\n{"cells": []}\n>>>>\n')
    assert use("edit", path="a.ipynb", old="<<<<\n", new="").ok


@pytest.mark.parametrize(
    ("proposal", "cause"),
    [
        (call("edit", path="file", old="a"), "either `edits`, or both"),
        (call("edit", path="file", edits=[]), "either `edits`, or both"),
        (call("read", path="file", line=1, offset=1), "counts characters"),
    ],
    ids=str,
)
def test_a_call_keeps_to_one_form(use, proposal, cause):
    assert cause in use(proposal["tool"], **proposal["args"]).output


def test_an_edit_replaces_all_and_shows_the_lines_as_they_are_now(use, project):
    text = f"old(1)\r\nkey = {KEY}\r\n" + "-\r\n" * 8 + "old(old)\r\n"
    (project / "a").write_bytes(text.encode())
    assert "or set `all`" in use("edit", path="a", old="old", new="x").output
    turn = use("edit", path="a", edits=[{"old": "old", "new": r"old\1", "all": True}])
    assert (project / "a").read_bytes() == text.replace("old", r"old\1").encode()
    assert turn.output.startswith("done: edit a\n1\told\\1(1)\n2\tkey = ")
    assert turn.output.endswith("3\t-\n…\n9\t-\n10\t-\n11\told\\1(old\\1)")
    assert KEY not in turn.output


def test_replacing_all_cannot_pass_the_size_limit(use, project):
    (project / "a").write_text("x " * 5_000)
    assert "larger than 10 MB" in use("edit", path="a", old="x", new="y" * 5_000, all=True).output
