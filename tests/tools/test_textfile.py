from contextlib import suppress

import pytest

from harness.changes.text import TextFile
from harness.core.errors import CockpitError

TEXT = "# Réglages généraux du café, à vérifier\ntimeout = 30\nretries = 3\n"
FORMS = [
    ("", "utf-8"),
    ("\ufeff", "utf-8"),
    ("\ufeff", "utf-16-le"),
    ("\ufeff", "utf-16-be"),
    ("\ufeff", "utf-32-le"),
    ("", "cp1252"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_a_change_keeps_the_encoding_the_mark_and_the_line_ends(mark, encoding, end):
    def saved(text):
        return (mark + text.replace("\n", end)).encode(encoding)

    file, wanted = TextFile.parse(saved(TEXT)), TEXT.replace("30\n", "5\nwait = 1\n")
    assert file.edited("30\nretries", "5\nwait = 1\nretries").data == saved(wanted)
    assert file.rewritten(file.plain.replace("30\n", "5\nwait = 1\n")) == saved(wanted)


def test_mixed_line_ends_stay_as_they_were():
    file = TextFile.parse(b"a\r\nb\nc\r\nd\r\nlast")
    assert file.edited("b", "b\nx").data == b"a\r\nb\nx\nc\r\nd\r\nlast"
    assert file.edited("\nc", "\nC").data == b"a\r\nb\nC\r\nd\r\nlast"
    assert file.edited("\nd", "").data == b"a\r\nb\nc\r\nlast"
    assert file.rewritten("a\nb\nc\nD\nlast") == b"a\r\nb\nc\r\nD\r\nlast"


@pytest.mark.parametrize(("old", "cause"), [("b", "is not in it"), ("aa", "more than once")])
def test_an_edit_needs_exactly_one_place(old, cause):
    with pytest.raises(CockpitError, match=cause):
        TextFile.parse(b"aaa").edited(old, "x")


def test_a_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(CockpitError, match="has no '配'"):
        TextFile.parse(TEXT.encode("cp1252")).edited("30", "配")


def test_an_ascii_file_takes_new_characters_as_utf_8():
    assert TextFile.parse(b"name = x\n").edited("x", "é配").data == "name = é配\n".encode()


@pytest.mark.parametrize("text", ["name=Café", "año=1", "© 2020 X", "aþb", "aðb", "aõb", "aÐb"])
def test_whatever_is_guessed_a_windows_1252_file_gets_the_right_bytes_or_none(text):
    file, written = TextFile.parse(f"{text}\nx = ?\n".encode("cp1252")), ""
    for character in [*bytes(range(128, 256)).decode("cp1252", "ignore"), *"čłşжก"]:
        if character in file.text and character not in text:
            continue  # It is how `read` shows one of the file's own bytes.
        with suppress(CockpitError):
            data = file.edited("?", character).data
            assert data.decode("cp1252") == f"{text}\nx = {character}\n"
            written += character
    assert "€" in written


def test_a_doubtful_character_is_refused_by_name_in_a_rewrite_too():
    file = TextFile("año\n", "cp1252", is_guessed=True)
    assert file.rewritten("año è\n") == "año è\n".encode("cp1252")
    file = TextFile("Café\n", "Windows-1257", is_guessed=True)
    with pytest.raises(CockpitError, match="do not agree on 'ø'"):
        file.rewritten("Café ø\n")


def test_a_file_in_another_script_takes_new_letters_of_it():
    text = "# Настройки сервера для работы с базой данных\nname = x\n"
    edited = TextFile.parse(text.encode("cp1251")).edited("x", "ёж")
    assert edited.data == text.replace("x", "ёж").encode("cp1251")


@pytest.mark.parametrize(
    ("top", "encoding"),
    [
        ("#!/usr/bin/python\n# -*- coding: latin-1 -*-", "latin-1"),
        ("# coding: cp1252\n# año", "cp1252"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', "latin-1"),
        ('<!doctype html>\n<meta charset="windows-1252">', "cp1252"),
        ("# coding: latin-1\n# saved since in UTF-8: déjà vu", "utf-8"),
        ("# coding: nonsense", "utf-8"),
        ("page = '<meta charset=\"windows-1252\">'", "utf-8"),
    ],
)
def test_a_file_is_written_in_the_encoding_that_it_declares(top, encoding):
    edited = TextFile.parse(f"{top}\nv = 0\n".encode(encoding)).edited("v = 0", "v = è")
    assert edited.data == f"{top}\nv = è\n".encode(encoding)
