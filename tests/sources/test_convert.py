"""The cache, the size limit and users' converters."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.core.documents import Unreadable
from harness.core.folder import cache_folder
from harness.sources.convert import Converter
from harness.sources.limits import MAX_BYTES, check_size
from tests.sources.files import pdf, place

DATA = pdf(["First page."], [], ["Third page."])


@pytest.fixture
def without_workers(tmp_path):
    executor = ThreadPoolExecutor()
    executor.shutdown()
    return Converter({}, tmp_path, executor).convert


async def test_small_text_needs_no_worker_and_no_cache(without_workers):
    assert (await without_workers("a.md", b"One sentence.")).text == "One sentence."
    assert not cache_folder().exists()


async def test_the_same_content_is_converted_once(convert, without_workers):
    assert await convert("a.pdf", DATA) == await without_workers("copy.pdf", DATA)


async def test_a_damaged_cache_only_costs_time(convert, without_workers):
    document = await convert("a.pdf", DATA)
    [entry] = cache_folder().iterdir()
    entry.write_bytes(entry.read_bytes()[:-6] + bytes(6))
    assert await convert("a.pdf", DATA) == document
    assert await without_workers("a.pdf", DATA) == document


async def test_an_unwritable_cache_only_costs_time(convert):
    cache_folder().write_text("in the way")
    assert "Third page." in (await convert("a.pdf", DATA)).text


def test_a_file_past_the_limit_is_refused():
    check_size(MAX_BYTES)
    with pytest.raises(Unreadable, match="larger than 500 MB"):
        check_size(MAX_BYTES + 1)


@pytest.mark.parametrize("command", ["cat", "cat {file}", "cat < {file} | cat"])
async def test_a_command_is_given_a_copy_and_its_output_is_the_text(tmp_path, workers, command):
    converter = Converter({".DOC": command}, tmp_path, workers)
    assert converter.command_for("http://h/a.doc?x") == command
    assert converter.command_for("a.docx") is None
    document = await converter.convert("it's $(odd).Doc", b"One.\fTwo.\f")
    assert (place(document, "Two"), document.gaps) == ("page 2", "")


async def test_a_commands_output_is_cached_for_that_command(tmp_path, workers):
    for word in ("one", "one", "two"):
        converter = Converter({"pdf": f"echo {word} | tee -a calls #"}, tmp_path, workers)
        assert (await converter.convert("a.pdf", DATA)).text == f"{word}\n"
    assert (tmp_path / "calls").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("command", "reason"),
    [("echo bad page >&2; exit 3 #", "failed with code 3: bad page"), ("true", "printed no text")],
)
async def test_a_failed_command_gives_its_reason(tmp_path, workers, command, reason):
    with pytest.raises(Unreadable, match=reason):
        await Converter({"doc": command}, tmp_path, workers).convert("a.doc", b"x")
