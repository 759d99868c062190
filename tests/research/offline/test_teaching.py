from harness.core.documents import Document
from harness.research.offline.examples import Example
from harness.research.offline.ranking import rank

QUESTION = "When does the lease end?"
MENTION = "The lease ends disputes about parking."


def lease(tenant, year):
    clause = f"Tenancy expires at midnight on New Year {year}."
    return Document(f"{MENTION}\n\n{tenant} pays for water.\n\n{clause}"), clause


def marked(document, passage):
    start = document.text.index(passage)
    return Example(document, ((start, start + len(passage)),))


def ranked(document, examples, question=QUESTION):
    documents = [document, *(example.document for example in examples)]
    hits = rank(question, documents, [()] * len(documents), examples)
    return [(document.text[hit.start : hit.end], hit.sure) for hit in hits if hit.source == 0]


KNOWN = [lease("Ann", 2031), lease("Bob", 2032), lease("Cy", 2033)]
NEW, CLAUSE = lease("Di", 2040)


def test_examples_find_evidence_that_shares_no_word_with_the_question():
    assert ranked(NEW, []) == [(MENTION, True)]
    assert ranked(NEW, [marked(*known) for known in KNOWN])[0] == (CLAUSE, True)


def test_a_value_alone_teaches_no_passage_though_one_spells_it_out():
    examples = [Example(d, values=(str(2031 + n),)) for n, (d, _) in enumerate(KNOWN)]
    assert ranked(NEW, examples) == [(MENTION, True)]


def test_one_odd_example_does_not_outweigh_the_question():
    odd = marked(KNOWN[0][0], "Ann pays for water.")
    text = "Di pays for heating.\n\nThis lease will end in May."
    assert ranked(Document(text), [odd])[0] == ("This lease will end in May.", True)


def test_sources_said_to_have_no_answer_make_their_like_unsure():
    question = "May tenants keep pet dogs indoors?"
    answer = Document("Tenants may keep pet dogs indoors.")
    alike = [Document(f"Tenants keep pet dogs' food in shed {n}.") for n in range(3)]
    others = [Document("Rent is due monthly.")] * 30
    documents = [answer, *alike, *others]

    def sure_sources(examples):
        hits = rank(question, documents, [()] * len(documents), examples)
        return {hit.source for hit in hits if hit.sure}

    assert sure_sources([]) == {0, 1, 2, 3}
    assert sure_sources([Example(alike[0]), Example(alike[2])]) == {0}
