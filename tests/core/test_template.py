import subprocess

import pytest

from harness.core.errors import CockpitError
from harness.core.patterns import for_arguments, for_shell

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
