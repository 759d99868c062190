from harness.core.memo import Memo


def test_a_memo_never_holds_more_than_its_room():
    memo = Memo(10)
    memo.keep("a", 1, 5)
    memo.keep("b", 2, 5)
    memo.keep("huge", 3, 11)
    assert [memo.get(key) for key in ("a", "b", "huge")] == [1, 2, None]
    memo.keep("c", 4, 1)
    assert [memo.get(key) for key in "abc"] == [None, None, 4]
