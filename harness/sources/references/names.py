"""Writing each person's name as "Family, Given" or "Family, Given, Jr.", whatever its order."""

import re

_ORGANISATION = re.compile(
    r"\b(?:groups?|team|consortium|collaborat\w+|\w*committee|organi[sz]ation|institut\w*"
    r"|universit\w+|association|society|network|investigators|trialists|council|agency|academy"
    r"|cent(?:er|re)s?|foundation|ministry|department|commission|office|bureau|authority|board"
    r"|college|federation|union|alliance|initiative|project|program(?:me)?|study|panel|task force"
    r"|national|international|nations|world|european|health|research|services?|statistics"
    r"|laborator\w+|administration|corporation|company|inc|ltd|llc|gmbh|of|for|and)\b|[&\d]",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"[JS]n?r\.?|II|III|IV|2nd|3rd|[4-9]th")
# Those that are written with a capital too. Any word in lower case is taken for a particle.
_PARTICLES = frozenset({"Van", "Von", "De", "Del", "Della", "Di", "Da", "Dos", "Du", "La", "Le"})
_PARTICLES |= {"El", "Al", "Ten", "Ter", "St."}


def family_first(name: str, *, abbreviated: bool = False) -> str:
    """Turn "A. van Dijk", "Ada van Dijk" and "van Dijk A" round. An organisation stays whole.

    Where given names are `abbreviated`, all that follows the initials is the family name.
    """
    name, suffix = _without_suffix(name.replace(". -", ".-"))  # IEEE writes "Y. -C. Chen".
    words = name.split()
    if "," not in name and len(words) > 1 and not _is_organisation(words):
        family, given = _split(words, abbreviated)
        name = f"{' '.join(family)}, {' '.join(given)}"
    return f"{name}, {suffix}" if suffix else name


def _without_suffix(name: str) -> tuple[str, str]:
    """Take "Jr." from the end of a name, or from its middle, where BibTeX has it."""
    parts = [part.strip() for part in name.split(",")]
    if len(parts) == 3 and _SUFFIX.fullmatch(parts[1]):
        return f"{parts[0]}, {parts[2]}", parts[1]
    rest, _, last = name.rpartition(" ")
    if " " in rest and _SUFFIX.fullmatch(last) and not _is_organisation(rest.split()):
        return rest.rstrip(","), last
    return name, ""


def _is_organisation(words: list[str]) -> bool:
    is_short_person = len(words) == 2 and any("." in w and _are_initials(w) for w in words)
    return not is_short_person and bool(_ORGANISATION.search(" ".join(words)))


def _split(words: list[str], abbreviated: bool) -> tuple[list[str], list[str]]:
    """The words of the family name, and those of the given names."""
    spelled = [place for place, word in enumerate(words) if not _are_initials(word)]
    if not spelled:  # "LI X" or "X. LI"
        spelled = [max(range(len(words)), key=lambda place: len(words[place].strip(".")))]
    if spelled[0] == 0 and spelled[-1] < len(words) - 1:
        return words[: spelled[-1] + 1], words[spelled[-1] + 1 :]
    if abbreviated and spelled[0] > 0:
        return words[spelled[0] :], words[: spelled[0]]
    particles = (n for n, word in enumerate(words) if n and (word.islower() or word in _PARTICLES))
    start = next(particles, len(words) - 1)
    return words[start:], words[:start]


def _are_initials(word: str) -> bool:
    """Such as "J", "JKL", "J.K." or "Y.-c."."""
    if "." in word:
        return word[0].isupper() and all(len(part) < 2 for part in re.split("[.-]", word))
    return word.isupper() and len(word.replace("-", "")) <= 3
