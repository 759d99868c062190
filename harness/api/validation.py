"""The part of `Settings.validate` that needs the gate, the models and the tools."""

from pathlib import Path

from harness.core.errors import UsageError
from harness.core.settings import Settings


def check_usable(settings: Settings, root: Path) -> None:
    """Raise `UsageError` for a grant, model, budget, agent or MCP file that cannot be used."""
    from harness.gate.grants import Grant

    for grant in settings.allow:
        Grant.parse(grant)
    if settings.model or settings.base_url or settings.budget:
        from harness.models.config import check

        check(settings)
    if settings.agent is not None:
        from harness.tools.agent.catalog import agent_for

        agent_for(settings.agent, root)
        if settings.mcp:
            raise UsageError("an --agent has its own tools: put the --mcp servers in its settings")
    if settings.mcp:
        from harness.tools.mcp_file import load

        load(root / settings.mcp)
    if settings.ocr_language is not None:
        _check_ocr_language(settings.ocr_language)


def check_fits(settings: Settings, job: str, has_script: bool) -> None:
    """Raise `UsageError` if the settings' agent or criteria do not fit this kind of run."""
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
