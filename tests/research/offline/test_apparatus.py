"""A paper's references and affiliations answer nothing."""

import pytest

from harness.core.documents import Document
from harness.research.offline.apparatus import apparatus
from harness.research.offline.ranking import rank

PAPER = """Sleep at Hill School, Kent

Ann Lee and Bo Chen

1 Department of Melatonin Research, University of Oslo, Norway

Abstract

We gave melatonin to 40 pupils at Hill School, Kent.

{heading}

{entries}

Appendix A

The melatonin was kept cold (Lee et al., 2019).
"""


@pytest.mark.parametrize(
    "heading", ["References", "## 7. REFERENCES", "**Works cited**", "参考文献"]
)
@pytest.mark.parametrize(
    "entries",
    [
        "1. Okafor N, Diaz P. Melatonin for jet lag. Sleep. 2019;12(3):45-51.",
        "Okafor, N. (2019). Melatonin for\njet lag. Sleep, 12.\n\nDiaz, P. (2020). Melatonin.",
        "[1] N. Okafor, “Melatonin for jet lag,” Sleep, 2019.",
        "[1] 王明. Melatonin 与时差[J]. 睡眠, 2019, 12(3): 45-51.",
    ],
)
def test_only_the_papers_own_words_are_quoted(heading, entries):
    text = PAPER.format(heading=heading, entries=entries)
    hits = rank("Was melatonin given?", [Document(text)], [()])
    assert {text[hit.start : hit.end] for hit in hits} == {
        "We gave melatonin to 40 pupils at Hill School, Kent.",
        "The melatonin was kept cold (Lee et al., 2019).",
    }


@pytest.mark.parametrize(
    "text",
    [
        "Lease\n\n1.2 References\n\nReferences to the Act are to the Housing Act 2004.\n",
        "Ann Lee\n\nUniversity of Oslo, Norway\n\nReferences\n\nBo Chen, my manager since 2019.\n",
        "Lease\n\nReferences\n\nThe rent is in Part B, as fixed on 1 May 2019.\n",
        "Lease\n\nAbstract\n\nReferences\n\nReferences to Part B. are to the Act of 2004.\n",
        "Deed\n\n3. References\n\nLee et al. shall pay from 10:00-12:00 on 1 May 2019.\n",
        "Ann Lee\n\nReferences\n\nDr B. Chen, my manager since 2019.\n",
        "Invoice\n\nDepartment of Physics, University of Oslo\n\nTotal: 40 EUR\n",
    ],
)
def test_other_sources_are_searched_whole(text):
    assert apparatus(Document(text)) == ()
