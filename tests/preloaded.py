"""What a fork server imports, so that its processes spend their time on a command's work."""

import gc
import pkgutil
from importlib import import_module

import chardet

from harness.core import system
from harness.journal import database
from harness.models import config
from harness.research.values import dates, durations, money, places
from harness.sources import cache

# What most runs import only at first use.
_LIBRARIES = """
    anyio._backends._asyncio babel.dates babel.units genai_prices.data genai_prices.data_units
    httpcore2 importlib.readers jiter openai.resources.chat.chat pathspec
    openai.resources.responses.responses pydantic_ai.models.openai pydantic_ai.providers.openai
"""
_LEFT_OUT = {"harness.sources.cluster"}  # Importing Dask changes logging and pickling for all.


def preload(packages, libraries=()):
    """Import every module of `packages`, and `libraries` besides the usual ones."""
    gc.disable()
    for package in packages:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if module.name not in _LEFT_OUT:
                import_module(module.name)
    for name in (*_LIBRARIES.split(), *libraries):
        import_module(name)
    _fill_caches()
    gc.freeze()  # A collection in a fork would copy every page that it looks at.
    gc.enable()


def _fill_caches():
    """Load the tables that are the same for every process, which each would load at first use."""
    chardet.detect("A first call loads its tables, à la carte.".encode("cp1252"))
    config.look_up("openai", "gpt-4o")
    import_module("openai.types.chat").ChatCompletion.model_rebuild()
    import_module("pydantic_ai.models.openai").LenientChatCompletion.model_rebuild()
    system.tls_context()
    database.blank()
    cache._library_versions()
    dates._months()
    durations._units()
    money.codes()
    places._first_words()
