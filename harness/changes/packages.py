"""Installed packages in a view that has a path of its own.

Some lead back to the project: a workspace's links, and Python's editable installs. They must lead
to the view instead, or a check would pass on the project's code and never run the step's.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def copy_link(link: Path, copy: Path, top: Path) -> None:
    """Copy a link so that it leads to the copy of its target, if that lies below `top`."""
    target = Path(os.path.normpath(link.parent / os.readlink(link)))
    copy.symlink_to(os.path.relpath(target, link.parent) if target.is_relative_to(top) else target)


def link_node_modules(folder: Path, copy: Path, top: Path) -> None:
    """Make a `node_modules` of links: to each real package, and to the copy of each workspace."""
    copy.mkdir()
    for entry in folder.iterdir():
        if entry.is_symlink():
            copy_link(entry, copy / entry.name, top)
        elif entry.is_dir() and (entry.name == ".bin" or entry.name.startswith("@")):
            link_node_modules(entry, copy / entry.name, top)
        else:
            (copy / entry.name).symlink_to(entry)


def editable_folders(environments: Iterable[Path], top: Path) -> list[Path]:
    """The folders in `top` from which these Python environments import editable installs."""
    folders: list[Path] = []
    for environment in environments:
        for site in environment.glob("lib/python*/site-packages"):
            for file in site.glob("*.pth"):
                folders += map(Path, re.findall(r"(?m)^/.*", os.fsdecode(file.read_bytes())))
            # Setuptools names each package in a module, where it cannot name their parent.
            for file in site.glob("__editable__*finder.py"):
                mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", os.fsdecode(file.read_bytes())))
                folders += (Path(package).parent for package in re.findall("'(/.*?)'", mapping))
    real = dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders)
    return [folder for folder in real if folder.is_relative_to(top)]
