"""XML as its text: a paper by section, and data as records that keep their names."""

import re
from collections import Counter
from copy import deepcopy
from html.entities import html5

from lxml import etree

from harness.core.documents import Document
from harness.core.text import one_line
from harness.sources.layout.draft import Draft
from harness.sources.markup.html import add_tree, html_text, shown_text
from harness.sources.markup.rendering import render
from harness.sources.markup.xml_tables import rewrite_tables
from harness.sources.plain import charset_of, read_text, text_of

Element = etree._Element

# The elements of JATS, DocBook and TEI, as the HTML that shows them.
_INLINE = {
    **{name: name for name in ("sup", "sub", "math", "del")},
    **dict.fromkeys(("strike", "deleted"), "del"),
    "superscript": "sup",
    "subscript": "sub",
}
_STYLES = {"superscript": "sup", "sup": "sup", "subscript": "sub", "strikethrough": "del"}
_EMPHASIS = {"b", "bold", "em", "emphasis", "hi", "i", "ins", "italic", "sc", "strong", "underline"}
_BLOCKS = {
    **{name: name for name in ("table", "thead", "tr", "th", "td", "h2")},
    **dict.fromkeys(("p", "para", "simpara", "title", "head", "article-title", "label"), "p"),
    **dict.fromkeys(("disp-formula", "fn", "footnote", "note"), "div"),
    **dict.fromkeys(("list-item", "listitem"), "li"),
    "orderedlist": "ol",
}
_PAPERS = {"article", "pmc-articleset", "book", "book-part-wrapper", "chapter", "TEI", "topic"}
_SECTIONS = {"sec", "section", "sect1", "sect2", "chapter", "div", "appendix"}
_NOTES = ("fn-group", "notes")
# The heading of a part that has none, so that it is not located under the one before.
_UNTITLED = {
    **dict.fromkeys(("ref-list", "listBibl", "bibliography"), "References"),
    **dict.fromkeys(_NOTES, "Notes"),
    "abstract": "Abstract",
    "ack": "Acknowledgements",
    "app": "Appendix",
    "bio": "Biography",
    "glossary": "Glossary",
}
_FLOATS = {"table-wrap": "Table", "fig": "Figure", "boxed-text": "Box"}
_REFERENCES = ("ref", "biblStruct", "bibl", "biblioentry", "bibliomixed")
_CITATIONS = ("element-citation", "mixed-citation", "nlm-citation")
_NAMES = {"name", "string-name", "persName", "personname", "author", "editor"}
# What stands before a part of a citation that has no punctuation of its own.
_JOINTS = {"volume": ";", "issue": "(", "fpage": ":", "elocation-id": ":", "lpage": "–"}
_LIST_TYPES = {
    "order": "1",
    "alpha-lower": "a",
    "alpha-upper": "A",
    "roman-lower": "i",
    "roman-upper": "I",
}
_ESCAPED_HTML = re.compile(r"</(?:p|a|b|i|em|strong|div|span|li|td|sup|sub|del|s)>|<br ?/?>")
_LONGEST_FIELD = 200  # A longer one is a paragraph of its own.
_MOST_REPEATS = 20  # of one field in a record


def read_xml(data: bytes, media_type: str = "") -> Document:
    """What does not parse is read as text. No entity is expanded, and no DTD is loaded."""
    if not charset_of(media_type) and data.startswith(b"<?xml"):
        media_type = data[:200].partition(b">")[0].decode("latin-1")
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    text = text_of(data, media_type)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError:
        return read_text(data, media_type)
    draft = Draft()
    _drop_namespaces_and_entities(draft, root)
    if root.tag == "html":
        render(root)
        add_tree(draft, root)
    elif root.tag == "svg":
        for label in root.iter("text"):
            draft.place = f"line {label.sourceline}"
            draft.add(shown_text(label))
    elif root.tag in _PAPERS and next(root.iter("p", "para"), None) is not None:
        rewrite_tables(root)
        _add_paper(draft, root)
    else:
        rewrite_tables(root)
        _add_data(draft, root)
    return draft.finish()


def _drop_namespaces_and_entities(draft: Draft, root: Element) -> None:
    """Keep local names. An entity is a character if HTML knows it, and else stays as written."""
    for element in list(root.iter()):
        if isinstance(element, etree._Entity):
            name = str(element.text)[1:]
            if name not in html5:
                draft.pass_over("entity reference")
            element.tail = html5.get(name, f"&{name}") + (element.tail or "")
        else:
            element.tag = element.tag.rpartition("}")[2]
    etree.strip_elements(root, etree.Entity, with_tail=False)


