import pytest

from harness import Run


@pytest.fixture
def leases(project, runs):
    (project / "docs").mkdir()
    for year in range(2000, 2008):
        (project / "docs" / f"{year}.txt").write_text(f"The lease was signed on 13 May {year}.")
    with Run.research("When was the lease signed? [date]", ["docs"], ask=["Any cats?"]) as run:
        run.start().wait()
        yield run


def reviewed(run):
    return {(cell["step"], cell["question"]) for cell in run.table().to_json() if cell["reviewed"]}


async def test_the_screen_draws_a_sample_goes_through_it_and_gives_the_bound(screen, leases):
    async with screen(leases, (80, 24)) as person:
        await person.sees("/review check it")
        person.type("/spot-check Q1 --size 3\n")
        await person.sees("c confirm", "3 to review")
        person.type("nmccc")
        await person.sees("Spot check of Q1", "2 of 3 cells drawn at random were right")
    assert reviewed(leases) == {(step, "Q1") for step in leases.select("sampled")}


async def test_a_key_in_the_table_draws_from_the_chosen_column(screen, leases):
    async with screen(leases, (80, 24)) as person:
        await person.press("shift+tab", "3")
        await person.sees("Q1 date", "16 to review")
        person.type("la")
        await person.sees("Spot check of Q2")
        person.type("\n")
        await person.sees("c confirm", " 8 to review")
        await person.press("escape")
        await person.sees("16 to review")


async def test_review_goes_on_with_a_sample_that_a_command_drew(screen, leases):
    first, *_ = leases.spot_check("Q1", 4).steps
    leases.confirm(first, "Q1")
    async with screen(leases, (80, 24)) as person:
        await person.sees("/review check it")
        person.type("/review\n")
        await person.sees("c confirm", " 3 to review")
