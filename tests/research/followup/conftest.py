from tests.models.fixtures import long_text, model, research, server, short_waits

__all__ = ["long_text", "model", "research", "server", "short_waits"]
