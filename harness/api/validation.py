"""The part of `Settings.validate` that needs the gate, the models and the tools."""

from pathlib import Path

from harness.core.errors import UsageError
from harness.core.settings import Settings

MAX_QUERIES = 100
MAX_LIMIT = 10_000


def check_usable(settings: Settings, root: Path) -> None:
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
    if settings.ocr_language is not None:
        _check_ocr_language(settings.ocr_language)
    if settings.find or settings.query or settings.limit != Settings.limit:
        _check_searches(settings)


def check_fits(settings: Settings, job: str, has_script: bool) -> None:
    """Raise `UsageError` if the settings' agent or criteria do not fit this kind of run."""
    if settings.find and job != "research":
        raise UsageError("--find searches for the sources of research; a task has none")
    if settings.screen and job != "research":
        raise UsageError("--screen chooses among the sources of research; a task has none")
    if settings.agent is None:
        return
    if job == "research":
        raise UsageError("--agent does a task's steps; research takes --model")
    if has_script:
        raise UsageError("--agent and --script are two ways to do the steps: give one")


def _check_ocr_language(given: str) -> None:
    from harness.sources import ocr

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

    if not services(settings.find):
        raise UsageError("--query and --limit need a service to search, such as --find openalex")
    if not 0 < settings.limit <= MAX_LIMIT:
        raise UsageError(f"--limit takes a number from 1 to {MAX_LIMIT:,}")
    if len(settings.query) > MAX_QUERIES:
        raise UsageError(f"{len(settings.query):,} queries: the limit is {MAX_QUERIES}")
    for query in settings.query:
        checked_query(query)
