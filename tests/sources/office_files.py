"""Making small OpenDocument files and compound files."""

import struct

from tests.sources.files import zipped

_PREFIXES = {name: name for name in ("office", "text", "table", "style", "form", "presentation")}
_NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in (_PREFIXES | {"draw": "drawing"}).items()
)
_STYLES = {
    "up": '<style:text-properties style:text-position="super 58%"/>',
    "struck": '<style:text-properties style:text-line-through-style="solid"/>',
    "hidden": '<style:drawing-page-properties presentation:visibility="hidden"/>'
    '<style:table-properties table:display="false"/>',
}
_NONE, _END, _FAT = -1, -2, -3


def opendocument(kind, body):
    styles = "".join(
        f'<style:style style:name="{name}">{xml}</style:style>' for name, xml in _STYLES.items()
    )
    content = (
        f"<office:document-content {_NAMESPACES}>"
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": content,
        }
    )


def compound_file(streams):
    """Up to three streams of up to 4,096 bytes, given with the shortest name first."""

    def entry(name, kind, right, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        fields = (encoded, len(encoded), kind, 1, _NONE, right, child, start, size)
        return struct.pack("<64sHBBiii36xiQ", *fields)

    chain, directory = [_FAT, _END], entry("Root Entry", 5, _NONE, 1, _END, 0)
    for number, name in enumerate(streams, 1):
        right = number + 1 if number < len(streams) else _NONE
        directory += entry(name, 2, right, _NONE, len(chain), 4096)
        chain += [*range(len(chain) + 1, len(chain) + 8), _END]
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, _END, 0, _END, 0, 0
    )
    return (
        header.ljust(512, b"\xff")
        + struct.pack(f"<{len(chain)}i", *chain).ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + b"".join(bytes(content).ljust(4096, b"\0") for content in streams.values())
    )


def old_word(*runs, fields=b"", style=b""):
    """A DOC file of one paragraph. A run is its text and its stored character properties.

    `style` has those of character style 1.
    """
    text = "".join(text for text, _ in runs) + "\r"
    main, page = bytearray(4096), 2048
    struct.pack_into("<HH6xH", main, 0, 0xA5EC, 0xC1, 0x204)
    struct.pack_into("<I", main, 0x4C, len(text))
    main[1024 : 1024 + len(text)] = text.encode()
    at = 1024
    for index, (content, properties) in enumerate(runs):
        struct.pack_into("<II", main, page + 4 * index, at, at + len(content))
        at += len(content)
        main[page + 4 * len(runs) + 4 + index] = 100 + 8 * index
        struct.pack_into("16p", main, page + 200 + 16 * index, properties)
    main[page + 511] = len(runs)
    pieces = struct.pack("<BIIIHIH", 2, 16, 0, len(text), 0, 2048 | 1 << 30, 0)
    struct.pack_into("<II", main, 0xFA, 0, 12)
    struct.pack_into("<II", main, 0x1A2, 12, len(pieces))
    table = struct.pack("<III", 1024, at, page // 512) + pieces
    if style:
        entry = struct.pack("<HHHHHH4sH", 0xFFE, 0xFFF2, 1, 0, 0, 1, b"S", len(style)) + style
        entry += b"\0" * (len(entry) % 2)
        styles = struct.pack("<HHH14xHH", 18, 2, 10, 0, len(entry)) + entry
        struct.pack_into("<II", main, 0xA2, len(table), len(styles))
        table += styles
    return compound_file({"Data": fields, "1Table": table, "WordDocument": main})
