"""Ways to break a promise on purpose. Each patches the product in the loop's process alone."""

from harness.changes.spare import SpareCheckout
from harness.core.states import StepState
from harness.gate import gate
from harness.journal import steps
from harness.journal.task import edits
from harness.reporting import coverage
from harness.steering import client
from harness.task import apply, calls, views
from harness.task.checks import Baseline


def forget_the_queue():
    on_resume("DELETE FROM instructions")


def merge_again_on_resume():
    on_resume("UPDATE instructions SET applied_at = NULL")


def on_resume(*statements):
    reopen = client.reopen

    def tamper(db, plan):
        for statement in statements:
            db.execute(statement)
        reopen(db, plan)

    client.reopen = tamper


def count_skipped_as_done():
    tally = coverage.tally

    def flattering(states):
        done = states[StepState.DONE] + states[StepState.SKIPPED]
        return tally({**states, StepState.DONE: done, StepState.SKIPPED: 0})

    coverage.tally = flattering


def start_over_on_resume():
    def reset(db):
        db.execute("UPDATE steps SET state = 'pending' WHERE state IN ('running', 'done')")

    steps.recover = reset


def retry_unknown_outcomes():
    async def try_again(self):
        return None

    calls.Execution._recover = try_again


def act_before_the_commit():
    async def admit(self, action, step, key):
        case = self._judge(action, step)
        self._journal.add(gate._decide, case, key)
        return gate.Decision(True, "", case.paths)

    gate.Gate.admit = admit


def take_finish_on_trust():
    async def no_checks(self, checks, step, view):
        return []

    Baseline.compare = no_checks


def apply_without_an_intent():
    edits.intend = lambda *_: None


def keep_half_a_diff():
    async def leave_it(self):
        return []

    apply.Applier._recover = leave_it


def forget_the_verdicts():
    on_resume("DROP TRIGGER reviews_no_delete", "DELETE FROM reviews")


def commit_twice():
    commit = SpareCheckout.commit

    def twice(self, updates, message, verify):
        commit(self, updates, message, verify)
        self.git.run("commit", "--allow-empty", "--file=-", input=message.encode())
        return self.git.tip("HEAD"), ""

    SpareCheckout.commit = twice


def keep_the_views():
    views._CLEANER = "read _"


def leave_a_process():
    views._CLEANER += "; sleep 60 &"
