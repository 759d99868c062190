"""What a person must see before a run that came from elsewhere may act on this machine."""

from collections.abc import Sequence

from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.settings import as_tuple
from harness.core.text import count, one_line
from harness.gate import paths
from harness.gate.inspection import reads_freely
from harness.journal import audit, batches, queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import literature


class Untrusted(CockpitError):
    """The run's folder was made elsewhere. `concerns` lists what it would use."""

    def __init__(self, concerns: Sequence[str]) -> None:
        super().__init__("this run came from elsewhere; --trust agrees to what it would use")
        self.concerns = concerns


def require(db: Db, folder: RunFolder) -> None:
    if found := concerns(db, folder):
        raise Untrusted(found)


def concerns(db: Db, folder: RunFolder) -> list[str]:
    """What the run would use, a line for each thing. Nothing if it was made or trusted here."""
    header = runs.header(db)
    if header.identity == folder.identity():
        return []
    settings = header.settings
    from harness.api.starting.lists import place
    from harness.steering.client import is_edited
    from harness.steering.grammar import parse

    sources = {*queue.plan(db).names, *(step.source for step in steps.in_plan_order(db))}
    sources.update(
        literature.records_files(db),
        *(work.full_text for work in literature.works_by_step(db).values()),
    )
    outside = sorted(s for s in sources if s.startswith(("/", "~")) or ".." in s or "://" in s)
    granted = [row for row in audit.rows(db) if row.granted]
    queued = [i.operations or parse(i.text) for i in queue.queued(db)]
    added = [
        name for ops in queued for op in ops if op.verb in ("add", "refresh") for name in op.targets
    ]
    added += (op.text for ops in queued for op in ops if op.verb == "records")
    root = folder.root(header.root, header.folder).resolve()
    lists = {name: paths.resolve(place(name, root), root) for name in runs.lists(db)}
    listed = {
        "grant": settings.allow,
        "check": settings.check_commands,
        "converter": settings.convert,
        "command that notifies": as_tuple(settings.notify or ()),
        "cluster that is sent the documents": [settings.cluster] if settings.cluster else [],
        "model": [settings.model] if settings.model else [],
        "model address": [settings.base_url] if settings.base_url else [],
        "variable sent to the model as its key": as_tuple(settings.api_key_env or ()),
        "batches to collect": sorted(
            {
                " ".join(filter(None, (batch.model, batch.base_url, batch.api_key_env)))
                for batch in batches.out(db)
            }
        ),
        "search service": settings.find,
        "agent": [settings.agent] if settings.agent else [],
        "MCP servers": [settings.mcp] if settings.mcp else [],
        "source outside the project": outside if len(outside) <= 10 else [*outside[:10], "…"],
        "source to be added": added,
        "list": [name for name, path in lists.items() if not reads_freely(path, root)],
    }
    found = [f"{kind}: {value}" for kind, values in listed.items() for value in values]
    if is_edited(db, folder.plan):
        found.append("plan.md: it holds edits that are still to be merged")
    if granted:
        found.append(f"approvals already given: {count(len(granted), 'action')}")
    if header.job == "task":
        found.append(f"task: its stored proposals and undo data: {one_line(header.goal)}")
    return found
