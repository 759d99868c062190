"""The CPU time of an offline run that puts 200 questions to 20 sources of 2,000 words.

The sources are the first agreements of `contractnli-dev`. The questions are made of their words,
drawn at random, and one in ten asks for a value.
"""

import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost

SOURCES, QUESTIONS = 20, 200
TYPES = ("date", "duration", "place", "money")


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    if shared is None:
        print("  not measured: this benchmark needs --shared")
        return
    (place / "sources").mkdir()
    text = ""
    for file in sorted((shared / "data/contractnli-dev/corpus").iterdir())[:SOURCES]:
        shutil.copy(file, place / "sources")
        text += file.read_text()
    draw, words = random.Random(0), sorted(set(re.findall("[a-z]{7,}", text)))
    with (place / "questions").open("w") as questions:
        for number in range(QUESTIONS):
            type = "" if number % 10 else f" [{draw.choice(TYPES)}]"
            first, second = draw.sample(words, 2)
            questions.write(f"What is said of {first} information and {second}?{type}\n")
    run = cost(*COCKPIT, "run", "@questions", "sources", "--no-ui", cwd=place)
    yield Figure("200 questions on 20 sources", run.cpu, "s", 10)
    yield Figure("peak memory", run.memory, "MB")
