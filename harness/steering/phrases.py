"""The wordings that the grammar knows, in English and Chinese."""

import re

from harness.core.plan import Verb


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


QUOTED = r"""(?:"[^"\n]*"|“[^”\n]*”|`[^`\n]*`|「[^」\n]*」|《[^》\n]*》|https?://[!-~]*[\w/])"""
SENTENCE_END = _pattern(rf"{QUOTED}|([.!?](?=\s|$)|[;；。！？\n])")
# A glob's braces, such as `{md,txt}` or `{a,b{1,2}}`, whose commas separate nothing.
BRACES = r"\{(?:[^{}\s]|\{[^{}\s]*\})*\}"
CLAUSE_END = _pattern(
    rf"{QUOTED}|{BRACES}|([,，、]|(?<!\S)(?:and|or|then|but|&)(?!\S)|然后|并且|以及|但是|"
    r"(?<=[ -~])[和与并再]|[和与](?=[ -~])|[并再](?=跳过|优先|忽略|只看))"
)
_ADD_ZH = "(?:请|帮我|再)*(?:添加|增加|新增|加上|加入|加)"
_A_COLUMN_ZH = r"(?:一个?新?[列栏]|一个新?问题|(?:列|问题)[:：\s])"
GUIDE = _pattern(r"^(?:(?:guide|guidance|note)\s*:|guide\s|(?:指导|备注|注意)[:：]) *")
WHOLE: list[tuple[Verb, re.Pattern[str]]] = [
    (
        "ask",
        _pattern(r"(?:(?:please |also )*ask(?::|\s)|请?(?:再问|追问|提问|问[:：\s]))[:：]?(.+)"),
    ),
    (
        "ask",
        _pattern(
            r"(?:(?:please|also|(?:can|could) you) )*(?:add (?:a |an |another |one more )?"
            r"(?:new |extra )?|new )(?:column|question)"
            r"(?: ?: ?| (?:for|on|about|with|asking|showing):? )(.+?)(?:,? please)?\.?"
        ),
    ),
    (
        "ask",
        _pattern(rf"{_ADD_ZH}{_A_COLUMN_ZH}[:：，,\s]*(.+?)。?"),
    ),
    ("ask", _pattern(rf"{_ADD_ZH}一个?(.+?)的?[列栏]。?")),
    (
        "step",
        _pattern(r"(?:(?:please|also) )*(?:add (?:an?(?:other)? )?(?:new )?|new )step ?:(.+)"),
    ),
    ("step", _pattern(r"(?:(?:please|also) )*add (?:a|another) (?:new )?step (?:to|that) (.+)")),
    ("step", _pattern(rf"{_ADD_ZH}(?:一步|(?:一个)?步骤)[:：](.+)")),
    ("records", _pattern(r"(?:(?:please|also) )*add (?:the )?records(?: from| in| ?:)? (.+?)\.?")),
    ("guide", _pattern(rf"{GUIDE.pattern}(.+)")),
]
# It is a search only in a run that has a service. "Find out why" never is.
FIND = _pattern(
    r"(?:(?:please|also|now) )*(?:find|search for)(?! out\b)[: ](.+)|"
    r"请?(?:搜索|检索)[:： ]?(.+)"
)
# Each form gives the id of a question or a step, and then its new text.
REWORD = [
    _pattern(r"(?:please )?(?:reword|rephrase) ([qs]\d+)(?: (?:to|as)\b)?(?:$|[:：\s]+)(.*)"),
    _pattern(r"请?(?:改写|修改) ?([qs]\d+) ?(?:[:：]|[成为][:：]?)(.*)"),
    _pattern(r"请?[把将]? ?([qs]\d+) ?改写?[成为][:：]?(.*)"),
]
_CAUSE = r"cause(?: ?[:：] ?| )\d{1,9}(?:,\d{1,9})*\b"
_IDS = r"s\d+(?:-s?\d+)?\b"
_AND = r"(?:,? and | ?[,，、和] ?| )"
# The redo of a group of failures, where a clause begins, with the words that lead to its guidance.
REDO_CAUSE = _pattern(
    r"(?:^|(?<=[\n.;,；，。])|\b(?:and|then) ) *(?:please )?(?:re-?do |retry |re-?run |重做 ?)"
    rf"(?P<targets>{_CAUSE}(?:{_AND}(?:{_CAUSE}|{_IDS}(?=[,:;.]| and |$)))*)"
    rf"(?:,? (?:except(?: for)?|but not) (?P<but>\S+?(?:{_AND}{_IDS})*)(?=[,:;.]?(?:\s|$)))?"
    r"(?:[\s,:;.，：；。–—-]*(?:(?:and|but|with(?: the)? guidance)\b:?|guid(?:e|ance) ?:)?)"
)
IN_FULL = _pattern(r"(?:^| )in full\b| ?的?全文$")
QUESTION_ID = _pattern(r"q\d+")
_COLUMNS = r"(?:the )?(?:columns? |questions? )?(?P<columns>q\d+(?: q\d+)*)(?: column| ?列)?"
# What a redo is for, where that is cells: `Q2`, `S07 Q2`, `Q2 for S07`. `Q2 = yes` is a selector.
CELLS = [
    _pattern(rf"{_COLUMNS}(?: (?:(?:for|in|of|on) )?(?P<rows>[^=<>!≥≤\s].*))?"),
    _pattern(rf"(?P<rows>.+?)(?: ?的 ?| ){_COLUMNS}"),
]

