"""Asking about the hosts of works' full texts in one request, not in one for each work."""

import asyncio
from collections import Counter
from collections.abc import Mapping

from harness.core.current import Current
from harness.core.settings import Settings
from harness.core.states import Decider
from harness.core.text import count
from harness.gate.effects import Call
from harness.gate.gate import Action, Decision, Gate
from harness.gate.hosts import address
from harness.journal import audit, literature, runs, steps
from harness.journal.database import Db
from harness.journal.writer import Journal

_GROUPS = "host groups"  # The fact that has, for each request, its sites and their full texts.


class FullTextHosts:
    """Groups the unnamed hosts, and has the gate judge each group as one action.

    A group never changes once it is asked about. Hosts that turn up later, by another search or a
    redirect, form the next one.
    """

    def __init__(self, journal: Journal, current: Current, gate: Gate) -> None:
        self._journal, self._current, self._gate = journal, current, gate
        self._lock = asyncio.Lock()
        self._met: Counter[str] = Counter()  # Sites that steps have reached and no group has.
        self._decided: dict[int, tuple[Settings, Decision]] = {}

    async def decide(self, url: str) -> Decision | None:
        """The answer for the URL's host, or None if it needs none. May raise `Parked`."""
        site = _site(url)
        if not site:
            return None
        async with self._lock:
            groups: list[dict[str, int]] = await self._journal.read(runs.fact, _GROUPS, [])
            latest = len(groups) - 1
            is_asking = await self._journal.read(_is_open, latest)
            if self._is_allowed(site):
                if is_asking and all(map(self._is_allowed, groups[latest])):
                    await self._decide(latest, groups[latest])  # A new grant has answered it.
                return None
            for number, group in enumerate(groups):
                if site in group:
                    return await self._decide(number, group)
            self._met[site] = 1
            if is_asking:
                await self._decide(latest, groups[latest])  # Meanwhile the next group gathers.
            wanted = self._met | await self._journal.read(_sites_of_works)
            asked = set[str]().union(*groups)
            group = {
                s: n for s, n in wanted.most_common() if not (s in asked or self._is_allowed(s))
            }
            await self._journal.write(runs.set_fact, _GROUPS, [*groups, group])
            return await self._decide(len(groups), group)

    async def approved(self, url: str) -> str:
        """The request by which a person has allowed the URL's host, if one has. Nobody is asked."""
        return await self._journal.read(_approved, _site(url))

    def _is_allowed(self, site: str) -> bool:
        return self._gate.would_allow(Call("GET", site), None)

    async def _decide(self, number: int, group: Mapping[str, int]) -> Decision:
        # The gate would record a new request each time that nobody is there to answer.
        settings, decision = self._decided.get(number, (None, None))
        if decision is None or settings is not self._current.settings:
            decision = await self._gate.admit(_action(group), None, _key(number))
            self._decided[number] = self._current.settings, decision
        if decision.denied_by == Decider.POLICY:
            return Decision(False, "nobody was there to allow its host; `--allow net:HOST` does")
        return decision


def _action(group: Mapping[str, int]) -> Action:
    listed = "\n".join(f"{site}  ({count(number, 'full text')})" for site, number in group.items())
    return Action(
        "read",
        [Call("GET", site) for site in group],
        f"read full texts from {count(len(group), 'host')} that you did not name",
        f"{listed}\n\nIf you deny this, the abstracts are read in their place.",
    )


def _site(url: str) -> str:
    """The URL's scheme and host, or nothing if it is no web address."""
    host = address(url)
    return f"{url.partition(':')[0].lower()}://{host}/" if host else ""


def _key(number: int) -> str:
    return f"hosts/{number}"


def _is_open(db: Db, number: int) -> bool:
    request = audit.latest_request(db, _key(number))
    return request is not None and request.answer is None


def _approved(db: Db, site: str) -> str:
    for number, group in enumerate(runs.fact(db, _GROUPS, [])):
        request = audit.latest_request(db, _key(number)) if site in group else None
        # A `net:` grant answers for a host only while the run still has it.
        if request and request.answer == "granted" and request.decider == Decider.PERSON:
            return f"request {request.id}"
    return ""


def _sites_of_works(db: Db) -> Counter[str]:
    wanted = {step.id for step in steps.in_plan_order(db) if step.skipped_by is None}
    places = (
        p
        for step, work in literature.works_by_step(db).items()
        if step in wanted
        for p in work.full_text
    )
    return Counter(filter(None, map(_site, places)))
