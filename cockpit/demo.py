"""The two demos: a question over the sample corpus, and one edit to a config file."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import Run, Settings
from harness.api.starting.validation import check_settings
from harness.core.folder import RunFolder
from harness.events import ApprovalRequested, Event

QUESTION = "Why did checkout fail in March, and what would prevent another outage?"
TASK = "Change timeout from 30 to 5 in config.json, and keep retries at 3"
PACE = 1.5  # Seconds between steps on the screen: time enough to type an instruction.

_CHECK = """\
grep -q '"timeout": *5[^0-9]' config.json || { echo "timeout is not 5"; exit 1; }
grep -Eq '"retries": *3([^0-9]|$)' config.json ||
  { echo "the retry rule changed: retries is no longer 3"; exit 1; }
"""


def research(settings: Settings, folder: Path | None) -> Run:
    package = Path(__file__).parent
    # A wheel carries the corpus inside the package, and a checkout beside it.
    home = package if (package / "sample_corpus").is_dir() else package.parent
    settings = replace(settings, jobs=settings.jobs or 1)
    folder = folder or _folder_here("demo", settings)
    return Run.research(QUESTION, ["sample_corpus"], settings=settings, folder=folder, root=home)


def edit(mode: str, settings: Settings, folder: Path | None) -> Run:
    """The task, on a project of its own in a temporary folder, which is the run's `root`."""
    settings = replace(settings, checks=("sh check.sh",))
    folder = folder or _folder_here(f"demo edit {mode}", settings)
    root = Path(tempfile.mkdtemp(prefix="cockpit-demo-"))
    (root / "config.json").write_text(_config(timeout=30, retries=3))
    (root / "check.sh").write_text(_CHECK)
    if settings.model:
        return Run.task(TASK, settings=settings, folder=folder, root=root)
    content = _config(timeout=5, retries=0 if mode == "regression" else 3)
    proposals = [
        {"tool": "read", "args": {"path": "config.json"}},
        {"tool": "write", "args": {"path": "config.json", "content": content}},
        {"tool": "check"},
    ]
    script = root / "script.jsonl"
    script.write_text("".join(json.dumps(proposal) + "\n" for proposal in proposals))
    return Run.task(TASK, script=script, settings=settings, folder=folder, root=root)


def answer(run: Run, mode: str, event: Event) -> None:
    """Stand in for the person who would answer the script's request on the screen."""
    if isinstance(event, ApprovalRequested) and run.status(steps=False).approvals:
        run.by = f"the demo's {mode} mode"
        if mode == "denied":
            run.deny(event.id, "config.json is not to be changed")
        else:
            run.approve(event.id)


def _config(**values: int) -> str:
    return json.dumps(values, indent=2) + "\n"


def _folder_here(name: str, settings: Settings) -> Path:
    """Make the run's folder under the current one, where later commands look for it."""
    check_settings(settings, Path.cwd())
    return RunFolder.new(Path.cwd(), name, None).path
