from rich.cells import cell_len

from cockpit.cli.drawing import draw

ROWS = [["Step", "Source", "Q1"], ["S01", "租约.txt", "The lease was signed in May"]]


def test_columns_that_fit_are_as_wide_as_their_longest_text():
    assert list(draw(ROWS, 80)) == [
        "Step   Source     Q1",
        "─" * 45,
        "S01    租约.txt   The lease was signed in May",
    ]


def test_the_widest_column_is_wrapped_first():
    assert list(draw(ROWS, 34))[2:] == [
        "S01    租约.txt   The lease was",
        "                  signed in May",
    ]


def test_a_narrow_table_loses_no_character():
    lines = list(draw(ROWS, 16))
    assert max(map(cell_len, lines)) <= 16
    assert sorted("".join(lines).replace("─", "").replace(" ", "")) == sorted(
        "".join(ROWS[0] + ROWS[1]).replace(" ", "")
    )
