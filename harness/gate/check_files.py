"""Which files configure a check or make it up. Whoever may change them can make it pass."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

# File names, in lower case, since on macOS MAKEFILE is Makefile.
_SETTINGS = {
    "any": "makefile gnumakefile *.mk justfile taskfile.y*ml .pre-commit-config.yaml"
    " .editorconfig .gitignore .shellcheckrc .yamllint* .markdownlint*",
    "Python": "pyproject.toml setup.cfg tox.ini noxfile.py conftest.py *pytest.ini *pytest.toml"
    " *mypy.ini *ruff.toml .flake8 *pylintrc pyrightconfig.json .coveragerc sitecustomize.py",
    "JavaScript": "package.json tsconfig*.json jsconfig.json deno.json* biome.json* .eslint*"
    " eslint.config.* .prettier* prettier.config.* .stylelint* jest.config.* jest.setup.*"
    " vite.config.* vitest.* playwright.config.* .mocharc* .babelrc* babel.config.* .nycrc*",
    "Go and Rust": ".golangci.* cargo.toml *clippy.toml *rustfmt.toml",
    "Java": "pom.xml *.gradle *.gradle.kts gradlew mvnw checkstyle*.xml detekt.yml",
    "C and C#": "cmakelists.txt .clang-tidy .clang-format *.csproj directory.build.props",
    "Ruby and PHP": "rakefile .rspec .rubocop*.yml composer.json phpunit.xml* phpstan*.neon*",
}
_SETTINGS_GLOBS = " ".join(_SETTINGS.values()).split()
_TEST_GLOBS = "test_*.py tests.py test.* *_test.* *.test.* *.spec.* *_spec.rb *Test.* *Tests.*"
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata", "__snapshots__", "__mocks__"}

_WORD = r"""(?:"([^"]+)"|'([^']+)'|([^\s;&|<>()"']+))"""
# What stands before a file that a command runs or is set up by, rather than one that it looks at.
_BEFORE_A_PART = (
    r"(?:^|[;&|!\n]|(?<!\w)\(|\b(?:then|do|if|env|exec|run|timeout \S+)\s|sh -c ['\"])"
    r"\s*(?:\w+=\S*\s+)*(?:(?:source|\.)\s+)?",
    r"(?<![\w.-])(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|bun|ruby|perl|php|bats)"
    r"['\"]?\s+(?:-(?![cnl]\s|-check\s)\S+\s+)*",
    r"\b(?:make|just|awk|sed|jq|grep)\s+(?:-\S+\s+)*-\w*f\s+",
    r"\s--(?:config|config-file|project|rcfile|settings)[=\s]\s*",
    r"\s-[cp]\s+(?=\S+\.(?:json|toml|ini|cfg|ya?ml)\b)",
)


def is_test(path: Path, root: Path) -> bool:
    """Whether the file is a test or a test's data, going by its name and its folders."""
    *folders, name = Path(os.path.relpath(path, root)).parts or ("",)
    if _TEST_FOLDERS.intersection(map(str.casefold, folders)):
        return True
    return any(fnmatchcase(name, glob) for glob in _TEST_GLOBS.split())


def sets_up_a_check(path: Path, root: Path, commands: Sequence[str]) -> bool:
    """Whether the file holds a checking tool's settings, or one of the commands runs it."""
    if any(fnmatchcase(path.name.casefold(), glob) for glob in _SETTINGS_GLOBS):
        return True
    return any(path in _named_parts(command, root) for command in commands)


def _named_parts(command: str, root: Path) -> set[Path]:
    """The real paths of the scripts and the settings that a command names."""
    names = [name for before in _BEFORE_A_PART for name in _words_after(before, command)]
    for module in _words_after(r"\s-m\s+", command):
        stem = module.replace(".", "/")
        names += [f"{stem}.py", f"{stem}/__main__.py"]
    folders = [root, *(root / name for name in _words_after(r"\b(?:cd|make -C)\s+", command))]
    return {Path(os.path.realpath(folder / name)) for folder in folders for name in names}


def _words_after(before: str, command: str) -> list[str]:
    # As a lookahead, so that a word that is found can also stand before the next one.
    return ["".join(groups) for groups in re.findall(f"(?={before}{_WORD})", command)]
