from harness import Run


def test_a_spot_check_from_the_draw_to_its_bound(cockpit, project):
    (project / "docs").mkdir()
    for year in range(2000, 2008):
        (project / "docs" / f"{year}.txt").write_text(f"The lease was signed on 13 May {year}.")
    with Run.research("When was the lease signed? [date]", ["docs"], ask=["Who paid?"]) as run:
        run.start().wait()
        assert run.status().to_json()["accuracy"] == []
        assert "0 of 5 cells" in cockpit("spot-check", "Q1", "--size", "5").stdout
        first, *others = run.select("sampled")
    assert len(others) == 4
    assert "learns nothing until" in cockpit("set", first, "Q1", "1 April 1950").stdout
    sentence = "Q1: 4 of 5 cells drawn at random were right: at least 34% of this column is"
    assert sentence in cockpit("confirm", "sampled").stdout
    assert sentence in cockpit("status").stdout
    assert "Q1" not in cockpit("set", first, "Q2", "Ada").stdout
