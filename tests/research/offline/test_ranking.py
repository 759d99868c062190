import random
from itertools import product

import pytest

from harness.core.documents import Document
from harness.research.offline.passages import quote
from harness.research.offline.ranking import best_scores, rank, rank_alone, rank_leading

LUNCH = "Lunch is served at noon. The canteen shuts on Fridays."
# Enough different words for the corpus to be trusted on what is no word at all.
DICTIONARY = " ".join("z" + "".join(p) + "k" for p in product("bcdfghjlmnpqrtvw", repeat=3))


def found(question, *texts, guidance=()):
    documents = [Document(text) for text in texts]
    hits = rank(question, documents, [guidance] * len(texts))
    return [quote(texts[hit.source], hit.start, hit.end) for hit in hits]


def sure(question, *texts):
    hits = rank(question, [Document(text) for text in texts], [()] * len(texts))
    return [texts[hit.source][hit.start : hit.end] for hit in hits if hit.sure]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Why did the pumps fail?", "The pump failed because a seal had perished."),
        ("水泵为什么坏了？", "水泵因为生锈而损坏。"),
        ("Почему сломался насос?", "Насос сломался из-за ржавчины."),
        ("Pourquoi la pompe est-elle cassée ?", "La pompe a rouillé pendant l'hiver."),
        ("Do we hold ISO 9001?", "ISO9001 was awarded in May."),
        ("Where is retry_count set?", "retry_count = 3"),
        ('pump AND "seal" (NEAR*', "The pump has a new seal."),
    ],
)
def test_the_answer_is_found_and_the_rest_is_not(question, answer):
    assert found(question, LUNCH, f"{LUNCH}\n\n{answer}\n\n{LUNCH}") == [answer]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("How far is Jupiter from the sun?", LUNCH),
        ("What is the best time to plant tulips?", "The best time for lunch is noon."),
        ("猫为什么会打呼噜？", "水泵为什么坏了，会有人来检查。"),
        ("Quelle est la capitale de la Suisse ?", "Le repas est à midi dans la salle de sport."),
        ("What is it?", LUNCH),
        ("?", LUNCH),
        ("lunch", ""),
    ],
)
def test_a_question_that_the_sources_do_not_speak_to_finds_nothing(question, text):
    assert found(question, text) == []


def test_no_sources_give_no_hits():
    assert rank("Why?", [], []) == []
    assert best_scores("pump", []) == []


def test_a_rare_word_counts_for_more_than_a_common_one():
    common = [f"The pump in hall {n} was painted." for n in range(9)]
    assert found("pump gasket", *common, "A gasket was worn.")[0] == "A gasket was worn."


def test_a_heading_lends_its_words_to_the_passages_under_it():
    text = "# Plant\n\n## Boiler\n\nThe repair took a week.\n\n## Pump\n\nThe repair took a day.\n"
    assert found("pump repair", text)[0] == "The repair took a day."


def test_a_plain_first_line_serves_as_the_title():
    texts = [
        f"About the {thing}\n\nRepairs took a {span}."
        for thing, span in [("boiler", "week"), ("pump", "day")]
    ]
    hits = found("pump repairs", *texts)
    assert hits.index("Repairs took a day.") < hits.index("Repairs took a week.")


@pytest.mark.parametrize("mark", ["", "# "])
def test_a_statement_is_quoted_even_where_a_title_stands(mark):
    statement = "The pump failed because its seal had perished"
    assert found("Why did the pump fail?", f"{mark}{statement}\n\n{LUNCH}")[0] == statement


def test_the_sentence_beside_a_passage_adds_to_it():
    text = "Repairs took a week. Time passed. We saw the pump. Repairs took a day."
    hits = found("pump repairs", text)
    assert hits.index("Repairs took a day.") < hits.index("Repairs took a week.")


