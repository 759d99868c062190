from pathlib import Path

import pytest

from harness.gate.check_files import is_test, sets_up_a_check

ROOT = Path("/nowhere/tests/project")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx tsc", "packages/a/tsconfig.build.json"),
        ("make lint", "Makefile"),
        ("sh ci.sh", "src/.eslintrc.cjs"),
        ("pytest", "src/conftest.py"),
        ("./check {file}", "check"),
        ("CI=1 scripts/check.sh", "scripts/check.sh"),
        ("true && bash -e 'my check.sh'", "my check.sh"),
        ("/usr/bin/python3.11 -B tools/check.py {file}", "tools/check.py"),
        (f"python {ROOT}/check.py", "check.py"),
        ("uv run python -m tools.check", "tools/check.py"),
        ("sh -c 'node verify.mjs'", "verify.mjs"),
        ("(cd web && ./verify)", "web/verify"),
        (". ./env.sh; true", "env.sh"),
        ("make -f ci.make", "ci.make"),
        ("ruff check --config=lint.toml", "lint.toml"),
        ("tsc -p build.json", "build.json"),
    ],
)
def test_settings_and_what_a_command_runs_set_up_a_check(command, name):
    assert sets_up_a_check(ROOT / name, ROOT, [command])


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("mypy app.py", "app.py"),
        ("python check.py app.py", "app.py"),
        ("python check.py", "src/check.py"),
        ("python -m py_compile app.py", "app.py"),
        ("""python -c "open('config.json')" """, "config.json"),
        ("node --check app.js", "app.js"),
        ("bash -n deploy.sh", "deploy.sh"),
        ("./check.sh config.json", "config.json"),
        ("jq . config.json", "config.json"),
        ("test -f out.txt", "out.txt"),
        ("gcc -c main.c", "main.c"),
    ],
)
def test_a_file_that_a_command_only_looks_at_does_not(command, name):
    assert not sets_up_a_check(ROOT / name, ROOT, [command])


def test_a_test_is_known_by_its_name_or_its_folder_within_the_project():
    tests = ["test_a.py", "a_test.go", "a.spec.ts", "ATest.java", "tests/a.json", "a/__tests__/b"]
    others = ["src/latest.py", "contest.py", "Latest.java", "src/testing.py", "."]
    assert [name for name in tests + others if is_test(ROOT / name, ROOT)] == tests
