"""How much of a long task step is read from a provider's cache, and whether its cost is right.

A scripted model lists a folder, reads and edits 14 modules of 1 to 11 kB, and finishes: 30 turns.
It is served by the strict stand-in, which counts tokens, caches and bills by the provider's rules.
Each model runs with a budget, which lets a step use the window. It also runs headless with no
budget, where the history is compacted to the cost threshold; that cache share has no target.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure
from harness import Run, Settings
from tests.models.server import Say, Seen, Server

MODELS = (
    "openai:gpt-4.1",
    "openai:gpt-5.6-terra",
    "anthropic:claude-haiku-4-5",
    "anthropic:claude-sonnet-5-5",
)
BUDGETS = ("5usd", None)
KILOBYTES = (3, 7, 1, 5, 11, 2, 4, 9, 2, 6, 3, 8, 1, 5)
GOAL = "Lower the timeout in every module from 30 seconds to 5."


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    for number, model in enumerate(MODELS):
        for budget in BUDGETS:
            root = place / f"{number}-{budget}"
            root.mkdir()
            yield from measure(model, budget, root)


def measure(model: str, budget: str | None, root: Path) -> Iterator[Figure]:
    modules = write_modules(root)
    with Server(lambda seen: "There is nothing left to do.") as server:
        server.script.extend(replies(modules))
        settings = Settings(
            model=model, base_url=server.url, allow=("write:**",), budget=budget, isolate=False
        )
        with Run.task(GOAL, settings=settings, root=root) as run:
            end = run.start().wait()
    protocol = server.requests[0].protocol
    yield Figure(f"{model}, {protocol}, {budget or 'no budget'}", 100 * float(server.bill), "cents")
    yield Figure("  turns not taken", len(server.script), "", 0)
    yield Figure("  modules not edited", sum(unedited(module) for module in modules), "", 0)
    yield Figure("  requests refused", len(server.refusals), "", 0)
    yield Figure("  requests without tools", sum(not seen.tools for seen in server.requests), "", 0)
    if any(usage.reasoning for usage in server.usage):
        lacking = sum(not holds_reasoning(seen) for seen in server.requests[1:])
        yield Figure("  later requests with no reasoning sent back", lacking, "")
    if server.usage:
        uncached = 100 * (1 - server.cache_share)
        yield Figure("  input that is not a cache read", uncached, "%", 15 if budget else None)
        error = abs((end.cost or 0) - server.bill) / server.bill
        yield Figure("  cost shown, off the bill by", 100 * float(error), "%", 2)


def holds_reasoning(seen: Seen) -> bool:
    sent = json.dumps(seen.body)
    return '"signature":' in sent or '"encrypted_content":' in sent


def write_modules(root: Path) -> list[Path]:
    modules = []
    for number, size in enumerate(KILOBYTES):
        text = "TIMEOUT = 30\n"
        while len(text) < size * 1000:
            name = f"record_{number}_{len(text)}"
            text += (
                f'\n\ndef fetch_{name}(client, key):\n    """Fetch one record by its key."""\n'
                f'    return client.get(f"/{name}/{{key}}", timeout=TIMEOUT).json()\n'
            )
        modules.append(root / f"service_{number}.py")
        modules[-1].write_text(text)
    return modules


def unedited(module: Path) -> bool:
    return not module.read_text().startswith("TIMEOUT = 5\n")


def replies(modules: list[Path]) -> Iterator[Say]:
    yield Say("I will see what is here.", calls=(("list", {}),))
    for module in modules:
        edit = {"path": module.name, "old": "TIMEOUT = 30", "new": "TIMEOUT = 5"}
        yield Say(f"Next is {module.name}.", calls=(("read", {"path": module.name}),))
        yield Say("It sets the timeout once, at the top.", calls=(("edit", edit),))
    yield Say(calls=(("finish", {"summary": "Every module now waits 5 seconds."}),))