@pytest.mark.parametrize(
    ("question", "other", "answer"),
    [
        ("What is a gasket?", "Ann ordered a gasket.", "A gasket is a flat seal."),
        ("How many pumps failed?", "Several pumps failed.", "In all 12 pumps failed."),
    ],
)
def test_a_passage_in_the_form_of_an_answer_comes_first(question, other, answer):
    assert found(question, other, answer) == [answer, other]


@pytest.mark.parametrize("typed", ["compresor", "comrpessor", "compressorr", "compressar"])
def test_a_typing_error_is_forgiven_in_a_rich_corpus(typed):
    assert sure(typed, DICTIONARY, "The compressor leaks.") == ["The compressor leaks."]


def test_a_word_that_the_sources_use_is_never_respelled():
    texts = [DICTIONARY, "Contact us. Contact them.", "The contract ended."]
    assert sure("contract", *texts) == ["The contract ended."]


def test_a_word_is_not_respelled_in_a_poor_corpus():
    assert sure("contract", "Contact us.") == []


def test_many_sources_teach_which_words_an_answer_uses():
    filler = "Secret talks were long. Secret plans were drawn."
    teachers = [
        f"Secret papers must be returned or shredded by firm {n}. {filler}" for n in "bcdefg"
    ]
    pupil = "Secret memos are typed and filed.\n\nSecret memos are returned and shredded."
    assert found("secret papers", pupil)[0] == "Secret memos are typed and filed."
    hits = [hit for hit in found("secret papers", pupil, *teachers) if "memos" in hit]
    assert hits[0] == "Secret memos are returned and shredded."


@pytest.mark.parametrize("seed", range(5))
def test_scores_do_not_depend_on_the_order_of_sources(seed):
    chance = random.Random(seed)
    words = [
        "pump",
        "seal",
        "rust",
        "valve",
        "water",
        "leak",
        "hall",
        "night",
        "crew",
        "spare",
        "motor",
        "belt",
    ]
    texts = [
        " ".join(" ".join(chance.choices(words, k=5)).capitalize() + "." for _ in range(4))
        for _ in range(60)
    ]

    def scores():
        hits = rank("pump seal leak", [Document(t) for t in texts], [("rust",)] * len(texts))
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        return {(texts[hit.source], hit.start): hit.score for hit in hits}

    before = scores()
    chance.shuffle(texts)
    assert len(before) > len(texts)
    assert scores() == before


RUST = "The pump failed from rust in the shaft."
RAILS = "The pump failed a late check of its safety rails."
PLANT = f"{RUST}\n\n{RAILS}\n\nSafety boots were worn.\n\nMarketing ran adverts."


@pytest.mark.parametrize(
    ("guidance", "order"),
    [
        ((), [RUST, RAILS]),
        (("focus on safety",), [RAILS, RUST]),
        (("优先 safety、跳过 marketing",), [RAILS, RUST]),
        (("forget marketing, I care about safety",), [RAILS, RUST]),
        (("safety rather than marketing",), [RAILS, RUST]),
        (("don't ignore safety",), [RAILS, RUST]),
        (("don't focus on safety",), [RUST, RAILS]),
        (("focus on safety", "ignore safety"), [RUST, RAILS]),
    ],
)
def test_guidance_reorders_the_evidence_and_adds_none(guidance, order):
    assert found("Why did the pump fail?", PLANT, guidance=guidance) == order


def test_guidance_takes_no_place_from_the_evidence():
    text = "\n\n".join(f"Pump {n} failed.\n\nSafety rail {n} was loose." for n in range(50))
    assert found("pump", text, guidance=["focus on safety"]) == found("pump", text)


def test_guidance_applies_only_to_sources_read_under_it():
    hits = rank("pump", [Document(PLANT)] * 2, [(), ("focus on safety",)])
    first = {hit.source: PLANT[hit.start : hit.end] for hit in reversed(hits)}
    assert first == {0: RUST, 1: RAILS}


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Wer prüft die Leitung?", "Anna wartet alle Wasserleitungen."),
        ("Кто чинил насосы?", "Ремонтом насосов занят Иван."),
        ("¿Quién reparó la válvula?", "Ana cambió las valvulas."),
        ("पंप किसने बदला?", "राम ने कल पंप बदला।"),
        ("Which lasts five?", "The lease runs 5 years."),
    ],
)
def test_another_form_of_a_word_is_found(question, answer):
    assert found(question, LUNCH, f"{LUNCH}\n\n{answer}") == [answer]


