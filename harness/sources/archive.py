"""ZIP archives, whose members are read as the files that they are."""

import io
import lzma
import zlib
from zipfile import BadZipFile, ZipFile, ZipInfo

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED, read
from harness.sources.layout.draft import Draft
from harness.sources.limits import MAX_BYTES, MAX_PARTS, MAX_UNPACKED_BYTES

_DOCUMENT_SIGNS = {"[Content_Types].xml", "META-INF/container.xml", "META-INF/manifest.xml"}
_ENCRYPTED = 0x1


def read_archive(data: bytes) -> Document:
    archive = open_zip(data)
    if _DOCUMENT_SIGNS.intersection(archive.namelist()):
        return read("package", data)
    members = [member for member in archive.infolist() if _is_content(member)]
    if len(members) > MAX_PARTS:
        raise Unreadable(f"it holds more than {MAX_PARTS:,} files")
    if members and all(member.flag_bits & _ENCRYPTED for member in members):
        raise Unreadable(LOCKED)
    draft = Draft()
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            draft.pass_over("encrypted member")
        elif member.file_size > MAX_BYTES:
            draft.pass_over("oversized member")
        else:
            try:
                with archive.open(member) as file:  # The size bounds one that lies about it.
                    draft.add_part("member", member.filename, file.read(member.file_size + 1))
            except (BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError):
                draft.pass_over("damaged member")
    return draft.finish()


def open_zip(data: bytes) -> ZipFile:
    """Raises `Unreadable` if it is damaged, or unpacks to too much."""
    try:
        archive = ZipFile(io.BytesIO(data))
    except BadZipFile:
        raise Unreadable("it is damaged") from None
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB")
    return archive


def _is_content(member: ZipInfo) -> bool:
    """Whether it is a file, and not one of those that a file manager adds."""
    path = member.filename
    is_added = path.startswith("__MACOSX/") or path.endswith((".DS_Store", "Thumbs.db"))
    return not member.is_dir() and not is_added
