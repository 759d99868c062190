"""A paper's references are not sent to a model."""

import pytest

BODY = "".join(f"The pump failed at station {n}.\n\n" for n in range(300))
PAPER = f"""Pumps\n\nDepartment of Physics, University of Oslo\n\nAbstract\n\n{BODY}References

1. Okafor N. Why the pump failed. Pumps. 2019;12(3):45-51.

Funding

The Pump Trust paid for it in 2020.
"""


@pytest.mark.parametrize("skim", [False, True])
@pytest.mark.parametrize(
    ("question", "is_sent"), [("Why did the pump fail?", False), ("Whom does it cite?", True)]
)
def test_references_go_only_with_a_question_about_them(research, server, question, is_sent, skim):
    research([PAPER], question=question, skim=skim, budget="500k").finish()
    sent = "\n".join(seen.source for seen in server.readings)
    assert ("Okafor" in sent) == is_sent
    assert skim or ("University of Oslo" in sent and "Pump Trust" in sent)


def test_a_contracts_clause_of_that_name_is_sent(research, server):
    clause = "The rent is that in Part B, as fixed on 1 May 2019."
    research([f"Lease\n\n1.2 References\n\n{clause}\n"]).finish()
    assert clause in server.readings[0].source
