"""A run with one small scan among its sources, which tesseract reads in a worker process."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

from PIL import Image, ImageDraw, ImageFont

from harness import Run, Settings
from tests.haul.evidence import Witness
from tests.haul.process import CACHE
from tests.haul.promises import PROMISES
from tests.haul.scene import QUESTION, Scene, write_sources

HAS_TESSERACT = shutil.which("tesseract") is not None
_SCAN, _LINE = "part01.png", "The pump did fail when the valve stuck."
_READ_AGAIN = "read-again"  # A file beside the run's folder, which marks a worker with no cause.


class ScanWitness(Witness):
    """Also sees a worker start after the scan's text has been cached."""

    def __call__(self, event, path):
        super().__call__(event, path)
        place = self.log.parent
        if event == "subprocess.Popen" and any((place / CACHE).glob(f"*/{'?' * 64}")):
            (place / _READ_AGAIN).touch()


def a_scan_is_recognised_once(life):
    if (life.scene.folder.parent / _READ_AGAIN).exists():
        yield "the scan's text was cached, and it was sent to a worker again"
    step = life.after.step_of(_SCAN)
    if step.state == "failed":
        yield f"the scan failed: {step.reason}"
    if step.state == "done":
        with Run.open(life.scene.folder) as run:
            cell = run.row(step.id).cells[0]
        if not cell.by_ocr or cell.findings[0].quote != _LINE:
            yield f"the scan is done, and its cell holds {cell.text!r}"


class Scanning(Scene):
    promises = (*PROMISES, a_scan_is_recognised_once)

    def text_of(self, source):
        return _LINE if source == _SCAN else super().text_of(source)


@contextmanager
def scan(place, rng, size=12):
    scene = Scanning.at("scan", place, rng)
    scene = replace(scene, witness=ScanWitness(**vars(scene.witness)))
    first, *others = write_sources(scene.project, size)
    (scene.project / first).unlink()
    picture = Image.new("L", (900, 160), "white")
    ImageDraw.Draw(picture).text((40, 50), _LINE, font=ImageFont.load_default(40), fill="black")
    picture.save(scene.project / _SCAN)
    Run.research(
        QUESTION,
        [_SCAN, *others],
        settings=Settings(jobs=scene.jobs, order="given"),
        folder=scene.folder,
        root=scene.project,
    ).close()
    yield scene
