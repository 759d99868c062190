"""Reading sources with a model: quotes, short answers, pieces and briefing."""

import csv
import io
import sqlite3
from contextlib import closing
from email.message import EmailMessage

import pytest

from harness import Status
from tests.models.server import answers, item, researcher

SENTENCE = "The pump’s seal cracked on 3 May,\nafter the “cold snap”."


def cells(run):
    return [[cell.text for cell in row.cells] for row in run.table().rows]


def test_a_number_that_names_no_passage_is_unsupported(research, server, model):
    server.script.append(answers(Q1=[item("gremlins", 99)]))
    run = research(model=model)
    assert run.finish().status == Status.CANDIDATE_READY
    assert (cells(run), run.findings()) == ([["gremlins (unsupported)"]], [])
    assert "passage 99" in run.report()
    assert "passage 99" in run.folder.note("S01").read_text()


def test_the_host_cuts_the_quotes_however_short_they_are(research, server):
    server.script.append(answers(Q1=[item("127.50 USD", "[3]", 2, 7)]))
    run = research([f"Log\n\n{SENTENCE}\n\nTotal: $127.50\n"], question="Cost? [money]")
    run.finish()
    whole = SENTENCE.replace("\n", " ")
    assert f"\n[1] Log\n[2] {whole}\n[3] Total: $127.50\n" in server.readings[0].text
    quotes = [(finding.quote, finding.locator) for finding in run.findings()]
    assert quotes == [("Total: $127.50", "line 6"), (whole, "line 3")]
    [[cell]] = [row.cells for row in run.table().rows]
    assert (cell.state, cell.rejected, run.verify()) == ("found", ("passage 7",), [])


@pytest.mark.parametrize(
    ("said", "cell"),
    [
        (item("Yes.", 1), "yes"),
        (item(False, 1), "no"),
        (item("No, it did not", 1), "no (it did not)"),
        (item("perhaps", 1), "perhaps (unsure)"),
        (item("yes"), "yes (unsupported)"),
        (item("yes", "cracked on 1 May"), "yes (unsupported)"),
        (item("Not mentioned."), "not mentioned"),
        (item("No, there is no such clause"), "not mentioned"),
        (item(None, 1), "not mentioned"),
        (item("", 1), "not mentioned"),
    ],
)
def test_a_short_answer_is_one_of_the_choices_and_rests_on_a_quote(research, server, said, cell):
    server.script.append(answers(q1=[said]))
    run = research([SENTENCE], question="Did the seal crack? [yes|no]")
    run.finish()
    assert cells(run) == [[cell]]


def test_a_question_that_is_not_read_blocks_a_strict_run(research, server):
    server.respond = lambda seen: answers(Q1=[])
    ended = research(ask=["Who mended it?"], strict=True).finish()
    assert (ended.status, ended.reason) == (
        "blocked",
        "1 source failed in part, and --strict is set",
    )


def test_a_question_that_the_model_passes_over_is_not_read_rather_than_silent(research, server):
    server.respond = lambda seen: answers(Q1=[])
    run = research(ask=["Who mended it?"])
    assert "passed over a question" in run.finish().steps[0].reason
    assert cells(run) == [["not mentioned", "not read"]]
    assert [seen.questions for seen in server.readings] == [["Q1", "Q2"], ["Q2"], ["Q2"]]


def test_a_piece_that_went_unread_is_reported(research, server, long_text):
    server.respond = lambda seen: "" if "entry 1 " in (seen.source or "") else researcher(seen)
    run = research([long_text(300)])
    [step] = run.finish().steps
    assert (step.state, bool(step.findings)) == ("done", True)
    assert "empty for 1 of its pieces, the first at line 1" in run.report()


def test_a_hopeless_source_is_given_up_early(research, server, long_text):
    server.respond = lambda seen: "no"
    [step] = research([long_text(3000)]).finish().steps
    assert (step.state, len(server.readings)) == ("failed", 9)


@pytest.mark.parametrize(
    "text", ["泵在三月坏了，因为密封圈裂了。" * 1500, "x" * 40_000], ids=["zh", "unbroken"]
)
def test_a_long_source_is_read_whole_under_the_cost_threshold(research, server, text):
    run = research([text], context=100_000, cost_threshold=3000)
    assert run.finish().counts["done"] == 1
    assert "".join(seen.source for seen in server.readings).replace("\n", "") == text
    assert {row.verdict for row in run.audit()} == {"allow"}
    assert not any(seen.tools for seen in server.readings)


def test_ten_questions_cost_little_more_than_one_and_an_eleventh_changes_nothing(
    research, server, long_text
):
    agreements = [f"Agreement {n}\n\n{long_text(80 + 5 * n)}" for n in range(50)]
    more = [f"Does clause {n} let the receiving party keep a copy? [yes|no]" for n in range(9)]

    def sent(run):
        server.requests.clear()
        assert run.finish().counts["done"] == 50
        return sum(seen.tokens for seen in server.requests)

    one = sent(research(agreements, jobs=8))
    run = research(agreements, ask=more, jobs=8)
    assert sent(run) <= 1.5 * one

    before = run.table().rows
    run.steer("ask Who signed it?")
    sent(run)
    assert {tuple(seen.questions) for seen in server.readings} == {("Q11",)}
    assert [row.cells[:10] for row in run.table().rows] == [row.cells for row in before]
    assert len(list(csv.reader(io.StringIO(run.report("csv", table=True))))) == 51


