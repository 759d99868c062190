"""Makes the manual's pictures from the real app: the demo, and each walk-through's run."""

import asyncio
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from cockpit import demo
from cockpit.tui.app import Cockpit
from harness import Run, Settings

DOCS = Path(__file__).parent


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.05)


async def while_steering(run: Run) -> str:
    app = Cockpit(run)
    app.title = "cockpit demo"
    async with app.run_test(size=(112, 30)) as pilot:
        await until(lambda: app.run_screen and app.run_screen.frame)
        await pilot.press(*"skip marketing")
        # The pace leaves a rest after each step, in which the picture is taken.
        await until(lambda: run.status(steps=False).counts["done"] >= 7)
        await pilot.pause(0.8)
        return app.export_screenshot(simplify=True)


async def after_keys(run: Run, title: str, keys: list[str], rows: int) -> str:
    app = Cockpit(run)
    async with app.run_test(size=(112, rows)) as pilot:
        await until(lambda: app.run_screen and app.run_screen.frame)
        for key in keys:
            await pilot.press(key)
            await pilot.pause(0.8)
        return app.export_screenshot(title=title, simplify=True)


def self_contained(svg: str) -> str:
    """Rich links to a font on the web, and names its classes after a checksum."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = re.sub(r"\s*<!--.*?-->", "", svg)
    svg = svg.replace("Fira Code,", 'Menlo, "DejaVu Sans Mono", Consolas,')
    # These fonts are a little narrower than Rich's, and not every viewer stretches text to fit.
    svg = svg.replace("font-size: 20px", "font-size: 20.26px")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return re.sub(r"terminal-\d+", "screen", svg)


def demo_picture() -> str:
    with tempfile.TemporaryDirectory() as folder:
        run = demo.research(Settings(pace=demo.PACE), Path(folder) / "run")
        run.steer("prioritize safety, skip S05 and S07", at=4)
        run.start(attended=True)
        try:
            return asyncio.run(while_steering(run))
        finally:
            run.stop()
            run.wait()


def walk_through_picture(page: str, title: str, keys: list[str], rows: int) -> str:
    """Run a page's first two blocks, which make its files and its run, then press the keys."""
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    cockpit = f'cockpit() {{ {shlex.quote(sys.executable)} -m cockpit "$@"; }}\n'
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", "-c", cockpit + blocks[0] + blocks[1]], cwd=folder)
        [database] = Path(folder).glob(".cockpit/*/cockpit.db")
        with Run.open(database.parent) as run:
            return asyncio.run(after_keys(run, title, keys, rows))


def main() -> None:
    to_a_date = ["shift+tab", "3", "z", "right", "down"]
    to_the_second_diff = ["shift+tab", "2", "a"]
    pictures = {
        "screen.svg": demo_picture(),
        "table.svg": walk_through_picture("first-table.md", "cockpit run", to_a_date, 21),
        "change.svg": walk_through_picture("first-change.md", "cockpit do", to_the_second_diff, 27),
    }
    for name, svg in pictures.items():
        (DOCS / name).write_text(self_contained(svg), encoding="utf-8")


if __name__ == "__main__":
    main()
