import pytest

from harness.research.offline.passages import first_duplicates

CLAUSE = "The tenant shall return all keys to the landlord within 30 days of the end of this lease."


@pytest.mark.parametrize(
    "other", [CLAUSE, CLAUSE.upper(), CLAUSE.replace("this", "the"), CLAUSE.replace(" to", ", to")]
)
def test_near_duplicates_fold_into_the_first(other):
    assert first_duplicates(["Pets are welcome.", CLAUSE, other]) == [0, 1, 1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (CLAUSE, CLAUSE.replace("30", "60")),
        (CLAUSE.replace("30", "ten"), CLAUSE.replace("30", "twelve")),
        (CLAUSE, CLAUSE.replace("shall", "shall not")),
        (CLAUSE.replace("landlord", "Texas office"), CLAUSE.replace("landlord", "Ohio office")),
        (CLAUSE.replace("The tenant", "Émile"), CLAUSE.replace("The tenant", "Ann")),
        (
            "承租人在租赁期满之后应当把所有的钥匙交还给房东。",
            "承租人在租赁期满之后不应当把所有的钥匙交还给房东。",
        ),
    ],
)
def test_quotes_that_differ_in_a_number_a_name_or_a_negation_stay_apart(one, other):
    assert first_duplicates([one, other]) == [0, 1]


def test_thousands_of_variants_fold_into_one():
    names = ["".join(chr(97 + int(digit)) for digit in str(n)) + "son" for n in range(3000)]
    assert set(first_duplicates([f"{CLAUSE} It says {name}" for name in names])) == {0}
