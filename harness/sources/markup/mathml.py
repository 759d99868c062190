"""A MathML formula as one line of text: `r = √(V/(πh))`."""

import re

from lxml import etree

from harness.sources.layout.looks import subscript, superscript

_ONE_TERM = re.compile(r"[\d.]+|\w|\((?:[^()]|\([^()]*\))*\)")
_INVISIBLE_OPERATORS = re.compile("[\u2061-\u2064]")


def formula(element: etree._Element) -> str:
    tag = element.tag.rpartition(":")[2]
    parts = [formula(child) for child in element]
    match tag, parts:
        case "annotation" | "annotation-xml" | "mphantom", _:
            return ""
        case _, []:
            text = _INVISIBLE_OPERATORS.sub("", element.text or "")
            return text if tag == "mtext" else text.strip()
        case "mfrac", [above, below]:
            return f"({_grouped(above)}/{_grouped(below)})"
        case "msqrt", _:
            return f"√{_grouped(''.join(parts))}"
        case "mroot", [base, index]:
            return f"{_grouped(base)}^(1/{_grouped(index)})"
        case "msup", [base, power]:
            return _base(base) + superscript(power)
        case "msub" | "munder", [base, index]:
            return base + subscript(index)
        case "msubsup" | "munderover", [base, index, power]:
            return base + subscript(index) + superscript(power)
        case "mfenced", _:
            return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
        case "mtable", _:
            return f"[{'; '.join(parts)}]"
        case "mtr", _:
            return ", ".join(parts)
        case "apply", [_, *operands]:
            return f"{element[0].tag.rpartition(':')[2]}({', '.join(operands)})"
    return _row(parts)


def _row(parts: list[str]) -> str:
    """Terms side by side. A space keeps 2 and a half from reading as 2 times a half."""
    text = ""
    for part in parts:
        if text[-1:].isdecimal() and re.match(r"\d|\(\d+/\d+\)", part):
            part = " " + part.strip("()")
        text += part
    return text


def _grouped(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _base(text: str) -> str:
    return text if text.isalpha() else _grouped(text)
