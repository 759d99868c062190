"""DOCX files."""

import re
from copy import copy
from functools import partial

from lxml import etree

from harness.core.documents import Document
from harness.sources.layout.looks import LEAST_RISE, Look, checkbox
from harness.sources.office.blocks import HEADER_ROW, OfficeText
from harness.sources.office.package import Element, Package, attribute, build, name_of, remove
from harness.sources.office.plain import paragraphs

Properties = dict[str, Element]

_OFF = ("0", "false", "off")
_RISES = {"superscript": 1, "subscript": -1}
_TITLE_STYLE = re.compile(r"heading ?\d|title", re.IGNORECASE)


def read_word(package: Package) -> Document:
    reading, part = OfficeText(), package.main_part
    body = next(package.xml(part).iter("{*}body"))
    targets = package.targets(part)
    for chunk in list(body.iter("{*}altChunk")):
        name = targets.get(attribute(chunk, "id"), "")
        embed = partial(reading.add_embedded, name, package.read(name) if name else b"")
        chunk.addnext(build(body, "p/r/t", reading.cue(embed)))
        remove(chunk)
    for kind in ("comments", "header", "footer"):
        body.append(build(body, "p/r/t", reading.cue_place(kind)))
        for extra in package.related(part, kind):
            root = package.xml(extra)
            # The ids of pictures and links would mean other things in the body.
            etree.strip_elements(root, "{*}blip", "{*}imagedata", "{*}OLEObject", "{*}chart")
            etree.strip_tags(root, "{*}comment", "{*}hyperlink")
            body.extend(list(root))
    styles = _WordStyles(package)
    for story in (part, *package.related(part, "footnotes", "endnotes")):
        _rewrite(package.xml(story), styles)
        reading.expect(paragraphs(package.xml(story)))
    reading.add_file(package.save(), "docx")
    return reading.draft.finish()


class _WordStyles:
    """The character properties and the numbering that each style sets or inherits."""

    def __init__(self, package: Package) -> None:
        styles = {
            attribute(style, "styleId"): style
            for part in package.related(package.main_part, "styles")
            for style in package.xml(part).iterfind("{*}style")
        }
        self._properties: dict[str, Properties] = {}
        self._numbering: dict[str, Properties] = {}
        for key, style in styles.items():
            if _TITLE_STYLE.fullmatch(_value(style, "{*}name")):
                _make_heading(style)
            lineage = [style]
            while (base := styles.get(_value(lineage[0], "{*}basedOn"))) is not None:
                if base in lineage:
                    break
                lineage.insert(0, base)
            self._properties[key] = {
                name: setting for each in lineage for name, setting in _own(each).items()
            }
            self._numbering[key] = {
                name: setting for each in lineage for name, setting in _numbering(each).items()
            }

    def number(self, paragraph: Element) -> None:
        """Give a paragraph its style's list level, which the library would not look up."""
        inherited = self._numbering.get(_value(paragraph, "{*}pPr/{*}pStyle"), {})
        own = _numbering(paragraph)
        if "ilvl" in inherited and "ilvl" not in own:
            numbering = build(paragraph, "numPr")
            numbering.extend(map(copy, (inherited | own).values()))
            properties = paragraph.findall("{*}pPr")[0]
            properties[:] = [each for each in properties if name_of(each) != "numPr"] + [numbering]

    def look_of(self, run: Element) -> Look:
        paragraph = next(run.iterancestors("{*}p"), run)
        properties = (
            self._properties.get(_value(paragraph, "{*}pPr/{*}pStyle"), {})
            | self._properties.get(_value(run, "{*}rPr/{*}rStyle"), {})
            | _own(run)
        )
        rise = _RISES.get(attribute(properties.get("vertAlign"), "val"), 0)
        position = attribute(properties.get("position"), "val")
        if position.removeprefix("-").isdecimal() and abs(int(position)) >= LEAST_RISE:
            rise = int(position)
        return Look(
            any(_is_on(properties.get(name)) for name in ("vanish", "strike", "dstrike")),
            rise,
            attribute(properties.get("rFonts"), "ascii"),
        )


def _make_heading(style: Element) -> None:
    if style.find("{*}pPr") is None:
        style.append(build(style, "pPr"))
    if style.find("{*}pPr/{*}outlineLvl") is None:
        level = build(style, "outlineLvl")
        level.set(str(style.tag).removesuffix("style") + "val", "0")
        style.findall("{*}pPr")[0].append(level)


def _rewrite(root: Element, styles: _WordStyles) -> None:
    for deleted in root.findall(".//{*}tr/{*}trPr/{*}del"):
        remove(next(deleted.iterancestors("{*}tr")))
    for styled in root.findall(".//{*}p/{*}pPr/{*}pStyle/../.."):
        styles.number(styled)
    for run in list(root.iter(str(root.tag).removesuffix(name_of(root)) + "r")):
        look = styles.look_of(run)
        for child in list(run):
            match name_of(child):
                case "t":
                    child.text = look.show(child.text or "")
                case "noBreakHyphen":
                    run.replace(child, build(run, "t", look.show("-")))
                case "ruby":  # Its base is the text, and the rest is how to pronounce it.
                    base = "".join(t.text or "" for t in child.iterfind("{*}rubyBase//{*}t"))
                    run.replace(child, build(run, "t", look.show(base)))
                case "sym":
                    sign = chr(int(attribute(child, "char") or "20", 16))
                    font = Look(look.is_gone, look.rise, attribute(child, "font"))
                    run.replace(child, build(run, "t", font.show(sign)))
                case "fldChar" if text := look.show(_field_text(child)):
                    run.addprevious(build(run, "r/t", text))
    for header in root.findall(".//{*}tr/{*}trPr/{*}tblHeader"):
        row = next(header.iterancestors("{*}tr"))
        if _is_on(header) and len(row.findall("{*}tc")) > 1:
            row.findall("{*}tc")[-1].append(build(row, "p/r/t", HEADER_ROW))


def _field_text(field: Element) -> str:
    """What a form's checkbox or drop-down list shows."""
    if (box := field.find("{*}ffData/{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return checkbox(_is_on(box.find("{*}default") if state is None else state))
    if entries := field.findall("{*}ffData/{*}ddList/{*}listEntry"):
        chosen = int(_value(field, ".//{*}result") or _value(field, ".//{*}default") or 0)
        return attribute(entries[chosen], "val") if chosen < len(entries) else ""
    return ""


def _own(element: Element) -> Properties:
    return {name_of(setting): setting for setting in element.iterfind("{*}rPr/*")}


def _numbering(element: Element) -> Properties:
    return {name_of(setting): setting for setting in element.iterfind("{*}pPr/{*}numPr/*")}


def _value(element: Element, path: str) -> str:
    return attribute(element.find(path), "val")


def _is_on(setting: Element | None) -> bool:
    return setting is not None and attribute(setting, "val") not in _OFF
