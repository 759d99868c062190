import pytest

from harness.core.documents import Document
from harness.research.offline.terms import is_foreign

LANGUAGES = [
    ("Why did the pump fail?", "The pump failed because it was old and had not been oiled."),
    ("水泵为什么坏了？", "水泵因为生锈而损坏，已经报告给 Acme 公司。"),
    ("なぜポンプは壊れたのですか？", "ポンプは錆のために壊れました。"),
    ("Pourquoi la pompe est-elle cassée ?", "La pompe est vieille et elle a rouillé dans le hall."),
    ("Warum ist die Pumpe kaputt?", "Die Pumpe ist alt und wurde nicht mit dem Öl versorgt."),
    ("Почему сломался насос?", "Насос сломался из-за ржавчины."),
]


@pytest.mark.parametrize(("question", "own"), LANGUAGES)
def test_a_question_is_foreign_to_every_language_but_its_own(question, own):
    assert [text for _, text in LANGUAGES if not is_foreign(question, [Document(text)])] == [own]


@pytest.mark.parametrize(("question", "_"), LANGUAGES)
def test_one_source_in_the_language_of_the_question_is_enough(question, _):
    assert not is_foreign(question, [Document(text) for _, text in LANGUAGES])


@pytest.mark.parametrize(
    ("question", "texts"),
    [("pump failure", [LANGUAGES[0][1]]), ("404", ["水泵坏了。"]), ("Why?", ["1 2"]), ("Why?", [])],
)
def test_in_doubt_a_question_is_not_foreign(question, texts):
    assert not is_foreign(question, [Document(text) for text in texts])
