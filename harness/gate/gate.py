"""Judging an action, recording the verdict, and asking a person where a rule says so."""

import copy
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

from harness.core import patterns
from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.settings import Policy
from harness.core.states import Decider, Parked
from harness.core.text import storable
from harness.events import ApprovalRequested, Notice, Verdict
from harness.gate import check_files, paths
from harness.gate.effects import Call, Command, Effect, Read, Spend, Write, to_record
from harness.gate.grants import OWN_FILE, Grant, narrowest
from harness.gate.rules import Rule, Scope, matched, plain_rules, within
from harness.gate.scope import real_effects, scope_for, service_hosts
from harness.gate.secrets import redact
from harness.journal import audit, log
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits
from harness.journal.writer import Journal

_PROTECTED = "the host's own files cannot be written, whatever is granted"
_CHANGED = "what it would do has changed since it was shown"


@dataclass(frozen=True, slots=True)
class Action:
    """A call to be judged. `summary` and `detail` show a person exactly what will happen.

    `digest` stands for anything else that an approval depends on, such as a file's present bytes.
    """

    tool: str
    effects: Sequence[Effect]
    summary: str
    detail: str = ""
    syntax: str = "text"
    digest: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    """The gate's answer. `paths` are the real paths allowed; a write at a link has two.

    `advice` is the reason that a person gave for a denial, if they gave one.
    `denied_by` is what denied a request, where one was made.
    """

    allowed: bool
    reason: str
    paths: Sequence[Path] = ()
    advice: str = ""
    denied_by: Decider | None = None


class StandIn(Protocol):
    """A private copy of the project at `path`. `place` maps a real path into it."""

    path: Path

    def place(self, real: Path) -> Path: ...


@dataclass(frozen=True, slots=True)
class _Judgement:
    """An action as judged. `granted_by` is set if grants answer every rule that it matched."""

    action: Action
    step: str | None
    paths: list[Path]
    effects: list[dict[str, Any]]
    rules: list[str]
    offers: list[str]
    granted_by: str
    decider: Decider = Decider.GRANT

    @property
    def needs_approval(self) -> bool:
        return bool(self.rules) and Rule.PROTECTED_PATH not in self.rules

    @property
    def digest(self) -> str:
        action = self.action
        shown = [action.tool, self.effects, action.summary, action.detail, action.digest]
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()


