import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness.core.errors import CockpitError
from harness.core.patterns import for_arguments, for_shell, needs_a_file
from harness.gate.effects import Write
from harness.gate.grants import Grant
from harness.journal.migrations import format_4_run
from harness.journal.steps import Step
from harness.task.checking.checks import key_of

NAMES = ["plain.json", "a b.json", "it's.json", 'q"uo\\te', "$(touch x);`touch x`", "配置 *.json"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "command",
    [
        "printf %s {file}",
        "printf %s '{file}'",
        'printf %s "{file}"',
        'printf %s "$(printf %s {file})"',
        'printf %s "$( (printf %s "{file}") )"',
        ": \\' \"'\" '\"'; printf %s {file}",
    ],
)
def test_a_shell_reads_the_file_name_as_text_in_any_quotes(command, name, tmp_path):
    said = subprocess.check_output(["/bin/sh", "-c", for_shell(command, name)], cwd=tmp_path)
    assert said.decode() == name
    assert not list(tmp_path.iterdir())


def test_a_name_that_starts_with_a_dash_is_no_option():
    assert for_shell("cat {file}", "-n") == "cat ./-n"


def test_an_odd_name_is_refused_where_it_cannot_be_quoted():
    assert for_shell("echo `cat {file}`", "a.json") == "echo `cat a.json`"
    with pytest.raises(CockpitError, match="cannot be quoted"):
        for_shell("echo `cat {file}`", "a b.json")


def test_the_name_is_encoded_in_a_url_and_plain_elsewhere():
    args = {"url": "http://127.0.0.1/{file}", "body": {"names": ["{file}"], "n": 1}}
    assert for_arguments("http", args, "a b#.json") == {
        "url": "http://127.0.0.1/a%20b%23.json",
        "body": {"names": ["a b#.json"], "n": 1},
    }


@pytest.mark.parametrize(
    ("file", "folder", "stem"),
    [
        ("a.js", ".", "a"),
        ("src/ui/a.test.js", "src/ui", "a.test"),
        ("v1.2/Makefile", "v1.2", "Makefile"),
        ("src/...js", "src", "...js"),
        ("my app/[id]/it's $HOME*.js", "my app/[id]", "it's $HOME*"),
        ("{stem}/{dir}{file}.js", "{stem}", "{dir}{file}"),
        ("src/-n.js", "src", "-n"),
    ],
)
def test_a_files_folder_and_stem_reach_commands_paths_and_grants(tmp_path, file, folder, stem):
    command = for_shell("""printf '%s\n' {dir}/{stem} "{dir}/{stem}" '{dir}/{stem}'""", file)
    said = subprocess.check_output(["/bin/sh", "-c", command], text=True)
    assert said.splitlines() == [f"{folder}/{stem}"] * 3
    assert for_arguments("read", {"path": "{dir}/{stem}"}, file) == {"path": f"{folder}/{stem}"}

    grants = Grant.parse("write:{dir}/{stem}.{ts,tsx}").for_step(tmp_path, file)
    names = [f"{stem}.ts", f"{stem}.tsx", f"{stem}x.ts", f"sub/{stem}.ts", f"../{stem}.ts"]
    writes = [Write((tmp_path / folder / name).resolve()) for name in names]
    assert [any(g.covers(w) for g in grants) for w in writes] == [True, True, False, False, False]


def test_a_step_with_no_file_gets_nothing_from_a_grant_for_its_folder(tmp_path):
    assert Grant.parse("write:{dir}/**").for_step(tmp_path, "") == []


def test_a_check_that_names_only_the_folder_is_the_steps_own():
    assert key_of("pytest {dir}", Step("S01", "a/b.py", "")) == ("pytest {dir}", "S01")


def test_braces_that_belong_to_a_shell_a_template_or_code_stay():
    command = r"echo ${dir} '{{stem}}' '{\dir}'"
    assert not needs_a_file(command)
    assert for_shell(command, "a/b.py") == for_shell(command, "") == command.replace("\\", "")
    args = {"path": "a.py", "content": 'f"{dir}/{stem}"'}
    assert for_arguments("write", args, "a/b.py") == args


def test_a_stored_run_keeps_its_plain_braces():
    command = "grep '{dir}' ${stem} {file}"
    script = [{"tool": "shell", "args": {"command": command}}]
    with closing(sqlite3.connect(":memory:")) as db:
        stored = json.dumps({"checks": [command]}), json.dumps(script)
        db.execute("CREATE TABLE run AS SELECT ? AS settings, ? AS script", stored)
        format_4_run._keep_plain_braces(db)
        settings, [line] = map(json.loads, db.execute("SELECT * FROM run").fetchone())
    for migrated in (*settings["checks"], line["args"]["command"]):
        assert for_shell(migrated, "a/b.py") == "grep '{dir}' ${stem} a/b.py"
