from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.gate.effects import Call, Command, Read, Spend, Unknown, Write
from harness.gate.grants import Grant, narrowest

ROOT = Path("/project [1]")


def covers(text, effect, source="", root=ROOT):
    return any(grant.covers(effect) for grant in Grant.parse(text).for_step(root, source))


@pytest.mark.parametrize(
    ("glob", "path", "covered"),
    [
        ("*.json", "a.json", True),
        ("*.json", "sub/a.json", False),
        ("**/*.json", "a.json", True),
        ("**/*.json", "sub/deep/a.json", True),
        ("./conf/", "conf/sub/a", True),
        ("conf/**", "conf-old/a", False),
        ("**", "/elsewhere/a", False),
        ("../elsewhere/*", "/elsewhere/a", True),
        ("*/../../**", "/elsewhere/a", False),
        ("**", ".gitignore", True),
        ("**", ".git/hooks/pre-commit", False),
        ("**", "sub/.GIT/config", False),
        (".g*/config", ".git/config", False),
        ("*", ".git", False),
        ("*.{md,txt}", "a.txt", True),
        ("*.{md,txt}", "a.py", False),
        ("{docs,src/lib}/", "src/lib/a", True),
        ("{*,.g*}/config", ".git/config", False),
        ("[{]a,b}", "{a,b}", True),
        ("[{]a,b}", "a", False),
        ("{1..3}", "2", False),
        (".git/info/exclude", ".git/info/exclude", True),
    ],
)
def test_a_paths_glob_covers_what_it_spells_and_no_more(glob, path, covered):
    assert covers(f"write:{glob}", Write(ROOT / path)) is covered


def test_braces_in_a_real_name_are_plain_text(tmp_path):
    (tmp_path / "{a,b}").mkdir()
    assert covers("write:{a,b}/*", Write(tmp_path / "{a,b}/x"), root=tmp_path)
    assert not covers("write:{a,b}/*", Write(tmp_path / "a/x"), root=tmp_path)
    assert covers("write:{file}.{new,old}", Write(ROOT / "{a,b}.new"), "{a,b}")
    assert not covers("write:{file}.{new,old}", Write(ROOT / "a.new"), "{a,b}")


@pytest.mark.parametrize(
    ("glob", "cause"), [("{a,b}" * 40, "over 1,000 alternatives"), ("{src,}/**", "by itself")]
)
def test_braces_that_give_too_much_are_refused(glob, cause):
    with pytest.raises(UsageError, match=cause):
        Grant.parse(f"write:{glob}")


def test_a_grant_answers_its_own_kind_only():
    assert not covers("read:**", Write(ROOT / "a"))
    assert not covers("write:**", Read(ROOT / ".env"))
    assert not covers("tool:*", Write(ROOT / "a"))
    assert not covers("tool:*", Command("ls", confined=False))
    assert not covers("net:*", Call("post", "https://a.test"))


def test_file_stands_literally_for_the_steps_source():
    assert covers("write:{file}", Write(ROOT / "a*.json"), "a*.json")
    assert not covers("write:{file}", Write(ROOT / "ab.json"), "a*.json")
    assert covers("write:{file}", Write(ROOT / "~/a"), "~/a")
    assert not covers("write:{file}**", Write(ROOT / "a"), "")
    assert covers("shell:fmt {file}", Command("fmt 'a b*'", confined=False), "a b*")
    assert not covers("shell:fmt {file}", Command("fmt 'a bc'", confined=False), "a b*")


def test_a_link_in_the_project_does_not_widen_a_grant_but_one_that_leads_to_it_is_followed(
    tmp_path,
):
    root, outside = tmp_path / "project", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    (root / "out").symlink_to(outside)
    (tmp_path / "alias").symlink_to(root)
    assert not covers("write:out/*", Write(outside / "a"), root=root)
    assert not covers(f"write:{tmp_path}/alias/out/*", Write(outside / "a"), root=root)
    assert covers(f"write:{tmp_path}/alias/*", Write(root / "a"), root=root)


@pytest.mark.parametrize(
    "rest", ["; id", "&& id", "| id", "& id", "> a", "< a", "$(id)", "`id`", "\nid", "$HOME"]
)
def test_a_wildcard_never_matches_a_shell_operator(rest):
    assert covers("shell:git status*", Command("git status --short", confined=False))
    assert not covers("shell:git status*", Command(f"git status {rest}", confined=False))
    assert covers(f"shell:git * {rest}", Command(f"git status {rest}", confined=False))


@pytest.mark.parametrize(
    ("grant", "effect", "covered"),
    [
        ("net:a.test", Call("GET", "https://A.test:8443/x"), True),
        ("net:https://a.test/", Call("GET", "https://a.test/x"), True),
        ("net:a.test:443", Call("GET", "https://a.test/x"), True),
        ("net:a.test:81", Call("GET", "http://a.test:82/x"), False),
        ("net:a.test", Call("GET", "https://a.test.b.test"), False),
        ("net:*.a.test", Call("GET", "https://api.a.test"), True),
        ("net:*.a.test", Call("GET", "https://b.test/.a.test"), False),
        ("net:bücher.test", Call("GET", "https://xn--bcher-kva.test"), True),
        ("net-write:a.test", Call("GET", "https://a.test"), True),
        ("net-write:[::1]:9", Call("PUT", "http://[::1]:9"), True),
        ("spend:50k", Spend(50_000), True),
        ("spend:50,000", Spend(50_001), False),
        ("tool:time.*", Unknown("time.now"), True),
        ("tool:time.now", Unknown("time.now2"), False),
    ],
)
def test_hosts_amounts_and_tools_are_matched_whole(grant, effect, covered):
    assert covers(grant, effect) is covered


@pytest.mark.parametrize(
    "text",
    ["", "write", "write: ", "all:*", "spend:lots", "spend:-1", "net:a.test/api", "net:a.test:x"],
)
def test_a_malformed_grant_is_refused_with_the_right_form(text):
    with pytest.raises(UsageError, match="is not a grant"):
        Grant.parse(text)


NAMES = st.lists(st.sampled_from([*"ab*?[]!~ ;$'", "{file}"]), min_size=1, max_size=4).map("".join)


@given(NAMES, NAMES)
def test_the_offered_grant_covers_the_request_and_no_other(name, other):
    offer = narrowest(Write(ROOT / name), ROOT)
    assert covers(offer, Write(ROOT / name))
    assert covers(offer, Write(ROOT / other), "a") is (name == other)
    offer = narrowest(Command(f"x{name}x", confined=False), ROOT)
    assert covers(offer, Command(f"x{name}x", confined=False))
    assert covers(offer, Command(f"x{other}x", confined=False), "a") is (name == other)
