"""What the fork server imports, so that kills land in a command's work and not in its imports."""

import gc
from importlib import import_module

_MODULES = """
    anyio._backends._asyncio babel.dates babel.units chardet genai_prices.data
    genai_prices.data_units httpcore2 importlib.readers jiter lxml.etree
    openai.resources.chat.chat openai.resources.chat.completions.completions
    openai.resources.responses.responses pydantic_ai.models.openai pydantic_ai.providers.openai
    pytest

    cockpit.cli.headless cockpit.cli.root harness.api.launch harness.models.caller
    harness.models.openai_clients harness.models.provider harness.research.table.corrections
    harness.research.literature.searcher harness.research.job harness.research.model.reading
    harness.research.model.writing harness.steering.client harness.task.agent.pool
    harness.task.review.commits harness.task.job harness.task.undo harness.tools.http
    tests.haul.scenarios
"""

for name in _MODULES.split():
    import_module(name)
import_module("chardet").detect(
    "Its tables are loaded by a first call, à la carte.".encode("cp1252")
)
gc.freeze()  # A collection in a fork would copy every page that it looks at.
