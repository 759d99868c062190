import json
from pathlib import Path

import pytest

from harness.research.offline.passages import first_duplicates, quote
from harness.research.offline.ranking import rank
from harness.sources.plain import read_text

ROOT = Path(__file__).parents[3]
KEY = json.loads((ROOT / "tests/sample_key.json").read_text(encoding="utf-8"))
CORPUS = {p.name: read_text(p.read_bytes()) for p in sorted((ROOT / "sample_corpus").iterdir())}
LATER_MARKETING = [
    name for name, source in list(CORPUS.items())[10:] if "marketing" in source.text[: source.body]
]


@pytest.mark.parametrize("guidance", [(), ("优先 safety、跳过 marketing",)])
def test_every_key_fact_is_near_the_top_and_little_else_is_quoted(guidance):
    names = [name for name in CORPUS if name not in LATER_MARKETING]
    documents = [CORPUS[name] for name in names]
    hits = rank(KEY["question"], documents, [()] * 10 + [guidance] * 16)
    quotes = [(names[h.source], quote(documents[h.source].text, h.start, h.end)) for h in hits]
    shown = [quotes[i] for i in dict.fromkeys(first_duplicates([text for _, text in quotes]))][:40]
    best_of_each = dict(reversed(quotes)).values()

    assert len(KEY["facts"]) == 20
    assert {(fact["source"], fact["text"]) for fact in KEY["facts"]} <= set(shown)
    quoted = sum(len(text) for _, text in shown) + sum(map(len, best_of_each))
    assert quoted < sum(len(document.text) for document in documents) / 5


@pytest.mark.parametrize("read", [3, 6, 12, 20])
def test_a_run_stopped_early_has_the_facts_for_both_parts_of_the_question(read):
    names, documents = list(CORPUS)[:read], list(CORPUS.values())[:read]
    hits = rank(KEY["question"], documents, [()] * read)
    quotes = {quote(documents[hit.source].text, hit.start, hit.end) for hit in hits}
    assert {fact["text"] for fact in KEY["facts"] if fact["source"] in names} <= quotes


@pytest.mark.parametrize(
    "question",
    ["How do volcanoes form?", "What are the rules of chess?", "What do penguins eat in winter?"],
)
def test_one_word_in_common_with_the_sample_is_not_sure(question):
    hits = rank(question, list(CORPUS.values()), [()] * len(CORPUS))
    assert not any(hit.sure for hit in hits)


def test_most_sources_of_facts_are_sure_and_no_other_is():
    hits = rank(KEY["question"], list(CORPUS.values()), [()] * len(CORPUS))
    sure = {list(CORPUS)[hit.source] for hit in hits if hit.sure}
    with_facts = {fact["source"] for fact in KEY["facts"]}
    assert sure <= with_facts
    assert len(sure) >= 0.8 * len(with_facts)
