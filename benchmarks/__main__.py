"""Measure the product against its targets: python -m benchmarks [NAME...] [--shared PATH]

Figures are compared within one run, since machines are noisy. The exit code is 1 if a target is
missed. Files go under $TMPDIR, which should be a real disk: on a tmpfs a commit costs nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

MEASURED = ("step", "scale", "resume", "startup", "latency", "pdfs", "large", "screen")
STANDALONE = ("models",)  # These print for themselves, and have flags of their own.


def run(name: str, shared: Path | None) -> bool:
    """Print a benchmark's figures, and say whether all is well."""
    with tempfile.TemporaryDirectory(prefix=f"bench-{name}-") as folder:
        place = Path(folder).resolve()
        os.environ.update(
            XDG_CACHE_HOME=str(place / "cache"), XDG_CONFIG_HOME=str(place / "config")
        )
        if name in STANDALONE:
            print(f"\n{name}", flush=True)
            return not subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__}", flush=True)
        (place / "work").mkdir()
        met = True
        for figure in module.figures(place / "work", shared):
            print(figure, flush=True)
            met &= not figure.missed
        return met


def main() -> int:
    known = (*MEASURED, *STANDALONE)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument(
        "--shared",
        type=lambda path: Path(path).resolve(),
        help="a folder with tools/peer-steps and data/contractnli-raw; without it, `step` has"
        " no peer to compare with and `pdfs` makes up its files",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; there are {', '.join(known)}")
    if options.shared and not options.shared.is_dir():
        parser.error(f"{options.shared} is not a folder")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed package has its bytecode, whatever this shell says about writing it.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode)
        failed = [name for name in options.names or known if not run(name, options.shared)]
    if failed:
        print(f"\nShort of a target: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