def test_the_word_as_written_comes_before_a_related_one():
    assert found("pump", "The pumpkin is here.", "The pump is here.")[0] == "The pump is here."


def test_below_the_threshold_a_few_of_the_closest_passages_are_unsure():
    text = "\n\n".join(f"Gasket {n} was changed." for n in range(20))
    question = "Which supplier delivered the faulty rubber gasket to Leeds?"
    assert len(found(question, text, LUNCH)) == 4
    assert sure(question, text, LUNCH) == []


def test_a_source_far_behind_the_best_is_unsure():
    answer = "Staff must not solicit or poach clients."
    others = [f"Staff must greet clients at door {n}." for n in range(3)]
    question = "May staff solicit or poach clients?"
    assert sure(question, *others) == others
    assert sure(question, answer, *others) == [answer]
    assert found(question, answer, *others) == [answer, *others]


def test_a_scrap_is_no_finding_beside_a_real_answer():
    answer = "The pump failed in March after a long frost."
    assert found("Which pump failed in March?", f"Dear Ann,\n\n18 March\n\n- {answer}") == [answer]


def test_front_matter_is_not_searched():
    assert rank("pump", [Document("---\ntags: pump\n---\n" + LUNCH, body=19)], [()]) == []


def test_one_long_source_cannot_crowd_out_the_others():
    long = "\n\n".join(f"Pump {n} failed." for n in range(500))
    hits = found("pump failed", long, "The spare pump failed as well, late in the night.")
    assert len(hits) == 21
    assert "The spare pump failed as well, late in the night." in hits


def test_skimming_gives_the_best_three_of_one_source():
    text = "A pump.\n\nOne pump.\n\nOur pump.\n\nThe pump seal split."
    hits = rank_alone("pump seal", (), Document(text))
    assert len(hits) <= 3
    assert text[hits[0].start : hits[0].end] == "The pump seal split."


def test_a_source_is_as_promising_as_its_best_passage():
    buried = f"{LUNCH}\n\n" * 50 + "The pump seal split."
    scattered = f"The pump hums.\n\n{LUNCH}\n\nA seal swam by."
    best, weak, none = best_scores("pump seal", [Document(t) for t in (buried, scattered, LUNCH)])
    assert best > weak > none == 0


def test_a_sentence_beside_the_best_one_outranks_its_like_elsewhere():
    # Both have the same words of the question in and beside them, but only one is beside the best.
    far = "The pump rested. The seal was then replaced. It had failed on a Monday."
    near = "The pump failed on a Monday. The seal was then renewed."
    text = f"Notes.\n\n{far}\n\n{near}\n"
    hits = rank("Did the pump seal fail on Monday?", [Document(text)], [()])
    quotes = [text[hit.start : hit.end] for hit in hits]
    assert quotes.index("The seal was then renewed.") < quotes.index("The seal was then replaced.")


@pytest.mark.parametrize("question", ["Why did the pump seal fail?", "Who sold the rusty crane?"])
def test_the_leading_sources_have_the_hits_that_the_whole_ranking_puts_first(question):
    draw = random.Random(0)
    words = ["pump", "seal", "fail", "crane", *DICTIONARY.split()[:40]]
    sentences = (" ".join(draw.sample(words, 7)).capitalize() + "." for _ in range(180))
    documents = [Document(" ".join(three)) for three in zip(*[sentences] * 3, strict=True)]
    whole, leading = rank(question, documents, [()] * 60), rank_leading(question, documents, 6)

    def first(hits):
        return sorted(hits, key=lambda hit: not hit.sure)[:6]

    assert 6 <= len(leading) < len(whole)
    assert first(leading) == first(whole)
