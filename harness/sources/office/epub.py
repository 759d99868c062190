"""EPUB books. Their sections go to the HTML reader, which knows what a page shows."""

import posixpath
from urllib.parse import unquote

from harness.core.documents import Document, Unreadable
from harness.sources.layout.draft import Draft
from harness.sources.markup.html import add_html
from harness.sources.office.package import Package


def read_epub(package: Package) -> Document:
    container = package.xml("META-INF/container.xml")
    index = next(container.iterfind(".//{*}rootfile")).get("full-path", "")
    book = package.xml(index)
    folder = posixpath.dirname(index)
    files = {
        item.get("id"): posixpath.normpath(posixpath.join(folder, unquote(item.get("href", ""))))
        for item in book.iterfind(".//{*}item")
    }
    spine = (entry.get("idref") for entry in book.iterfind(".//{*}itemref"))
    chapters = [files[key] for key in spine if key in files]
    sheets = [name for name in files.values() if name.endswith(".css") and name in package]
    if "META-INF/encryption.xml" in package:
        # Fonts are listed there too, in books that anyone may read.
        locked = package.xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
        if {unquote(entry.get("URI", "")) for entry in locked} & set(chapters):
            raise Unreadable("it is locked by DRM")
    draft = Draft()
    for number, chapter in enumerate(chapters, 1):
        if chapter in package:
            draft.place = f"section {number}"
            page = package.read(chapter)
            linked = [name for name in sheets if posixpath.basename(name).encode() in page]
            css = b"\n".join(map(package.read, linked)).decode(errors="replace")
            add_html(draft, page, draft.place, css=css)
    missing = sum(chapter not in package for chapter in chapters)
    return draft.finish(
        f"{missing} of {len(chapters)} sections could not be found" if missing else ""
    )
