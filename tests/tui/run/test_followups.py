async def test_a_question_mark_asks_a_followup_and_one_key_makes_it_a_column(finished, screen):
    async with screen(finished) as person:
        person.type("?Who was paged [b]at noon?\n")
        await person.sees("Who was paged [b]at noon?", "Priya was paged at noon.", "Looked at")
        await person.press("escape")
        await person.loses_sight_of("make it a column")
        person.type("?\n")
        await person.sees("make it a column")
        await person.press("ctrl+k")
        await person.sees("queued until the run resumes: ask: Who was paged")
        await person.until(lambda: "Follow-ups" in finished.folder.report.read_text())