class Gate:
    """Judges actions. Each `admit` returns once its verdict and earlier writes are committed."""

    def __init__(self, journal: Journal, current: Current, folder: RunFolder, root: Path) -> None:
        self._journal, self._current = journal, current
        self.root = paths.resolve(".", root)
        self._workspace = paths.resolve(folder.path, root) / folder.workspace.name
        self._view: StandIn | None = None

    def in_view(self, view: StandIn) -> Self:
        """The gate for a step whose paths lead into a view, which counts as workspace."""
        gate = copy.copy(self)
        gate._view = view
        return gate

    def resolve(self, path: str | Path) -> Path:
        """The real path to judge, and then to use through `harness.gate.paths`."""
        real = paths.resolve(path, self.root)
        return self._view.place(real) if self._view else real

    async def admit(
        self, action: Action, step: Step | None, key: str, granted_by: str = ""
    ) -> Decision:
        """Decide, or raise `Parked` until a person has. `key` names the action across processes.

        `granted_by` names a setting that answers ahead for this action, as a grant would.
        """
        judgement = self._judge(action, step)
        if granted_by and not judgement.granted_by:
            judgement = replace(judgement, granted_by=granted_by, decider=Decider.FLAG)
        outcome = await self._journal.write(_admit, judgement, key, self._current.policy)
        if isinstance(outcome, Decision):
            return outcome
        raise Parked(f"request {outcome} waits for an answer: {_redacted(action.summary)}", outcome)

    async def admit_unasked(self, action: Action, step: Step | None) -> Decision:
        """Decide without a person: what would need one is denied."""
        return await self._journal.write(_decide, self._judge(action, step), "")

    async def admit_own(self, action: Action, step: Step | None, by: str) -> Decision:
        """Admit an action that the user asked for explicitly. A protected path is still denied."""
        judgement = replace(self._judge(action, step), granted_by=by, decider=Decider.FLAG)
        return await self._journal.write(_decide, judgement, "")

    def would_allow(self, effect: Effect, step: Step | None) -> bool:
        """Whether the effect would pass with no person asked. Nothing is recorded."""
        judgement = self._judge(Action("", (effect,), ""), step)
        return not judgement.rules or (judgement.needs_approval and bool(judgement.granted_by))

    def _judge(self, action: Action, step: Step | None) -> _Judgement:
        settings, root = self._current.settings, self.root
        source = step.source if step else ""
        # The MCP file says what the next `resume` runs, so it is one of the cockpit's settings.
        mcp = (paths.resolve(settings.mcp, root),) if settings.mcp else ()
        known = Scope(
            root,
            self._workspace,
            settings.threshold_in_force,
            hosts=service_hosts(settings.find),
            settings=mcp,
            cluster=settings.cluster or None,
        )
        effects = [real for effect in action.effects for real in real_effects(effect, root)]
        rules: list[str] = []
        used: list[str] = []
        unanswered: list[Effect] = []
        recorded = []
        for real in effects:
            effect = self._in_project(real)
            if effect == real and isinstance(real, Write) and self._is_of_check(real.path, step):
                effect = real = replace(real, of_check=True)
            recorded.append(to_record(effect, root))
            if effect != real and isinstance(effect, Write):
                recorded[-1]["view"] = True
            elif found := matched(effect, scope_for(effect, known, self._current.plan, source)):
                rules += (rule.value for rule in found)
                if grant := self._grant_for(effect, source):
                    used.append(grant.text)
                else:
                    unanswered.append(effect)
        own_file = Write(root / source) if settings.isolate and source else None
        offers = [OWN_FILE if e == own_file else narrowest(e, root) for e in unanswered]
        return _Judgement(
            action,
            step.id if step else None,
            [effect.path for effect in effects if isinstance(effect, Read | Write)],
            recorded,
            list(dict.fromkeys(rules)),
            # A grant is stored as it is, so none is offered that would hold a secret.
            list(dict.fromkeys(offer for offer in offers if offer and _redacted(offer) == offer)),
            "" if unanswered else ", ".join(dict.fromkeys(used)),
        )

    def _in_project(self, effect: Effect) -> Effect:
        """The effect with the project's path in place of the view's."""
        view = self._view
        if view and isinstance(effect, Read | Write) and effect.path.is_relative_to(view.path):
            return replace(effect, path=self.root / effect.path.relative_to(view.path))
        return effect

    def _is_of_check(self, path: Path, step: Step | None) -> bool:
        """Whether the file is part of a check, and not the step's own."""
        settings = self._current.settings
        commands = settings.check_commands
        if not commands or step is None or within(path, self._workspace):
            return False
        if step.source and path in (self.root / step.source, paths.resolve(step.source, self.root)):
            return False
        filled = [patterns.fill(command, step.source) for command in commands]
        if check_files.sets_up_a_check(path, self.root, filled):
            return True
        # A test that the step adds takes nothing away from a check.
        return check_files.is_test(path, self.root) and not self._is_added(path, step)

    def _is_added(self, path: Path, step: Step) -> bool:
        """Whether the file is new, or this step has made it."""
        name = paths.shown(path, self.root)
        first = self._journal.read_now(lambda db: edits.of_file(db, name))[:1]
        is_made = any(edit.step == step.id and edit.before is None for edit in first)
        return is_made or not os.path.lexists(path)

    def _grant_for(self, effect: Effect, source: str) -> Grant | None:
        for text in self._current.settings.allow:
            for grant in Grant.parse(text).for_step(self.root, source):
                if grant.covers(effect):
                    return grant
        return None


