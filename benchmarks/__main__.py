"""Measure the product against its targets: python -m benchmarks [NAME...] [--shared PATH]

Figures are compared within one run, since machines are noisy. The exit code is 1 if a target is
missed. Files go under $TMPDIR, which should be a real disk: on a tmpfs a commit costs nothing.
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "step",
    "scale",
    "table",
    "questions",
    "resume",
    "startup",
    "latency",
    "pdfs",
    "large",
    "screen",
    "screening",
    "models",
    "caching",
    "batches",
    "isolation",
    "jobs",
    "skimming",
    "growth",
)


def run(name: str, shared: Path | None) -> bool:
    """Print a benchmark's figures, and say whether all is well."""
    with tempfile.TemporaryDirectory(prefix=f"bench-{name}-") as folder:
        place = Path(folder).resolve()
        os.environ.update(
            XDG_CACHE_HOME=str(place / "cache"), XDG_CONFIG_HOME=str(place / "config")
        )
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
        (place / "work").mkdir()
        met = True
        for figure in module.figures(place / "work", shared):
            print(figure, flush=True)
            met &= not figure.missed
        return met


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument(
        "--shared",
        type=lambda path: Path(path).resolve(),
        help="a folder with tools/peer-steps and the sets in data/; without it, `step` has"
        " no peer to compare with, `pdfs` makes up its files "
        "and `skimming` and `questions` measure nothing",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}; there are {', '.join(NAMES)}")
    if options.shared and not options.shared.is_dir():
        parser.error(f"{options.shared} is not a folder")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed package has its bytecode, whatever this shell says about writing it.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode)
        failed = [name for name in options.names or NAMES if not run(name, options.shared)]
    if failed:
        print(f"\nShort of a target: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