def _add_data(draft: Draft, root: Element) -> None:
    """A root that only wraps records is not named before each."""
    is_wrapper = not root.attrib and not _is_field(root) and not any(map(_is_field, root))
    for element in root if is_wrapper and root.tag != "table-wrap" else [root]:
        _add_records(draft, element, "")


def _add_records(draft: Draft, element: Element, outer: str) -> None:
    """Add an element's fields as one paragraph, led by the elements that it is in."""
    if element.tag == "table-wrap":
        draft.place = f"line {element.sourceline}"
        draft.add(outer.removesuffix(" > "))
        _add_paper(draft, element)
        return
    if _is_field(element):
        draft.place = f"line {element.sourceline}"
        if text := _field(element):
            draft.add(outer + text)
        return
    name = outer + _name(element)
    short = _short_fields(element)
    draft.place = f"line {element.sourceline}"
    if any(short.values()):
        draft.add(f"{name}: {'; '.join(filter(None, short.values()))}")
    if len(short) < len(element):
        # What a person would call this record also says whose the records within it are.
        label = next((text for child, text in short.items() if child.tag in ("name", "title")), "")
        label = label or next(iter(short.values()), "")
        lead = f"{name} ({label})" if label else name
        lead = lead if len(lead) <= _LONGEST_FIELD else "…" + lead[-_LONGEST_FIELD:]
        for child in element:
            if child not in short:
                _add_records(draft, child, f"{lead} > ")


def _short_fields(record: Element) -> dict[Element, str]:
    """The children that belong on the record's own line. The items of a list do not."""
    times = Counter(child.tag for child in record)
    fields = {}
    for child in filter(_is_field, record):
        is_item = times[child.tag] > 1 and (
            times[child.tag] > _MOST_REPEATS or record.getparent() is None or not child.text
        )
        if not is_item and len(text := _field(child)) <= _LONGEST_FIELD:
            fields[child] = text
    return fields


def _is_field(element: Element) -> bool:
    """Whether it holds text, and not only other elements."""
    return _has_own_text(element) or all(
        child.tag in ("sup", "sub", "del", "ins", "math") for child in element
    )


def _has_own_text(element: Element) -> bool:
    texts = [element.text, *(child.tail for child in element)]
    return any(text and text.strip() for text in texts)


def _running_text(element: Element) -> str:
    if len(element):
        element = deepcopy(element)
        _as_inline(element)
        render(element)
    return shown_text(element)


def _field(element: Element) -> str:
    if element.tag == "del":
        return ""
    text = _running_text(element)
    text = one_line(html_text(text) if _ESCAPED_HTML.search(text) else text)
    if text:
        return f"{_name(element)}: {text}"
    return _name(element) if element.attrib else ""


def _name(element: Element) -> str:
    attributes = [
        f"{str(name).rpartition('}')[2]}: {value!s}"
        for name, value in element.items()
        if "XMLSchema-instance" not in str(name)
    ]
    return f"{element.tag} ({'; '.join(attributes)})" if attributes else element.tag


def _as_inline(element: Element) -> None:
    """Give the elements within running text the tags of HTML."""
    for child in element:
        _retag_inline(child)


def _retag_inline(element: Element) -> None:
    is_emphasis = element.tag in _EMPHASIS
    if element.tag == "xref" and element.get("ref-type") in ("bibr", "fn", "table-fn", "aff"):
        element.set("role", "doc-noteref")
        element.tag = "a"
    elif element.tag in ("break", "br", "lb"):
        element.tag = "br"
    else:
        style = element.get("rend") or element.get("role", "")
        element.tag = _INLINE.get(element.tag) or _STYLES.get(style, "span")
    if element.tag == "math":
        return
    if element.tag == "span" and not is_emphasis and _follows_a_word(element):
        element.text = f" {element.text or ''}"  # as between the parts of a name or a date
    _as_inline(element)


def _follows_a_word(element: Element) -> bool:
    previous, parent = element.getprevious(), element.getparent()
    if previous is not None:
        return not previous.tail or previous.tail[-1].isalnum()
    return parent is not None and (parent.text or "")[-1:].isalnum()


