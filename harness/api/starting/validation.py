"""Checking a run's settings before they are stored."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from harness.core import patterns
from harness.core.errors import UsageError, how_to_install
from harness.core.questions import Question, problem
from harness.core.settings import Effort, Settings, checked_text
from harness.core.text import one_line

MAX_CRITERIA, MAX_CRITERION = 30, 1000  # for --screen: how many, and the characters of one
MAX_QUERIES = 100
MAX_LIMIT = 10_000
MAX_NAME = 2_000  # characters
MAX_WAIT_DAYS = 365


def check_settings(settings: Settings, root: Path) -> None:
    """Raise `UsageError` for the first setting that no run could work with."""
    _check_lengths(settings)
    _check_usable(settings, root)
    _check_values(settings)


def check_questions(questions: Sequence[Question], settings: Settings) -> None:
    """Raise `UsageError` for the first question that a run with these settings cannot ask."""
    for index, question in enumerate(questions):
        if why := problem(question, questions[:index], has_model=settings.model is not None):
            raise UsageError(f"{question.id} “{one_line(question.wording, 60)}”: {why}")


def _check_lengths(settings: Settings) -> None:
    for name in ("model", "base_url", "api_key_env", "cluster"):
        if len(getattr(settings, name) or "") > MAX_NAME:
            raise UsageError(f"--{name.replace('_', '-')} is longer than {MAX_NAME:,} characters")
    for grant in filter(str.strip, settings.allow):
        checked_text(grant, "grant", lines=True)


def _check_values(settings: Settings) -> None:
    for entry in settings.convert:
        extension, _, command = entry.partition("=")
        if not extension.strip(". ") or not command.strip():
            raise UsageError(f"--convert takes EXT=COMMAND, not {entry!r}")
    for name in ("jobs", "context", "cost_threshold", "max_turns", "timeout"):
        if (value := getattr(settings, name)) is not None and not value > 0:
            raise UsageError(f"--{name.replace('_', '-')} must be more than 0")
    if not 0 <= settings.pace < float("inf"):
        raise UsageError("--pace takes a number of seconds, 0 or more")
    wait = settings.max_wait or 0
    if not isinstance(wait, int | float) or not 0 <= wait <= MAX_WAIT_DAYS * 86_400:
        raise UsageError(f"--max-wait takes from 0 seconds to {MAX_WAIT_DAYS} days")
    if settings.retries is not None and settings.retries < 0:
        raise UsageError("--retries takes a number, 0 or more")
    if settings.approvals not in (None, "deny", "wait", "defer"):
        raise UsageError("--approvals takes deny, wait or defer")
    if settings.order not in (None, "given", "relevance"):
        raise UsageError("--order takes given or relevance")
    if settings.effort not in (None, *get_args(Effort)):
        raise UsageError("--effort takes none, low, medium or high")
    if not all(check.strip() for check in (*settings.checks, *settings.final_checks)):
        raise UsageError("a check is an empty command, which could never fail")
    if settings.notify:
        checked_text(settings.notify, "--notify command")
    if settings.each_error is not None:
        _check_each_error(settings.each_error, settings)
    if len(settings.screen) > MAX_CRITERIA:
        raise UsageError(f"--screen takes at most {MAX_CRITERIA} criteria")
    for criterion in settings.screen:
        if len(checked_text(criterion, "criterion")) > MAX_CRITERION:
            raise UsageError(f"a criterion is longer than {MAX_CRITERION:,} characters")


def _check_each_error(command: str, settings: Settings) -> None:
    checked_text(command, "command of --each-error")
    if patterns.needs_a_file(command):
        raise UsageError("--each-error runs on the whole project, so it has no {file} to fill in")
    if not settings.isolate and (settings.jobs or 1) > 1:
        raise UsageError("--in-place steps see each other's errors: --each-error needs --jobs 1")


def _check_usable(settings: Settings, root: Path) -> None:
    """Raise `UsageError` for a grant, model, budget, agent or MCP file that cannot be used."""
    from harness.gate.grants import Grant

    for grant in settings.allow:
        Grant.parse(grant)
    if settings.model or settings.base_url or settings.budget:
        from harness.models.config import check

        check(settings)
    if settings.agent is not None:
        from harness.task.agent.program import agent_for

        agent_for(settings.agent, root)
        if settings.mcp:
            raise UsageError("an --agent has its own tools: put the --mcp servers in its settings")
    if settings.mcp:
        from harness.tools.mcp_file import load

        load(root / settings.mcp)
    if settings.cluster:
        _check_cluster(settings.cluster)
    elif settings.ocr_language is not None:  # A cluster's workers are asked for their own.
        _check_ocr_language(settings.ocr_language)
    if settings.find or settings.query or settings.limit != Settings.limit:
        _check_searches(settings)


def check_fits(settings: Settings, job: str, has_script: bool) -> None:
    """Raise `UsageError` if the settings' agent or criteria do not fit this kind of run."""
    if settings.find and job != "research":
        raise UsageError("--find searches for the sources of research; a task has none")
    if settings.screen and job != "research":
        raise UsageError("--screen chooses among the sources of research; a task has none")
    if settings.cluster and job != "research":
        raise UsageError("--cluster converts the sources of research; a task has none")
    if settings.batch and job != "research":
        raise UsageError("--batch is for research: each call of a task needs the one before it")
    if settings.batch and settings.model is None:
        raise UsageError("--batch sends a model's calls, and this run has no --model")
    if settings.each_error and job != "task":
        raise UsageError("--each-error makes the steps of a task, not of research")
    if settings.agent is None:
        return
    if job == "research":
        raise UsageError("--agent does a task's steps; research takes --model")
    if has_script:
        raise UsageError("--agent and --script are two ways to do the steps: give one")


def _check_cluster(address: str) -> None:
    parts = re.fullmatch(r"tcp://(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[1]) < 2**16:
        raise UsageError(f"--cluster takes tcp://HOST:PORT, not {one_line(address, 80)!r}")
    if find_spec("distributed") is None:
        raise UsageError(f"--cluster needs an extra: {how_to_install('cluster')}")


def _check_ocr_language(given: str) -> None:
    from harness.sources.scanned import ocr

    if not ocr.is_installed():
        raise UsageError(f"--ocr-language needs tesseract: `{ocr.INSTALL}`")
    installed = ocr.languages()
    if missing := [name for name in given.split("+") if name not in installed]:
        raise UsageError(
            f"tesseract has no language {missing[0]!r}; it has {', '.join(installed)}."
            " Join several with +. On Debian each is a package, such as tesseract-ocr-deu"
        )


def _check_searches(settings: Settings) -> None:
    from harness.sources.search.catalog import services
    from harness.sources.search.query import checked_query

    if not (named := services(settings.find)):
        raise UsageError("--query and --limit need a service to search, such as --find openalex")
    if not 0 < settings.limit <= MAX_LIMIT:
        raise UsageError(f"--limit takes a number from 1 to {MAX_LIMIT:,}")
    if len(settings.query) > MAX_QUERIES:
        raise UsageError(f"{len(settings.query):,} queries: the limit is {MAX_QUERIES}")
    for query in settings.query:
        for service in named:
            service.translate(checked_query(query))
