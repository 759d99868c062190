"""Saving an export under the name that a person gave."""

import errno
import os
from pathlib import Path

from harness.gate import paths


def save(file: Path, content: bytes) -> None:
    """Write the file. An earlier one is replaced only once the new one is whole."""
    if file.exists() and not file.is_file():  # A pipe or a device cannot be replaced.
        file.write_bytes(content)
        return
    real = file.resolve()
    try:
        real.parent.stat()  # `replace` would make a mistyped folder.
        if real.exists() and not os.access(real, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        paths.replace(real, content)
    except OSError as error:  # It may name the temporary file.
        raise OSError(error.errno, error.strerror, str(file)) from None
