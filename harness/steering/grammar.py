"""Reads an instruction in English or Chinese into operations. What it cannot read is guidance."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.steering.operations import Operation, Verb


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_QUOTED = r"""(?:"[^"\n]*"|“[^”\n]*”|`[^`\n]*`|「[^」\n]*」|《[^》\n]*》|https?://[!-~]*[\w/])"""
_SENTENCE_END = _pattern(rf"{_QUOTED}|([.!?](?=\s|$)|[;；。！？\n])")
_CLAUSE_END = _pattern(
    rf"{_QUOTED}|([,，、]|(?<!\S)(?:and|or|then|but|&)(?!\S)|然后|并且|以及|但是|"
    r"(?<=[ -~])[和与并再]|[和与](?=[ -~])|[并再](?=跳过|优先|忽略|只看))"
)
_WHOLE: list[tuple[Verb, re.Pattern[str]]] = [
    (
        "ask",
        _pattern(r"(?:(?:please |also )*ask(?::|\s)|请?(?:再问|追问|提问|问[:：\s]))[:：]?(.+)"),
    ),
    ("guide", _pattern(r"(?:(?:guide|guidance|note)\s*:|guide\s|(?:指导|备注|注意)[:：])(.+)")),
]

_OPENERS = _pattern(
    r"^(?:(?:please|pls|kindly|now|also|next|ok|okay|actually|let[’']?s|(?:can|could|would) you|"
    r"you can|we can|you should|we should|i want (?:you )?to|i[’']?d like (?:you )?to)(?:\s+|$)|"
    r"请你?|麻烦你?|帮我|现在|另外|还是|然后|可以)+"
)
_CLOSERS = _pattern(
    r"(?:(?:^|(?<=\S)\s+)(?:please|pls|thanks|thank you|for now|now|too|as well|entirely|"
    r"completely|altogether|after all|any ?more)|吧|了|谢谢|就行|即可)+$"
)
_NOT = r"(?:do ?n[o’']?t|never|no need to|(?:i|we) do ?n[o’']?t (?:want|need) (?:you )?to)"
_SKIP = r"(?:skip(?: over)?|drop|ignore|omit|exclude|leave out|forget(?: about)?)"
_WORK = r"(?:do|read|process|handle|review|cover|touch|look at|work on|bother with)"
_SKIP_ZH = "(?:跳过|略过|忽略|排除|去掉|丢掉|跳過)掉?"
_WORK_ZH = "(?:看|读|做|处理|阅读|分析|管)"
_FIRST_ZH = "(?:优先|優先)"

# The first form that fits a clause decides. Negations stand before the verbs that they negate.
_TABLE: list[tuple[Verb, *tuple[str, ...]]] = [
    ("stop", r"(?:stop|cancel|halt)(?: (?:here|the run|the job|softly))?", "停止|停下来?|停|取消"),
    ("pause", r"pause(?: (?:here|the run|the job))?", "暂停(?:一下)?"),
    ("resume", r"resume|unpause|continue|go on|carry on", "继续|恢复"),
    (
        "unskip",
        rf"(?:{_NOT} {_SKIP}|stop skipping|un-?skip|bring back|include) (.+)",
        r"(?:bring|put) (.+) back",
        rf"(?:不要|不用|不能|不可以|不许|不必|别|勿|不|取消)再?{_SKIP_ZH}(.+)",
        rf"(.+?)(?:不要|不能|不用|别|不){_SKIP_ZH}",
        rf"(?:不要|别)把(.+){_SKIP_ZH}",
        "恢复(.+)",
    ),
    ("guide", rf"(?:{_NOT}|not) (?!{_WORK} (?!.*\b(?:first|last|only|again)\b)).+"),
    (
        "only",
        rf"(?:only|just) {_WORK} (.+)",
        rf"(?:{_WORK} |keep )?only (.+)",
        rf"(?:{_WORK} )?(.+) only",
        rf"[只仅](?:要|保留|{_WORK_ZH})?(.+)",
    ),
    (
        "redo",
        r"(?:re-?do|retry|re-?run|re-?read) (.+)",
        rf"{_WORK} (.+) again",
        rf"(?:重做|重试|重跑|重读|重新{_WORK_ZH})(.+)",
    ),
    (
        "skip",
        rf"(?:just )?{_SKIP} (.+)",
        rf"{_NOT} {_WORK} (.+)",
        r"leave (.+) out",
        rf"先?{_SKIP_ZH}(.+)",
        rf"先?(?:不要|不用|不必|别|不)再?{_WORK_ZH}(.+)",
        rf"[把将]?([^不别]+?)(?:都|全部|可以|先|就)*(?:{_SKIP_ZH}|不用{_WORK_ZH}|不要)",
    ),
    ("guide", "(?:不要|不用|不必|别|勿).+"),
    (
        "prioritize",
        r"(?:prioriti[sz]e|start with|begin with) (.+?)(?: first)?",
        rf"first {_WORK} (.+)",
        rf"(?:{_WORK} |put )?(.+) first",
        r"move (.+) (?:up|to the (?:top|front))",
        rf"(?:{_FIRST_ZH}(?:考虑|{_WORK_ZH})?|首?先{_WORK_ZH})(.+)",
        rf"[把将]?([^不别]+?)(?:{_FIRST_ZH}{_WORK_ZH}?|先{_WORK_ZH}|提前|放[到在]?最?前面?)",
    ),
    (
        "postpone",
        r"(?:postpone|de-?prioriti[sz]e|defer) (.+)",
        rf"(?:{_WORK} |put |leave )?(.+?) (?:(?:for|until) )?(?:last|later)",
        rf"最后{_WORK_ZH}(.+)",
        rf"[把将]?(.+?)(?:放[到在]?最后|最后{_WORK_ZH})",
    ),
    ("add", r"add (.+)", "(?:添加|加入|加上|增加)(.+)"),
]
_FORMS = [(row[0], _pattern(form)) for row in _TABLE for form in row[1:]]
_FOCUS = _pattern(r"(?:focus|concentrate) on (.+)|(?:重点关注|重点看|关注|聚焦于?)(.+)")
_EXCEPT = _pattern(r"\s+(?:except(?: for)?|other than|apart from)\s+|除了")
_SPARED = _pattern(r"(?:not|except(?: for)?|keep)\s+(.+)|(?:除了|保留)(.+?)(?:以外|之外)?")
_CONDITION = _pattern(
    r"\b(?:if|when|whenever|unless|where|once|until|in case)\b|如果|假如|除非|要是"
)
_NEGATION = _pattern(r"n[’']t\b|\b(?:not|never|dont)\b|不|别")
_EVERYTHING = _pattern(r"everything(?: else)?|all|the rest")


