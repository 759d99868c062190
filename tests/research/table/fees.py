"""A contract whose answers have caveats, working, rivals and rows, and a model that gives them."""

from tests.models.server import item, researcher

LONG = "Support covers " + "the pumps, the valves; the seals, " * 20 + "and the gaskets"
TEXT = f"""The rent is EUR 400 per month.

The licence is perpetual.

The lease starts on 14 February 2021 and runs for 18 months.

The law of Delaware applies to the lease.

The law of Texas applies to the garage.

Towing costs EUR 400 for each call.

Storage costs EUR 90.

{LONG}.

Cleaning is done weekly.
"""
QUESTIONS = [
    "What is the rent? [money]",
    "When does the licence end? [date]",
    "When does the lease end? [date]",
    "Which law applies? [place]",
    "What is charged? [rows: service, amount money]",
    "What is provided? [list]",
]


def reader(seen):
    if not seen.passages:
        return researcher(seen)

    def said(value, words, **more):
        return item(value, *seen.citing(words), **more)

    answers = [
        [said("400 EUR", "The rent", caveat="per month")],
        [said("", "perpetual", caveat="perpetual")],
        [said("2022-08-14", "18 months", working="2021-02-14 + 18 months")],
        [said("Delaware", "Delaware"), said("Texas", "Texas")],
        [
            said(
                "", "Towing", fields={"service": "towing", "amount": "400 EUR"}, caveat="each call"
            ),
            said("", "Storage", fields={"service": "storage", "amount": "99 EUR"}),
        ],
        [said(LONG, "Support covers"), said("cleaning", "Cleaning", caveat="weekly")],
    ]
    return {"answers": [{"question": f"Q{n}", "items": own} for n, own in enumerate(answers, 1)]}


def read(research, server):
    server.respond = reader
    run = research([TEXT], question=QUESTIONS[0], ask=QUESTIONS[1:])
    run.finish()
    return run
