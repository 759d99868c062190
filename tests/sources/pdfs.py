"""PDF files drawn piece by piece. Lengths are points, from the lower left of a Letter page."""

from dataclasses import dataclass

FONTS = {
    "Mono": "/BaseFont /Courier /Encoding /WinAnsiEncoding",
    "Slanted": "/BaseFont /Times-Italic",
    "Symbol": "/BaseFont /Symbol",
    "Private": "/BaseFont /Symbol /ToUnicode 4 0 R",  # the first of the `extra` objects
    "Tex": "/BaseFont /Times-Roman /Encoding << /Differences [12 /fi /fl /ffi 16 /f_i /f_f] >>",
}


@dataclass
class Page:
    content: str
    annotations: tuple[str, ...] = ()


def text(x, y, words, size=10, font="Mono", style=""):
    """In the default font, a letter is six points wide."""
    return f"q BT {style} /{font} {size} Tf {x} {y} Td <{words.encode('cp1252').hex()}> Tj ET Q\n"


def grid(rows, lefts, top=700):
    """Text in rows and columns, drawn row by row."""
    return "".join(
        text(left, top - 14 * number, cell)
        for number, row in enumerate(rows)
        for left, cell in zip(lefts, row, strict=True)
        if cell
    )


def rule(x, y, width):
    return f"0.5 w {x} {y} m {x + width} {y} l S\n"


def picture(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm /Picture Do Q\n"


def scan(shades):
    """A picture of the whole page, in upright stripes of these shades."""
    entries = f"/W {len(shades) // 2} /H 1 /CS /G /BPC 8 /F /AHx"
    return f"q 612 0 0 792 0 0 cm BI {entries} ID {shades}> EI Q "


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def drawn(*pages, catalog="", extra=()):
    """A PDF of these pages, each a `Page` or its content. `extra` objects count from 4."""
    grey = "/Subtype /Image /Width 2 /Height 2 /ColorSpace /DeviceGray /BitsPerComponent 8"
    objects = ["", "", stream("\xf0" * 4, grey), *extra]

    def add(content):
        objects.append(content)
        return f"{len(objects)} 0 R"

    fonts = " ".join(
        f"/{name} {add(f'<< /Type /Font /Subtype /Type1 {font} >>')}"
        for name, font in FONTS.items()
    )
    kids, fields = [], []
    for page in (page if isinstance(page, Page) else Page(page) for page in pages):
        notes = [add(f"<< /Type /Annot {note} >>") for note in page.annotations]
        fields += [ref for ref, note in zip(notes, page.annotations, strict=True) if "/FT" in note]
        kids.append(
            add(
                "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792]"
                f" /Contents {add(stream(page.content))} /Annots [{' '.join(notes)}]"
                f" /Resources << /Font << {fonts} >> /XObject << /Picture 3 0 R >> >> >>"
            )
        )
    form = f"/AcroForm << /Fields [{' '.join(fields)}] >>" if fields else ""
    objects[0] = f"<< /Type /Catalog /Pages 2 0 R {form} {catalog} >>"
    objects[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>"
    body, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode("latin-1")
