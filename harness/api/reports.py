"""A run's report: its formats, and keeping the written one current."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol

from harness.api.client import Client
from harness.core.errors import Busy, UsageError
from harness.core.states import Ending, Status
from harness.engine.job import Record
from harness.journal import log
from harness.journal.database import Db
from harness.journal.task import outcomes

Format = Literal["md", "html", "csv", "jsonl", "patch", "xlsx", "docx", "bib", "ris"]
BINARY_FORMATS = ("xlsx", "docx")
_EXTENSIONS: dict[str, Format] = {
    ".html": "html",
    ".csv": "csv",
    ".patch": "patch",
    ".diff": "patch",
    ".xlsx": "xlsx",
    ".docx": "docx",
    ".bib": "bib",
    ".ris": "ris",
}


def format_for(file: str | Path, default: Format = "md") -> Format:
    """The format that a file's extension names, or else the `default`."""
    return _EXTENSIONS.get(Path(file).suffix.lower(), default)


class Reporter(Protocol):
    """The module that makes a job's reports."""

    def report(self, record: Record, format: Format, table: bool) -> str: ...

    def as_xlsx(self, record: Record, folder: Path | None) -> bytes: ...

    def as_docx(self, record: Record) -> bytes: ...

    def verify(self, record: Record) -> list[str]: ...


def _reporter(client: Client) -> Reporter:
    if client.job == "task":
        from harness.task import report

        return report
    from harness.research.report import publish

    return publish


def text(client: Client, format: Format, table: bool) -> str:
    if format in BINARY_FORMATS:
        raise UsageError(f"{format} is not text; export({format!r}) gives its bytes")
    with client.record() as record:
        return _reporter(client).report(record, format, table)


def export(client: Client, format: Format, table: bool, saved_as: str | Path | None) -> bytes:
    if format not in BINARY_FORMATS:
        return text(client, format, table).encode(errors="surrogateescape")
    reporter = _reporter(client)
    folder = Path(saved_as).resolve().parent if saved_as else None
    with client.record() as record:
        return reporter.as_xlsx(record, folder) if format == "xlsx" else reporter.as_docx(record)


def verify(client: Client, trusted: bool) -> list[str]:
    catch_up(client)
    with client.record() as record:
        return _reporter(client).verify(replace(record, trusted=trusted))


def unchecked_urls(client: Client) -> list[str]:
    from harness.research.identity import read_from_urls

    with client.record() as record:
        return read_from_urls(record.db)


def update(client: Client) -> None:
    """Rewrite the report after a correction or a review, unless the client does that later."""
    if not client.defers_report:
        rewrite(client)


@contextmanager
def correcting(client: Client, *, put_off: bool = False) -> Iterator[Db]:
    """Change a research run's table, and then rewrite its report, unless that is `put_off`."""
    from harness.research.report import verify

    with client.writing() as db:
        last_event = log.last_seq(db)
        yield db
        if log.last_seq(db) > last_event:
            verify.mark_outdated(client.folder)  # Before the commit, which a kill may follow.
    if put_off:
        client.owes_report = True
    else:
        update(client)


def catch_up(client: Client) -> None:
    """Rewrite the report, if this client has put that off."""
    if client.owes_report:
        rewrite(client)


def rewrite(client: Client) -> None:
    client.owes_report = False
    with client.record() as record:
        ending = record.ending
    if ending.status.alive or ending.status == Status.INTERRUPTED:
        return  # The loop writes the report when it ends.
    with suppress(Busy):
        if client.job == "research":
            _rewrite_research(client, ending)
        else:
            _rewrite_task(client)


def _rewrite_research(client: Client, ending: Ending) -> None:
    from harness.research.report import publish, verify
    from harness.research.table import findings

    if not (client.read(verify.is_outdated) or verify.is_marked(client.folder)):
        return
    with client.folder.hold():
        with client.reading() as db:
            published = publish.write(db, client.folder, ending, findings.collect(db))
        with client.writing() as db:
            published.store(db)


def _rewrite_task(client: Client) -> None:
    from harness.task import report

    with client.folder.hold():
        with client.record() as record:
            written = report.write_files(record)
        with client.writing() as db:
            outcomes.set_written_report(db, written)
