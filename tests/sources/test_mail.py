"""Messages and archives are read with the files inside them."""

import struct
from email.message import EmailMessage

import pytest

from harness.core.documents import Unreadable
from harness.sources.limits import MAX_PARTS
from harness.sources.mail import read_mail
from tests.sources.files import paragraphs, pdf, place, zipped

DATE = "Tue, 12 Mar 2024 09:14:00 +0100"
FREE, END = 0xFFFFFFFF, 0xFFFFFFFE


def message(subject, text, **options):
    mail = EmailMessage()
    mail["From"], mail["Date"], mail["Subject"] = "Zoë <z@example.org>", DATE, subject
    mail.set_content(text, **options)
    return mail


@pytest.mark.parametrize("name", ["a.eml", "1710231240.host"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
async def test_a_message_gives_its_headers_and_its_decoded_body(convert, name, cte):
    mail = message("Café", "W każdą środę.", cte=cte, charset="iso-8859-2")
    document = await convert(name, bytes(mail))
    assert paragraphs(document) == [
        "From: Zoë <z@example.org>",
        f"Date: {DATE}",
        "Subject: Café",
        "W każdą środę.",
    ]
    assert [place(document, word) for word in ("Café", "środę")] == ["headers", "body"]


async def test_the_html_of_a_message_is_read_in_place_of_its_plain_twin(convert):
    mail = message("Terms", "In 3060 days.")
    mail.add_alternative("In <s>30</s>60 days.", subtype="html")
    assert paragraphs(await convert("a.eml", bytes(mail)))[3:] == ["In 60 days."]


async def test_attachments_and_forwarded_messages_are_cited_by_name(convert):
    first = message("Quote", "Attached.")
    first.add_attachment(pdf(["It costs 40."]), "application", "pdf", filename="quote.pdf")
    mail = message("Fwd", "See below.")
    mail.add_attachment(first)
    mail.add_attachment(bytes(range(256)), "audio", "mpeg", filename="call.mp3")
    document = await convert("a.eml", bytes(mail))
    assert place(document, "costs") == 'forwarded message "Quote", attachment "quote.pdf", page 1'
    assert document.gaps == '1 attachment not read (attachment "call.mp3"): its format is unknown'


async def test_a_message_that_was_cut_short_says_so(convert):
    mail = message("Quote", "Attached.")
    mail.add_attachment("Words. " * 99, filename="a.txt")
    assert (await convert("a.eml", bytes(mail)[:-200])).gaps == "1 damaged or missing part not read"


async def test_a_mailbox_numbers_its_messages(convert):
    separator = b"From z@example.org Tue Mar 12 09:14:00 2024\n"
    mails = [message("A", "One.\n\n>From here on."), message("B", "Two.")]
    document = await convert("a.mbox", b"\n".join(separator + bytes(mail) for mail in mails))
    assert "From here on." in paragraphs(document)
    assert place(document, "Two.") == "message 2, body"


async def test_a_saved_page_uses_its_stylesheets_and_quotes_none(convert):
    page = message("Camp", "<h1>Fees</h1><p class=old>€20<p>€24", subtype="html")
    page.add_related(".old { display: none }", subtype="css", disposition="inline")
    page.add_related(bytes(900), "font", "woff2", disposition="inline")
    document = await convert("a.mhtml", bytes(page))
    assert (paragraphs(document)[3:], document.gaps) == (["Fees", "€24"], "")
    assert place(document, "€24") == 'heading "Fees"'


def compound_file(root):
    """A compound file of nested dicts. Each stream is short, so all lie in the mini stream."""
    entries, mini, chain = [], bytearray(), []

    def add(name, content):
        entry = {"name": name, "kind": 1, "next": FREE, "child": FREE, "start": END, "size": 0}
        entries.append(entry)
        index = len(entries) - 1
        if isinstance(content, dict):
            for child in [add(*item) for item in content.items()]:
                entries[child]["next"], entry["child"] = entry["child"], child
        else:
            blocks = -(-len(content) // 64)
            entry.update(kind=2, start=len(chain), size=len(content))
            chain.extend([*range(len(chain) + 1, len(chain) + blocks), END])
            mini.extend(content.ljust(blocks * 64, b"\0"))
        return index

    def table(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).ljust(512, b"\xff")

    def record(name, kind, next, child, start, size):
        raw = f"{name}\0".encode("utf-16-le")
        fields = struct.pack("<HBB3I36xIQ", len(raw), kind, 1, FREE, next, child, start, size)
        return raw.ljust(64, b"\0") + fields

    add("Root Entry", root)
    # Sector 0 is the allocation table, 1 the mini table, 2 to 9 the directory, 10 on the data.
    entries[0].update(kind=5, start=10, size=len(mini))
    directory = b"".join(record(**entry) for entry in entries).ljust(8 * 512, b"\0")
    sectors = -(-len(mini) // 512)
    allocation = [0xFFFFFFFD, END, *range(3, 10), END, *range(11, 10 + sectors), END]
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 2, 0, 4096, 1, 1, END, 0, 0
    )
    start = header.ljust(512, b"\xff") + table(allocation) + table(chain) + directory
    return start + mini.ljust(sectors * 512, b"\0")


def properties(header_size, values):
    index, streams = bytes(header_size), {}
    for number, value in values.items():
        kind, data = (0x1F, value.encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
        index += struct.pack("<HH4xQ", kind, number, len(data))
        streams[f"__substg1.0_{number:04X}{kind:04X}"] = data
    return streams | {"__properties_version1.0": index}


async def test_an_outlook_message_is_read_with_all_that_it_holds(convert):
    forwarded = properties(24, {0x37: "Older", 0x1013: b"In <s>30</s>60 days."})
    root = properties(32, {0x37: "Lift", 0xC1F: "z@example.org", 0x1000: "It is shut."}) | {
        "__attach_version1.0_#00000000": properties(8, {0x3707: "a.txt", 0x3701: b"Use stairs."}),
        "__attach_version1.0_#00000001": properties(8, {}) | {"__substg1.0_3701000D": forwarded},
        "__attach_version1.0_#00000002": properties(8, {0x3707: "linked.doc"}),
    }
    document = await convert("a.msg", compound_file(root))
    assert paragraphs(document)[:3] == ["From: <z@example.org>", "Subject: Lift", "It is shut."]
    assert place(document, "stairs") == 'attachment "a.txt", line 1'
    assert place(document, "In 60 days") == 'forwarded message "Older", body'
    assert document.gaps == "1 attachment not read"


async def test_an_archives_members_are_cited_by_name(convert):
    members = {"docs/": "", "__MACOSX/._a": b"\0\5", "b.zip": zipped({"c.txt": "One.\nTwo."})}
    document = await convert("a.zip", zipped(members))
    assert place(document, "Two") == 'member "b.zip", member "c.txt", line 2'
    assert not document.gaps


def patched(members, offset, value):
    """An archive with a field changed in its first member's directory entry."""
    data = bytearray(zipped(members))
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + offset, value)
    return bytes(data)


@pytest.mark.parametrize(("offset", "fault"), [(8, "encrypted"), (16, "damaged")])
async def test_a_bad_member_is_counted_and_the_rest_are_read(convert, offset, fault):
    document = await convert("a.zip", patched({"a.txt": "Lost.", "b.txt": "Kept."}, offset, 1))
    assert (document.text, document.gaps) == ("Kept.", f"1 {fault} member not read")


async def test_an_archive_that_is_locked_or_past_a_limit_is_refused(convert):
    for data, reason in [
        (patched({"a": "b"}, 8, 1), "it needs a password"),
        (patched({"a": "b"}, 24, 2_000_000_000), "it unpacks to more than 1 GB"),
        (zipped(dict.fromkeys(map(str, range(MAX_PARTS + 1)), "")), "more than 10,000 files"),
    ]:
        with pytest.raises(Unreadable, match=reason):
            await convert("a.zip", data)


def test_attachments_past_the_limit_are_counted_as_not_read(monkeypatch):
    monkeypatch.setattr("harness.sources.layout.draft.MAX_PARTS", 2)
    mail = message("Logs", "See these.")
    for number in range(5):
        mail.add_attachment("The pump failed.", filename=f"{number}.txt")
    assert read_mail(mail.as_bytes()).gaps == "3 attachments not read"
