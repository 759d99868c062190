"""The limits on what is read."""

from harness.core.documents import Unreadable

MAX_BYTES = 500_000_000  # of a file, a download or a converter's output
MAX_UNPACKED_BYTES = 1_000_000_000  # of all that one source holds, at every depth
MAX_DEPTH = 4  # of files within files
MAX_PARTS = 10_000  # files within one file
MAX_LIST_MEGABYTES = 20  # of an `@FILE` list
MAX_LIST_ENTRIES = 100_000


def check_size(size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise Unreadable(f"it is larger than {limit / 1e6:g} MB")