def parse(instruction: str) -> list[Operation]:
    """The operations of an instruction, in the order given."""
    operations: list[Operation] = []
    for line in instruction.splitlines():
        operations += _line(" ".join(line.split()))
    if all(operation.verb == "guide" for operation in operations) and len(operations) != 1:
        return [Operation("guide", text=" ".join(instruction.split()))]
    return operations


def _line(line: str) -> Iterator[Operation]:
    for start, end in _pieces(line, _SENTENCE_END):
        clauses = [(start + a, start + b) for a, b in _pieces(line[start:end], _CLAUSE_END)]
        for index, (first, _) in enumerate(clauses):
            for verb, form in _WHOLE:
                # A question keeps its commas and its "and": it runs to the end of the line.
                if (found := form.fullmatch(line, first)) and found[1].strip():
                    yield from _sentence(line, clauses[:index])
                    yield Operation(verb, text=found[1].strip())
                    return
        yield from _sentence(line, clauses)


def _pieces(text: str, separator: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    cuts = [found.span(1) for found in separator.finditer(text) if found[1]]
    start = 0
    for end, following in [*cuts, (len(text), len(text))]:
        if piece := text[start:end].strip():
            first = text.index(piece, start)
            yield first, first + len(piece)
        start = following


def _sentence(line: str, clauses: list[tuple[int, int]]) -> list[Operation]:
    if not clauses:
        return []
    whole = line[clauses[0][0] : clauses[-1][1]]
    if _CONDITION.search(re.sub(_QUOTED + "|(?:for|until) (?:last|later)", "", whole)):
        return [Operation("guide", text=whole)]
    done: list[Operation] = []
    since = previous_end = 0
    for start, end in clauses:
        joint, previous_end = line[previous_end:start].strip(" ,").lower(), end
        clause = _CLOSERS.sub("", _OPENERS.sub("", line[start:end])).strip()
        if not clause:
            continue
        read, last = _clause(clause, line[start:end]), done[-1] if done else None
        if last and last.verb == "guide" and joint == "or" and _NEGATION.search(last.text):
            read = []  # In "don't redo or skip it", the negation reaches both verbs.
        if last and last.verb == "unskip" and joint == "or" and read and read[0].verb == "skip":
            read = [replace(read[0], verb="unskip")]
        spared = _SPARED.fullmatch(clause)
        if last and last.targets and spared and not (read and read[0].targets):
            done[-1] = replace(last, but=(*last.but, _object(spared)), text=line[since:end])
        elif read:
            done += read
            since = start
        elif last and last.targets and (last.but or (joint == "but" and _is_everything(last))):
            done[-1] = replace(last, but=(*last.but, clause), text=line[since:end])
        elif last and last.targets and joint != "but":
            done[-1] = replace(last, targets=(*last.targets, clause), text=line[since:end])
        elif last and last.verb == "guide":
            done[-1] = replace(last, text=line[since:end])
        else:
            done.append(Operation("guide", text=line[start:end]))
            since = start
    return done


def _clause(clause: str, said: str) -> list[Operation]:
    if found := _FOCUS.fullmatch(clause):
        return [Operation("prioritize", (_object(found),)), Operation("guide", text=said)]
    for verb, form in _FORMS:
        if found := form.fullmatch(clause):
            if not found.groups():
                return [Operation(verb, text=said)]
            target, *but = _EXCEPT.split(_object(found))
            return [Operation(verb, (target.strip(),), said, tuple(filter(None, but)))]
    return []


def _object(found: re.Match[str]) -> str:
    return next(group for group in found.groups() if group is not None).strip()


def _is_everything(operation: Operation) -> bool:
    return bool(_EVERYTHING.fullmatch(operation.targets[0]))