OPENERS = _pattern(
    r"^(?:(?:please|pls|kindly|now|also|next|ok|okay|actually|let[’']?s|(?:can|could|would) you|"
    r"you can|we can|you should|we should|i want (?:you )?to|i[’']?d like (?:you )?to)(?:\s+|$)|"
    r"请你?|麻烦你?|帮我|现在|另外|还是|然后|可以)+"
)
CLOSERS = _pattern(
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
        r"read ((?:[qs]\d+ )+in full)",
        rf"(?:重做|重试|重跑|重读|重新{_WORK_ZH})(.+)",
    ),
    ("skim", r"skim (?:the )?(?:columns? |questions? )?(q\d+)(?: column)?", r"略读 ?(q\d+) ?列?"),
    (
        "drop",
        r"(?:drop|remove|delete) (?:the )?(?:columns? |questions? )?(q\d+)(?: column)?",
        r"(?:删除|删掉|去掉|丢掉) ?(?:问题)? ?(q\d+) ?列?",
        r"[把将] ?(q\d+) ?列? ?(?:删除|删掉|去掉)",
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
# These are left for `re` to compile as each is reached, which a short command gains by.
FORMS = [(row[0], f"(?i){form}") for row in _TABLE for form in row[1:]]
FOCUS = _pattern(r"(?:focus|concentrate) on (.+)|(?:重点关注|重点看|关注|聚焦于?)(.+)")
EXCEPT = _pattern(r"\s+(?:except(?: for)?|other than|apart from)\s+|除了")
SPARED = _pattern(r"(?:not|except(?: for)?|keep)\s+(.+)|(?:除了|保留)(.+?)(?:以外|之外)?")
CONDITION = _pattern(
    r"(\b(?:if|when|whenever|unless|where|once|until|in case)\b|如果|假如|除非|要是)"
)
KEEP = _pattern(r"keep\s+(.+)|保留(.+)")
PATH_OR_ID = _pattern(r"\S*(?:[/*]|\.\w)\S*|s\d+")
# How guidance opens: with a common verb, with any word before an article, or with a subject.
IMPERATIVE = _pattern(
    r"(?:always|avoid|be|call|change|check|cite|convert|ensure|explain|fix|follow|give|leave|"
    r"maintain|make|mention|mind|note|prefer|preserve|put|quote|remember|remove|rename|replace|"
    r"retain|run|say|sort|stick|try|update|use|watch|wrap|write|i|we|you|they|it)[ ’']|"
    r"(?!(?:all|both|of|in|only|not|except|do) )[a-z]+ (?:the|an?|all|any|each|every|its|their) |"
    rf"{_NOT} |不要|别|保持|使用|用|注意|确保|记得|尽量|务必"
)
ASIDE = _pattern(
    r"(?P<selector>.+?)(?: (?:because|since|so that|while|without) .+|"
    r"(?: [-–—]+ | ?[—：]+ ?|: | \()(?P<remark>.+?)\)?)"
)
NEGATION = _pattern(r"n[’']t\b|\b(?:not|never|dont)\b|不|别")
EVERYTHING = _pattern(r"(?:everything|all)\b|the rest|所有|全部")
REST = _pattern(
    r"(?:all )?(?:the )?(?:rest|others)|(?:everything|anything|all) else|(?:其余|剩下|其他|别)的?"
)
WANTED = _pattern(rf"(?:keep|{_WORK}) (.+)|(?:除了|保留|{_WORK_ZH})(.+?)(?:以外|之外)?")
PROHIBITION = _pattern(rf"{_NOT} |不要|别")
AFTERWARDS = _pattern(r"\bthen\b|然后|再")
LISTING = ("and", "or", "&", "、", "和", "与", "以及")
