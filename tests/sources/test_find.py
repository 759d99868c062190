"""From names to sources."""

import os
import subprocess
import sys

import pytest

from harness.core.errors import UsageError
from harness.sources.listing.find import Found, expand, find


@pytest.fixture
def make(tmp_path):
    def make(*names, text=""):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return make


def test_sources_keep_the_order_named_and_folders_are_sorted(make, tmp_path):
    make("z.md", "d/b.PDF", "d/a/安全 1.md", "d/c.unknown")
    url = "https://example.org/a"
    found = find(["z.md", url, "d/c.unknown", "./d/", url, str(tmp_path / "z.md")], tmp_path)
    assert found == Found(("z.md", url, "d/c.unknown", "d/a/安全 1.md", "d/b.PDF"), {})


def test_a_source_outside_the_root_is_absolute(make, tmp_path, monkeypatch):
    make("root/a.md", "root2/b.md")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("../root2", "~/root2/b.md", "~/root2/*.md"):
        assert find([name], tmp_path / "root").sources == (f"{tmp_path}/root2/b.md",)


@pytest.mark.parametrize(
    ("name", "sources"),
    [
        ("a[1].md", ["a[1].md"]),
        ("a[12].md", ["a1.md"]),
        ("*.md", ["a1.md", "a[1].md"]),
        ("**/*.txt", ["x [2]/deep/d.txt"]),
        ("x [2]/*.md", ["x [2]/b c.md"]),
        ("x*/**/*.{txt,md}", ["x [2]/deep/d.txt", "x [2]/b c.md"]),
        ("*/de*", ["x [2]/deep/d.txt"]),
        ("**/.hidden/*", [".hidden/e.txt"]),
        ('"x [2]/b c.md"', ["x [2]/b c.md"]),
        (r"x\ \[2\]/b\ c.md", ["x [2]/b c.md"]),
        (r"x [2]\b c.md", ["x [2]/b c.md"]),
    ],
)
def test_globs_and_pasted_paths(make, tmp_path, name, sources):
    make("a[1].md", "a1.md", "x [2]/b c.md", "x [2]/deep/d.txt", ".hidden/e.txt")
    assert list(find([name], tmp_path).sources) == sources


def test_what_is_left_out_is_counted(make, tmp_path):
    make("a.md", ".env", ".cockpit/r/x.md", "run/cockpit.db", "run/b.md", "~$a.docx", "d/a.log")
    make(".gitignore", text="*.log")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "d/up").symlink_to("..")
    (tmp_path / "gone").symlink_to("nowhere")
    (tmp_path / "same.md").symlink_to("a.md")
    (tmp_path / "runs").symlink_to(".cockpit/r")
    assert find(["."], tmp_path) == Found(
        ("a.md",),
        {
            "hidden": 3,
            "run folder": 2,
            "Office lock file": 1,
            "ignored by git": 1,
            "link loop": 1,
            "broken link": 1,
            "not a regular file": 1,
        },
    )


def test_a_glob_counts_only_what_it_could_have_matched(make, tmp_path):
    make("a.py", "b.log", "build/c.py", ".d.py")
    make(".gitignore", text="*.log\nbuild/")
    found = find(["**/*.py"], tmp_path)
    assert found == Found(("a.py",), {"hidden": 1, "ignored by git": 1})


def test_folders_that_link_to_each_other_are_walked_once(make, tmp_path):
    make("a/1.md", "b/2.md")
    (tmp_path / "a/to").symlink_to("../b")
    (tmp_path / "b/to").symlink_to("../a")
    assert find(["a"], tmp_path) == Found(("a/1.md", "a/to/2.md"), {"link loop": 1})


def test_gitignore_is_read_as_git_reads_it(make, tmp_path):
    make("d/a.log", "d/keep.log", "d/top.md", "d/s/top.md", "d/s/b.log", "d/s/c.tmp", "d/c.tmp")
    make("d/out/x.md", "d/s/out", "d/gen/a/b.md", "d/#x", "d/ok/e.log", "d/ok/f.md", "d/v1/g.md")
    make(".gitignore", text="*.log\n!keep.log\n/d/top.md\nout/\nd/gen/**\n\\#x\n!ok/\nv[0-9]\n!\n")
    make("d/s/.gitignore", text="!b.log\r\n*.tmp\r\n")
    git = ["git", "-C", tmp_path]
    subprocess.run([*git, "init", "-q"], check=True)
    listed = subprocess.check_output(
        [*git, "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
    )
    expected = [name for name in listed.decode().split("\0") if name and "gitignore" not in name]
    assert sorted(find(["d"], tmp_path).sources) == expected


def test_a_gitignore_above_the_repository_does_not_count(make, tmp_path):
    make("repo/.git/HEAD", "repo/d/a.md")
    make(".gitignore", text="*.md")
    assert find(["repo/d"], tmp_path).sources == ("repo/d/a.md",)


@pytest.mark.parametrize("rule", ["data/", "data/*", "data/**"])
@pytest.mark.parametrize("name", ["data", "data/d", "data/d/a.md", "data/**/*.md"])
def test_something_named_is_taken_though_ignored(make, tmp_path, rule, name):
    make(".git/HEAD", "data/d/a.md")
    make(".gitignore", text=rule)
    assert find([name], tmp_path).sources == ("data/d/a.md",)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such names")
def test_a_name_that_is_not_utf8_is_left_out(make, tmp_path):
    make("a.md", os.fsdecode(b"caf\xe9.md"))
    assert find(["."], tmp_path) == Found(("a.md",), {"name is not UTF-8": 1})


@pytest.mark.skipif(os.geteuid() == 0, reason="root lists any folder")
def test_an_unlistable_folder_is_counted(make, tmp_path):
    make("a.md")
    (tmp_path / "shut").mkdir(0)
    assert find(["."], tmp_path) == Found(("a.md",), {"unlistable folder": 1})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.md", "no such file or folder: gone.md"),
        ("*.pdf", "no file matches *.pdf"),
        ("d", "no sources in d (left out: 1 hidden)"),
        (".cockpit", "no sources in .cockpit (left out: 1 run folder)"),
        ("", "a source's name is empty"),
        ("@gone", "cannot read the list @gone: No such file or directory"),
        ("@a.md", "the list @a.md is empty"),
    ],
)
def test_a_name_that_gives_nothing_is_refused(make, tmp_path, name, message):
    make("a.md", "d/.x", ".cockpit/b.md")
    with pytest.raises(UsageError) as refusal:
        find(expand(["a.md", name], tmp_path), tmp_path)
    assert str(refusal.value) == message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_list_stands_for_its_lines(make, tmp_path, encoding, end):
    make("@types/a.md")
    (tmp_path / "list").write_bytes(end.join([" Why? ", "", "安全.md", ""]).encode(encoding))
    assert expand(["x", "@list", "@types"], tmp_path) == ["x", "Why?", "安全.md", "@types"]


@pytest.mark.parametrize(
    ("line", "times", "problem"),
    [("a", (20 << 20) + 1, "larger than 20 MB"), ("a\n", 100_001, "more than 100,000 entries")],
)
def test_a_list_past_its_limit_is_refused(tmp_path, line, times, problem):
    (tmp_path / "list").write_text(line * times)
    with pytest.raises(UsageError, match=problem):
        expand(["@list"], tmp_path)