def test_more_questions_than_fit_one_call_are_all_answered(research, server):
    run = research(ask=[f"What of part {n}?" for n in range(59)])
    run.finish()
    assert cells(run) == [["yes"] * 60]


def test_the_request_after_an_instruction_carries_it(research, server, model):
    run = research(3, model=model)
    run.steer("Mind the dates above all.", at=1)
    run.finish()
    assert ["Mind the dates" in seen.text for seen in server.readings] == [False, True, True]
    assert all("Goal: Why did the pump fail?" in seen.text for seen in server.requests)


def test_guidance_reaches_the_next_piece_of_the_source_being_read(research, server, long_text):
    run = research([long_text(300)])

    def respond(seen):
        if len(server.requests) == 1:
            run.steer("Mind the dates above all.")
        return researcher(seen)

    server.respond = respond
    run.finish()
    assert "Mind the dates" in server.readings[1].text


def test_the_recitation_stays_small_and_says_when_guidance_is_left_out(research, server):
    run = research()
    for number in range(40):
        run.steer(f"Remember rule {number}: {'the valves matter a great deal ' * 10}")
    run.finish()
    [seen] = server.readings
    assert "rule 39:" in seen.text
    assert seen.tokens < 1300
    assert "the guidance is too long" in run.notices


def test_search_terms_let_a_chinese_question_order_english_sources(research, server):
    server.script.append({"terms": [{"question": "Q1", "words": ["gasket", "cracked"]}]})
    texts = ["Lunch is served at noon in the hall."] * 4 + ["The gasket cracked in the frost."]
    end = research(texts, question="密封圈为什么坏了？", order="relevance").finish()
    assert end.steps[0].source.endswith("004.txt")
    assert "Lunch is served" in server.requests[0].text


def test_identical_sources_keep_their_rows_and_are_paid_for_once(research, server):
    server.respond = lambda seen: answers(Q1=[item("a seal", 1)])
    run = research([SENTENCE, SENTENCE])
    assert run.finish().counts["done"] == 2
    assert [(f.step, f.source[-7:]) for f in run.findings()] == [
        ("S01", "000.txt"),
        ("S02", "001.txt"),
    ]
    assert "S02 001.txt has the same text as S01 000.txt" in run.folder.report.read_text()
    assert (readings_paid(run), run.verify()) == (1, [])
    run.steer("redo S02")
    run.finish()
    assert readings_paid(run) == 2


@pytest.mark.parametrize("is_later", [False, True], ids=["at once", "after a resume"])
def test_a_copy_shares_a_reading_with_gaps_until_it_is_redone(research, server, project, is_later):
    server.respond = lambda seen: answers(Q1=[item("a seal", 1)])
    run = research([SENTENCE] if is_later else [SENTENCE] * 2, ask=["Who mended it?"])
    run.finish()
    (project / "sources0/001.txt").write_text(SENTENCE)
    run.refresh()
    reasons = [step.reason for step in run.finish().steps]
    assert reasons == ["the model passed over a question"] * 2
    assert cells(run) == [["a seal", "not read"]] * 2
    assert (len(server.readings), run.verify()) == (3, [])

    server.respond = lambda seen: answers(Q1=[item("a seal", 1)], Q2=[])
    run.steer("redo S02")
    assert run.finish().steps[1].reason == ""
    assert cells(run)[1] == ["a seal", "not mentioned"]


def test_a_copy_of_a_file_with_an_unreadable_part_is_not_paid_for(research, server, project):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ada@example.com", "The pump"
    mail.set_content("The seal cracked.")
    mail.add_attachment(bytes(range(256)), "application", "octet-stream", filename="plan.dwg")
    run = research([SENTENCE])
    for name in ("a.eml", "b.eml"):
        (project / name).write_bytes(mail.as_bytes())
        run.steer(f"add {name}")
        run.finish()
    assert "2 with gaps" in run.report()
    assert len(server.readings) == 2  # The first source, and one of the copies.


def test_the_same_bytes_are_not_paid_for_again_after_a_resume(research, server, project):
    server.respond = lambda seen: answers(Q1=[item("a seal", 1)])
    run = research([SENTENCE])
    run.finish()
    file = project / "sources0/000.txt"
    for change in (
        file.unlink,
        lambda: file.write_text(SENTENCE),
        lambda: file.with_name("copy.txt").write_text(SENTENCE),
    ):
        change()
        run.refresh()
        run.finish()
    assert cells(run) == [["a seal"]] * 2
    assert [found.source for found in run.findings()] == ["sources0/000.txt", "sources0/copy.txt"]
    assert (readings_paid(run), run.verify()) == (1, [])

    run.steer("pay attention to the weather")
    file.with_name("guided.txt").write_text(SENTENCE)
    run.refresh()
    run.finish()
    assert readings_paid(run) == 2


def readings_paid(run):
    with closing(sqlite3.connect(run.folder.database)) as db:
        return db.execute("SELECT count(*) FROM calls WHERE key LIKE 'read/%'").fetchone()[0]


def test_ordering_shows_the_model_nothing_of_a_skipped_source(research, server):
    texts = [f"The pump failed at the {name} station.\n" for name in ("north", "secret", "west")]
    unread, surveyed = research(texts, order="relevance"), research(texts, order="relevance")
    surveyed.estimate()
    for run in (unread, surveyed):
        run.steer("skip S02")
        run.finish()
    assert not [row for row in unread.audit() if row.step == "S02"]
    assert any("Samples of the sources" in seen.text for seen in server.requests)
    assert not any("secret station" in seen.text for seen in server.requests)
