"""What a fork server imports, so that its processes spend their time on a command's work."""

import gc
import pkgutil
from importlib import import_module

import cockpit
import harness

# What the product or its libraries import only at first use.
_LATE = """
    anthropic.resources.beta.messages anyio._backends._asyncio babel.dates babel.units chardet
    genai_prices.data genai_prices.data_units httpcore2 importlib.readers jiter lxml.etree
    openai.resources.chat openai.resources.responses pydantic_ai.models.anthropic
    pydantic_ai.models.openai pydantic_ai.providers.anthropic pydantic_ai.providers.openai
"""


def preload():
    gc.disable()
    for package in (cockpit, harness):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in _LATE.split():
        import_module(name)
    import_module("chardet").detect("A first call loads its tables, à la carte.".encode("cp1252"))
    gc.freeze()  # A collection in a fork would copy every page that it looks at.
    gc.enable()
