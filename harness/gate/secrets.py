"""Recognising secrets: in a file's path, in the environment, and in text."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

REDACTED = "[redacted]"

# How a proposal uses a credential without holding it. The prefix is the user's consent.
REFERENCE = re.compile(r"\$\{(COCKPIT_SECRET_\w+)\}")

SECRET_FOLDERS = frozenset(
    {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".secrets", "secrets"}
)
_FILE = re.compile(
    r"""\.env(rc|[.-](?!(example|sample|template|dist)$).*)?
    | .*\.(env|pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*
    | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?
    | (client_secret|service[-_]account).*\.json""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(
    r"""(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)($|_(?!FILE|PATH|DIR|NAME))
    | (PASSWORD|PASSPHRASE|AUTHTOKEN|_PASS|_PAT|__AUTH|^MYSQL_PWD|^SSH_AUTH_SOCK)$""",
    re.IGNORECASE | re.VERBOSE,
)
_SETTING = re.compile(
    r"""(token|secret|password|passphrase|_auth|api_?key|_key)["']?[ \t]*[=:>][ \t]*\S
    | https?://[^\s/@]{20,}@""",
    re.IGNORECASE | re.VERBOSE,
)

# Only a token's own characters are ever hidden, so that no command can hide behind a secret.
_TOKEN = r"[\w.~+/=%:-]"
_FIELD_NAME = "(authorization|cookie|api[-_]?key|token|secret|password)"
_FIELD = re.compile(f"{_FIELD_NAME}$", re.IGNORECASE)
_JSON_FIELD = re.compile(rf'{_FIELD_NAME}\\*"\s*:', re.IGNORECASE)
_JSON_ESCAPE = re.compile(r"\\[nrt]")
_IN_TEXT = re.compile(
    rf"""
    ( (?P<header>(?i:\b(authorization|api-key|x-auth-token)
            \\?["']?[ \t]*[:=][ \t]*\\?["']?((bearer|basic|token)[ ]+|(?=[\w-]{{0,99}}\d))))
        {_TOKEN}{{6,}}
    | (?P<password>://[^\s/:@]{{0,200}}:)[\w.~+=%!*-]{{1,500}}(?=@)
    | (?P<query>(?i:[?&](api[_-]?key|key|(access_)?token|(client_)?secret|password)=)){_TOKEN}{{8,}}
    | \b(sk-(?=[a-zA-Z_-]{{0,99}}\d)[\w-]{{20,}} | gh[pousr]_\w{{30,}} | github_pat_\w{{30,}}
        | xox[abprs]-[\w-]{{20,}} | AKIA[A-Z0-9]{{16}} | AIza[\w-]{{35}}))""",
    re.VERBOSE | re.ASCII,
)
# How each of those starts, in lower case. To try them only there is many times as fast.
_STARTS = rb"authorization api-key x-auth :// \?\w &\w sk- gh._ github_ xox akia aiza"
_START_PATTERNS = [re.compile(start) for start in _STARTS.split()]


def looks_secret(parts: Sequence[str]) -> bool:
    """Whether a path, given as its parts, is where keys and passwords are usually kept."""
    names = [part.casefold() for part in parts]
    return (
        not SECRET_FOLDERS.isdisjoint(names)
        or names[-2:] == [".git", "config"]
        or (bool(names) and _FILE.fullmatch(names[-1]) is not None)
    )


@cache
def is_secret_variable(name: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):  # It holds the name of one of git's settings.
        return False
    return name.startswith("COCKPIT_SECRET_") or _VARIABLE.search(name) is not None


def holds_secret(text: str) -> bool:
    """Whether the text has a key of a known form, or an address with a password."""
    return any(_secrets_in(text))


def sets_secret(line: str) -> bool:
    """Whether a line of a settings file gives a key or a password."""
    return holds_secret(line) or _SETTING.search(line) is not None


def is_credential(name: str, value: str) -> bool:
    """Whether a header or an argument holds a credential itself, going by its name."""
    return _FIELD.search(name) is not None and not REFERENCE.search(value)


def json_holds_secret(text: str) -> bool:
    """Whether JSON, or JSON in one of its strings, has a secret or a field named for one."""
    spaced = _JSON_ESCAPE.sub(" ", text)  # Or the `n` of a line break would be part of a key.
    return _JSON_FIELD.search(text) is not None or any(redact(t) != t for t in (text, spaced))


def redact_field(name: str, value: str) -> str:
    return REDACTED if is_credential(name, value) else redact(value)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Hide the keys that are `known` or in the environment, and anything that looks like one."""
    held = (os.environ[name].strip() for name in os.environ if is_secret_variable(name))
    for value in sorted((*held, *known), key=len, reverse=True):
        if len(value) >= 8:
            text = text.replace(value, REDACTED)
    parts, end = [], 0
    for found in _secrets_in(text):
        label = found["header"] or found["password"] or found["query"] or ""
        parts += [text[end : found.start()], label, REDACTED]
        end = found.end()
    return "".join([*parts, text[end:]])


def _secrets_in(text: str) -> Iterator[re.Match[str]]:
    lowered = text.encode("ascii", "replace").lower()  # Each character keeps its position.
    starts = (map(re.Match.start, pattern.finditer(lowered)) for pattern in _START_PATTERNS)
    end = 0
    for start in heapq.merge(*starts):
        if start >= end and (found := _IN_TEXT.match(text, start)):
            end = found.end()
            yield found
