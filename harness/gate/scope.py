"""Looking up what the rules need to know about one effect, and no more than that."""

import os
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from harness.core import patterns
from harness.core.folder import DATABASE, HOME, cache_folder, settings_folder
from harness.core.plan import Plan
from harness.gate import hosts, paths
from harness.gate.effects import Call, Effect, Read, Write
from harness.gate.grants import matches_path
from harness.gate.rules import Scope, within
from harness.sources.listing.find import is_url


def real_effects(effect: Effect, root: Path) -> list[Effect]:
    """The effect on real paths. A write at a link may change it or its target, so both count."""
    match effect:
        case Read(path):
            return [Read(paths.resolve(path, root))]
        case Write(path):
            path = root / path
            link = [paths.resolve(path.parent, root) / path.name] if os.path.islink(path) else []
            return [Write(real) for real in (*link, paths.resolve(path, root))]
    return [effect]


def scope_for(effect: Effect, known: Scope, plan: Plan, source: str) -> Scope:
    """Add to `known` what this effect needs: the named sources or hosts, or protected folders."""
    match effect:
        case Read(path) if not within(path, known.root):
            # The step's own source is taken as it is spelled: if it is a link that was found in a
            # folder, the user has not named what it points at.
            own = os.path.normpath(known.root / source) == str(path)
            named = own or _named_sources(plan.names, known.root).contains(path)
            return replace(known, sources=(path,) if named else ())
        case Write(path):
            runs = tuple(folder for folder in (path, *path.parents) if is_run_folder(folder))
            return replace(known, runs=runs, settings=(*known.settings, *own_folders()))
        case Call():
            texts = (plan.goal, *plan.guidance, *(question.text for question in plan.questions))
            named_hosts = hosts.named_in("\n".join(texts))
            named_hosts |= _named_sources(plan.names, known.root).hosts
            if own_host := hosts.address(source):
                named_hosts.add(str(own_host))
            return replace(known, hosts=named_hosts | known.hosts)
    return known


@lru_cache(maxsize=1)
def service_hosts(find: tuple[str, ...]) -> frozenset[str]:
    """The hosts of these search services, which count as named by the user."""
    if not find:
        return frozenset()
    from harness.sources.search.catalog import services

    return frozenset(str(hosts.address(service.address)) for service in services(find))


def is_run_folder(folder: Path) -> bool:
    return folder.parent.name == HOME or os.path.lexists(folder / DATABASE)


def own_folders() -> tuple[Path, ...]:
    """The cockpit's settings and cache folders, and the targets of links among the settings."""
    settings = settings_folder()
    return tuple(
        Path(os.path.realpath(path)) for path in (settings, *settings.glob("*"), cache_folder())
    )


class _NamedSources:
    """The files, folders, globs and hosts that the user gave as sources."""

    def __init__(self, names: tuple[str, ...], root: Path) -> None:
        self.hosts = {str(to) for name in names if (to := hosts.address(name.strip()))}
        self._paths: set[Path] = set()
        self._globs: list[tuple[str, ...]] = []
        for name in names:
            if not name.strip() or is_url(name):
                continue
            name = os.path.expanduser(name)
            alternatives = [name] if os.path.lexists(root / name) else patterns.expand_braces(name)
            for alternative in alternatives:
                self._add(root / alternative)

    def _add(self, path: Path) -> None:
        fixed = list(takewhile(lambda part: not patterns.WILDCARD.search(part), path.parts))
        if len(fixed) == len(path.parts) or os.path.lexists(path):
            self._paths.add(Path(os.path.realpath(path)))
        else:
            folder = Path(patterns.escape(os.path.realpath(Path(*fixed))))
            self._globs.append((*folder.parts, *path.parts[len(fixed) :], "**"))

    def contains(self, path: Path) -> bool:
        return not self._paths.isdisjoint((path, *path.parents)) or any(
            matches_path(glob, path.parts) for glob in self._globs
        )


_named_sources = lru_cache(maxsize=1)(_NamedSources)
