"""The errors that a person is meant to read."""


class CockpitError(Exception):
    """Something went wrong, and the message says what in one line."""


class UsageError(CockpitError):
    """The call itself was wrong; nothing was changed."""


class Busy(CockpitError):
    def __init__(self) -> None:
        super().__init__("another loop is running this run; `cockpit attach` shows it")


def how_to_install(extra: str) -> str:
    return f"run pip install '.[{extra}]' in the cockpit's checkout"