def _add_paper(draft: Draft, root: Element) -> None:
    for choices in root.iterfind(".//alternatives"):
        for kind in ("math", "table-wrap", "tex-math"):
            if (best := choices.find(kind)) is not None:
                choices[:] = [best]
                break
    for tex in root.iter("tex-math"):
        tex.text = re.sub(r"(?s)\A.*\\begin\{document\}|\\end\{document\}.*", "", tex.text or "")
    draft.pass_over("picture", len(list(root.iter("graphic", "imagedata"))))
    for listed in list(root.iter("ref-list", "listBibl", "bibliography", "bibliodiv")):
        for reference in listed.iterchildren(*_REFERENCES):
            _as_citation(reference, "p")
    _head_floats(root)
    _as_blocks(root, in_text=False)
    render(root)
    add_tree(draft, root)


def _as_citation(element: Element, tag: str) -> None:
    element.tag, element.text = tag, _citation(element)
    del element[:]


def _citation(element: Element) -> str:
    """A reference, or a part of one, as it would be printed."""
    if element.tag == "citation-alternatives":
        return max(map(_citation, element), key=len, default="")
    for authors in element.findall("person-group"):
        _as_citation(authors, "span")
    is_styled = any(child.tag in _EMPHASIS or child.tag in _INLINE for child in element)
    if _has_own_text(element) or (is_styled and len(element) == 1):
        return one_line(_running_text(element))
    text = ""
    for child in element:
        if part := _citation(child) or _implied(child):
            text += _joint(element, child, text) + part + (")" if child.tag == "issue" else "")
    return text


def _implied(part: Element) -> str:
    """What an empty part of a citation stands for: "et al.", a date, pages or an address."""
    if part.tag == "etal":
        return "et al."
    said = ("when", "from", "to", "target", "href")
    return "–".join(str(v) for k, v in part.items() if str(k).rpartition("}")[2] in said)


def _joint(parent: Element, part: Element, before: str) -> str:
    if not before:
        return ""
    if part.tag in _JOINTS:
        return _JOINTS[part.tag]
    if part.get("unit") == "page":
        return ":"
    if parent.tag in _NAMES or before[-1] in ".?!]":
        return " "
    previous = part.getprevious()
    return ", " if previous is not None and previous.tag in _NAMES & {part.tag} else ". "


def _head_floats(root: Element) -> None:
    """Make a heading of the label of each table or figure that stands apart, after the text."""
    for rear in root.iter("back", "floats-group", "floats-wrap"):
        for each in list(rear.iter(*_FLOATS)):
            if any(outer.tag in _FLOATS or outer.tag == "app" for outer in each.iterancestors()):
                continue
            if (label := each.find("label")) is None:
                each.insert(0, label := etree.Element("label"))
                label.text = _FLOATS[each.tag]
            label.tag = "h2"


def _as_blocks(parent: Element, in_text: bool) -> None:
    """Give a paper's elements the tags of HTML. Those that hold only data become records."""
    label, title = parent.find("label"), next(parent.iterchildren("title", "head"), None)
    following = None if label is None else label.getnext()
    if label is not None and following is not None and following.tag in ("title", "p"):
        following.text = f"{shown_text(label)} {following.text or ''}"
        parent.remove(label)
    is_aside = parent.tag in _NOTES and any(a.tag in _FLOATS for a in parent.iterancestors())
    if parent.tag in _UNTITLED and title is None and not is_aside:
        parent.insert(0, title := etree.Element("title"))
        title.text = _UNTITLED[parent.tag]
    for child in parent:
        tag = child.tag
        if tag in _CITATIONS:
            _as_citation(child, "span" if in_text else "p")
        elif tag in _BLOCKS or _holds_blocks(child):
            _as_blocks(child, _is_field(child) or _BLOCKS.get(tag) in ("p", "td", "th", "h2"))
            child.tag = _block_tag(child, parent)
        elif in_text or tag in _INLINE:
            _retag_inline(child)
        else:
            record = Draft()
            _add_records(record, child, "")
            del child[:]
            child.tag, child.text = "pre", record.finish().text


def _holds_blocks(element: Element) -> bool:
    return next(element.iterdescendants(*_BLOCKS), None) is not None


def _block_tag(element: Element, parent: Element) -> str:
    if element.tag in ("title", "head") and parent.tag in (*_SECTIONS, *_UNTITLED):
        return "h2"
    if element.tag == "article-title" and parent.tag == "title-group":
        return "h1"
    if element.tag == "article-title":
        return "span"
    if kind := _LIST_TYPES.get(element.get("list-type", "")):
        element.set("type", kind)
        return "ol"
    return _BLOCKS.get(element.tag, "div")