def _admit(db: Db, judgement: _Judgement, key: str, policy: Policy) -> Decision | int:
    """Return the decision, or the id of the request to wait for.

    It runs in one transaction, so that no answer is lost.
    """
    needs_approval = judgement.needs_approval
    earlier = audit.latest_request(db, key)
    # A denial by the policy only means that nobody was there, so it does not bind a later try.
    if earlier is not None and earlier.decider == Decider.POLICY:
        earlier = None
    if earlier is not None:
        same = earlier.digest == judgement.digest
        match earlier.answer:
            case "denied" if same:
                return _denial(earlier, judgement)
            case "granted" if same and needs_approval:
                return Decision(True, f"granted by {earlier.decided_by}", judgement.paths)
            case None if same and needs_approval and judgement.granted_by:
                return _grant(db, earlier.id, judgement)
            case None if same and needs_approval:
                return earlier.id
            case None:
                reason = _CHANGED if needs_approval else "it no longer needs an answer"
                audit.withdraw(db, earlier.id, reason)
            case "granted" if needs_approval:
                notice = f"approval {earlier.id} no longer holds: {_CHANGED}"
                log.append(db, Notice(notice, step=judgement.step))
    if not needs_approval or judgement.granted_by:
        return _decide(db, judgement, key)
    id = _ask(db, judgement, key)
    summary = _redacted(judgement.action.summary)
    tool = judgement.action.tool
    log.append(db, ApprovalRequested(id, tool, summary, judgement.rules, step=judgement.step))
    # The policy never denies a request that replaces one left open for a person.
    if policy != "deny" or earlier is not None:
        return id
    reason = "nobody is there to ask"
    if judgement.offers:
        reason += "; it needs " + " ".join(f"--allow {offer!r}" for offer in judgement.offers)
    return _denial(audit.deny_by_policy(db, id, reason), judgement)


def _decide(db: Db, judgement: _Judgement, key: str) -> Decision:
    """Record a verdict that needs no person's answer."""
    if Rule.PROTECTED_PATH in judgement.rules:
        verdict, reason = "deny", f"{plain_rules([Rule.PROTECTED_PATH])}: {_PROTECTED}"
    elif not judgement.rules:
        verdict, reason = "allow", _why_allowed(judgement)
    elif judgement.granted_by:
        return _grant(db, _ask(db, judgement, key), judgement)
    else:
        why = plain_rules(judgement.rules)
        verdict, reason = "deny", f"{why}: left until a person can be asked"
    tool = judgement.action.tool
    audit.record(db, judgement.step, tool, judgement.effects, verdict, judgement.rules, reason)
    log.append(db, Verdict(tool, verdict, reason, step=judgement.step))
    if verdict == "allow":
        return Decision(True, reason, judgement.paths)
    return Decision(False, reason)


def _ask(db: Db, judgement: _Judgement, key: str) -> int:
    action = judgement.action
    row = audit.record(
        db, judgement.step, action.tool, judgement.effects, "needs_approval", judgement.rules, ""
    )
    request = audit.Request(
        "approval",
        judgement.step,
        action.tool,
        _redacted(action.summary),
        _redacted(action.detail),
        action.syntax,
        judgement.rules,
        judgement.offers,
    )
    return audit.ask(db, request, key, judgement.digest, row)


def _grant(db: Db, id: int, judgement: _Judgement) -> Decision:
    audit.decide(db, id, "granted", judgement.decider, judgement.granted_by)
    return Decision(True, f"granted by {judgement.granted_by}", judgement.paths)


def _denial(request: audit.RequestState, judgement: _Judgement) -> Decision:
    grounds = f"{plain_rules(judgement.rules)}; by {request.decided_by}"
    explained = f"{request.reason or 'no reason given'} ({grounds})"
    advice = request.reason if request.decider == Decider.PERSON else ""
    return Decision(False, explained, advice=advice, denied_by=request.decider)


def _why_allowed(judgement: _Judgement) -> str:
    in_view = any(effect.get("view") for effect in judgement.effects)
    reasons = {
        Read: "a read within scope",
        Write: "a write in the step's private copy" if in_view else "a write inside the workspace",
        Call: "a read from a named host",
        Spend: "within the cost threshold",
        Command: "confined to the sandbox",
    }
    effects = judgement.action.effects
    return ", ".join(dict.fromkeys(reasons[type(effect)] for effect in effects)) or "no effects"


def _redacted(text: str) -> str:
    return redact(storable(text))
